#pragma once

#include "messages/wire/protocol.hpp"

#include <optional>

// The tiny inputs of a task that has many. As columns they take half the bytes, and no process on
// their way allocates for each.
namespace roost::wire {

/// A task with fewer inputs packs none.
inline constexpr std::size_t packed_inputs_min = 256;
/// Whether this is tiny, and leaves the next one aligned.
bool is_packable(std::string_view value);

/// `inputs` are distinct, and in any order.
packed_inputs pack(std::vector<std::pair<object_id, std::string_view>> inputs);

/// Finds values, at once if they are asked for in the order of their ids.
class packed_reader {
public:
  packed_reader() = default;
  /// `packs` must outlive it.
  explicit packed_reader(const std::vector<packed_inputs>& packs)
      : pack_{packs.empty() ? nullptr : &packs.front()} {}

  std::optional<std::string_view> find(object_id id);

private:
  const packed_inputs* pack_ = nullptr;
  std::size_t next_ = 0;
};

} // namespace roost::wire
