#pragma once

#include "actors/channel/session/greeting.hpp"

#include <deque>
#include <map>
#include <tuple>

namespace roost::channel {

/// Decides what a listener does with a dialler's hello: open a new channel, resume a known one, or
/// refuse.
class admission {
public:
  static constexpr std::chrono::minutes memory_span{30};
  static constexpr std::size_t remembered_max = 4096;

  /// With neither set, the channel is new.
  struct verdict {
    error refusal{};
    channel_id known = 0;
  };

  explicit admission(const broker_options& options) : options_{options} {}

  [[nodiscard]] verdict judge(const wire::hello& theirs, time_point now,
                              const std::string& key_name = {});
  void add(const wire::hello& theirs, channel_id id, const std::string& key_name = {});
  /// Forgets a closed channel, but keeps the reason for a while, to tell a dialler that comes back.
  /// Ignores a channel that was not added.
  void remove(channel_id id, const error& reason, time_point now);

private:
  /// Identifies a channel. It includes the key's name, so that the holder of one key cannot resume
  /// the channel of another.
  using key = std::tuple<peer_id, std::uint64_t, std::string>;

  struct closed_channel {
    key name;
    error reason;
    time_point when;
  };

  const broker_options& options_;
  std::map<key, channel_id> open_;
  std::map<channel_id, key> names_;
  std::deque<closed_channel> closed_; ///< Oldest first.
};

} // namespace roost::channel
