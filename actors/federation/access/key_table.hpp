#pragma once

#include "actors/federation/records/keys.hpp"

#include <deque>

namespace roost::fl {

/// A link's keys in memory, so that a handshake never waits for the disk. The link reads the folder
/// on a helper, one reading after another, and hands each to `replace`.
class key_table {
public:
  /// Call it before each reading begins.
  void begin_reading();
  void replace(issued_keys fresh);

  /// The link's `key_ring`. A name that it lacks may have been issued since the last reading. So
  /// it throws, which has the node dial again, until a reading that began later lacks the name too.
  std::optional<std::string> look_up(const std::string& key_name);
  /// Whether a node waits for a reading that has not begun.
  [[nodiscard]] bool is_awaited() const {
    return !unknown_.empty() && unknown_.back().settled_by > begun_;
  }
  [[nodiscard]] const issued_keys& issued() const { return issued_; }

private:
  struct unknown_name {
    std::string name;
    std::uint64_t settled_by; ///< The number of the first reading to begin after it was seen.
  };

  static constexpr std::size_t unknown_names_max = 1024;

  issued_keys issued_;
  std::deque<unknown_name> unknown_; ///< The oldest is forgotten first.
  std::uint64_t begun_ = 0;
  std::uint64_t finished_ = 0;
};

} // namespace roost::fl
