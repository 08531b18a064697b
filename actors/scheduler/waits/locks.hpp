#pragma once

#include "actors/scheduler/graph/graph.hpp"

#include <deque>
#include <map>

namespace roost::scheduler {

/// Cluster-wide locks, by name. Each claim on one is an object that its client holds, and that is
/// finished when its turn comes. So waiting for a lock is waiting for a future, and a client that
/// dies lets go of its locks with all else that it held.
class locks {
public:
  locks(graph& tasks, effects& out) : graph_{tasks}, out_{out} {}

  void claim(wire::claim_lock&& request, time_point now);
  /// Every grant that is due has been sent before this answer.
  wire::lock_status status(const wire::ask_lock& question, time_point now);
  /// Ends the claims that the task has made, however its run has ended.
  void run_ended(task_id task);
  /// From the graph, in the middle of its work.
  void forgotten(object_id id);
  /// Passes on the locks whose holders have let go. Returns whether there were any.
  bool settle(time_point now);

  /// What the claim waits for; empty for any other object.
  [[nodiscard]] std::string why_waiting(object_id id, time_point now) const;

  /// For a journal.
  [[nodiscard]] std::vector<wire::claim_lock> claims() const;
  void restore(const std::vector<wire::claim_lock>& claims, time_point now);

private:
  struct lock {
    std::deque<wire::claim_lock> claims; ///< The holder's first.
    time_point held_since;
  };

  void pass_on(const std::string& name, time_point now);

  graph& graph_;
  effects& out_;
  std::map<std::string, lock> locks_;
  std::map<object_id, std::string> names_; ///< Of the lock that each claim is on.
  std::vector<std::string> changed_;
};

} // namespace roost::scheduler
