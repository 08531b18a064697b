#pragma once

#include "actors/scheduler/placement/placement.hpp"

namespace roost::scheduler {

/// Objects that nannies report to a restarted scheduler which does not know them. A task may have
/// put one before the scheduler hears of it, so the graph is told only after a wait. It then has
/// the nanny free those that are still unknown.
class stray_objects {
public:
  stray_objects(graph& tasks, const placement& hosts) : graph_{tasks}, hosts_{hosts} {}

  void add(peer_id nanny, object_id id, time_point now) {
    held_.emplace_back(nanny, id);
    due_ = now + std::chrono::seconds{10};
  }

  /// Returns when to be called again.
  std::optional<time_point> settle(time_point now) {
    if (held_.empty() || now < due_)
      return held_.empty() ? std::nullopt : std::optional{due_};
    for (const auto& [nanny, id] : std::exchange(held_, {}))
      if (hosts_.hosts().contains(nanny))
        graph_.add_holder(id, nanny);
    return std::nullopt;
  }

private:
  graph& graph_;
  const placement& hosts_;
  std::vector<std::pair<peer_id, object_id>> held_;
  time_point due_;
};

} // namespace roost::scheduler
