#pragma once

#include "actors/scheduler/placement/placement.hpp"
#include "actors/scheduler/waits/locks.hpp"
#include "actors/scheduler/waits/queues.hpp"

#include <unordered_map>

namespace roost::scheduler {

/// Who waits for whom. It keeps what tasks, actors and clients have reported of their waits, and
/// what nannies have reported of their tasks. A waiter is named by its task's id, for an actor that
/// of its incarnation, or by `waiter_of` a client.
class wait_graph {
public:
  struct wait {
    wire::waiting report;
    time_point since;
    bool is_broken = false;    ///< It has been sent an error, which will end it.
    bool has_had_help = false; ///< What it needs has been let past the tasks that wait.
  };

  struct actor_facts {
    std::string name{};
    task_id incarnation{};
    bool is_starting = false; ///< That incarnation takes no calls yet.
    bool has_restarted = false;
  };

  /// What must get on for a wait to end.
  struct link {
    object_id next{};
    /// False if the wait may end all the same, say because its answer is on the way.
    bool is_certain = false;
  };

  wait_graph(const graph& tasks, const placement& hosts, const locks& all_locks,
             const queues& all_queues, std::function<actor_facts(object_id)> actors)
      : facts_of{std::move(actors)}, graph_{tasks}, hosts_{hosts}, locks_{all_locks},
        queues_{all_queues} {}

  static object_id waiter_of(peer_id client) { return {client, 0}; }

  /// Replaces what is known of that waiter.
  void report(object_id waiter, wire::waiting&& report, time_point now);
  void held_up(wire::holdup&& news);
  /// Forgets what was reported for leases that have ended.
  void forget_ended();

  /// Null if it does not wait.
  [[nodiscard]] const wait* wait_of(object_id waiter) const;
  [[nodiscard]] std::map<object_id, wait>& waits() { return waits_; }
  [[nodiscard]] const std::map<object_id, wait>& waits() const { return waits_; }
  /// What the nanny sees in the way of the lease's first task. Empty if nothing.
  [[nodiscard]] std::string holdup_of(lease_id lease) const;

  [[nodiscard]] link follow(const wire::awaited& what) const;
  /// From the result of a call to its actor.
  [[nodiscard]] link follow(const task& promised) const;
  /// From a claim that is in another's way to its holder.
  [[nodiscard]] link follow(const locks::blocker& ahead) const;
  [[nodiscard]] locks::blockers ahead_of(object_id claim) const { return locks_.ahead_of(claim); }
  /// Empty unless it is a request that waits at a queue. Anybody may yet serve that.
  [[nodiscard]] std::string describe_request(object_id id) const { return queues_.describe(id); }

  const std::function<actor_facts(object_id)> facts_of;

private:
  void forget(object_id waiter);
  /// The blocked waiter that has that call in its mailbox, or keeps that claim.
  [[nodiscard]] object_id keeper_of(object_id id) const;

  const graph& graph_;
  const placement& hosts_;
  const locks& locks_;
  const queues& queues_;
  std::map<object_id, wait> waits_;
  std::unordered_map<object_id, object_id> keepers_;
  std::map<lease_id, std::string> holdups_;
};

} // namespace roost::scheduler
