#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace roost {

/// Names an object. Its submitter mints it, so that nobody waits for an id and a request that is
/// sent again names the same thing.
struct object_id {
  std::uint64_t origin = 0; ///< The submitter's random identity; 0 in the id of nothing.
  std::uint64_t number = 0; ///< Counts the submitter's objects from 1.

  explicit operator bool() const { return origin != 0; }
  friend auto operator<=>(const object_id&, const object_id&) = default;
};

/// A task and its result share one id.
using task_id = object_id;

/// The origin in hexadecimal, a dash and the number: `3f9c2e1a77b0-17`.
std::string to_string(object_id id);
std::optional<object_id> parse_id(std::string_view text);

} // namespace roost

template <>
struct std::hash<roost::object_id> {
  std::size_t operator()(roost::object_id id) const noexcept { return id.origin + id.number; }
};
