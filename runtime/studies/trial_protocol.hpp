#pragma once

#include <roost/search_space.hpp>

// The events that a running trial sends to its study, and the replies.
namespace roost {

inline constexpr std::size_t checkpoint_bytes_max = 512 << 20;
/// With the rest of its message, a piece fits one event.
inline constexpr std::size_t checkpoint_piece_bytes = 60 << 10;

enum class trial_says : std::uint8_t { begun, report, save_piece, load_piece };

struct trial_message {
  trial_says kind = trial_says::begun;
  named_values fields{};
  bool last = false; ///< Marks the trial's last report, or a checkpoint's last piece.
  std::uint64_t offset = 0;
  std::string piece{};
};
ROOST_FIELDS(trial_message, kind, fields, last, offset, piece);

struct trial_reply {
  bool goes_on = true;
  std::optional<std::uint64_t> checkpoint_bytes{};
  std::string piece{};
};
ROOST_FIELDS(trial_reply, goes_on, checkpoint_bytes, piece);

} // namespace roost
