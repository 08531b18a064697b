#pragma once

#include "actors/federation/storage/disk.hpp"
#include "messages/wire/federation.hpp"

#include <roost/fl/run.hpp>

#include <set>

namespace roost::fl {

using node_set = std::set<std::string>;

/// When a phase closes. With the last two, unfinished nodes work on into the next phase.
enum class closing : std::uint8_t { when_all_have_answered, at_quorum, at_any_answer };

/// A round's training or evaluation, as it is opened or found again after a restart.
struct phase_plan {
  wire::fl_work work{};
  std::vector<std::string> roster{};
  std::uint64_t update_bytes_max = 0;
  std::map<std::string, wire::fl_outcome> stored{};
  std::map<std::string, file_identity> partial{}; ///< What has arrived of other updates.
  /// In place of `work`. A node that has some and is not on the roster works on, and is not
  /// awaited.
  std::map<std::string, wire::fl_work> own_work{};
  std::map<std::string, path> models{}; ///< The file of each hash that the work names.

  closing closes = closing::when_all_have_answered;
  std::size_t quorum = 0;
  node_set absent{}; ///< Once there is a quorum, these are awaited only if they have connected.
  /// Without a deadline: the least time that the others get after the quorum. 0 is for ever.
  seconds wait_min{0};
  seconds slowest_answer{0}; ///< Of earlier phases.

  [[nodiscard]] const wire::fl_work& work_of(const std::string& node) const {
    const auto own = own_work.find(node);
    return own == own_work.end() ? work : own->second;
  }
};

} // namespace roost::fl
