#pragma once

#include "actors/scheduler/owners/actor_directory.hpp"
#include "actors/scheduler/waits/admission.hpp"

namespace roost::scheduler {

/// Runs actors under their supervisors: an order to start an actor becomes a task, and the end of
/// that task becomes an event for the supervisor.
class actor_supervision {
public:
  using canceller = std::function<void(task&, const char* why)>;

  actor_supervision(graph& tasks, const placement& hosts, const admission& gate,
                    actor_directory& directory, canceller cancel)
      : graph_{tasks}, placement_{hosts}, admission_{gate}, directory_{directory},
        cancel_{std::move(cancel)} {}

  /// What the tasks that are an actor's incarnations share.
  static origin origin_of(const wire::tree_node& plan, peer_id tenant);

  void start(actor_node& x, time_point now);
  /// Starts a node that has just become the last child of a running supervisor.
  void start_added(actor_node& x, time_point now);
  /// Forgets those of the supervisor's added children that have ended.
  void drop_spent(actor_node& x);
  void stop(object_id id, time_point now);
  void came_up(task_id incarnation, time_point now);
  /// Marks the coming end of this incarnation as not its fault, so that it does not count towards
  /// its supervisor's restart limit.
  void excuse(task_id incarnation);

  // Called by the graph in the middle of an update, so they only take note. `settle` acts later.
  void finished(const task& done);
  void forgotten(object_id id);

  /// Takes up a supervisor where an earlier scheduler left it.
  void resume(actor_node& x, const supervisor::memento& saved, time_point now);

  /// Carries out pending orders and due restarts. Returns whether it changed anything.
  bool settle(time_point now);
  [[nodiscard]] std::optional<time_point> deadline() const;

private:
  void stop_incarnation(actor_node& x, time_point now);
  void check_started(actor_node& x, time_point now);
  void incarnation_ended(task_id incarnation, error cause, time_point now);
  void died(actor_node& x, exit_kind kind, const error& cause, time_point now);
  void end(actor_node& x, const error& cause);
  void order(actor_node& x, const supervisor_effects& orders);
  void carry_out(actor_node& x, const supervisor_effect& effect, time_point now);

  graph& graph_;
  const placement& placement_;
  const admission& admission_;
  actor_directory& directory_;
  canceller cancel_;

  std::deque<std::pair<actor_node*, supervisor_effect>> orders_;
  std::deque<std::pair<task_id, error>> ended_incarnations_;
  std::vector<object_id> roots_to_check_;
  std::set<std::pair<time_point, object_id>> backoffs_;
};

} // namespace roost::scheduler
