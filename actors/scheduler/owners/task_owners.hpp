#pragma once

#include "actors/scheduler/owners/actor_trees.hpp"
#include "actors/scheduler/owners/gangs.hpp"

namespace roost::scheduler {

/// Whoever a task runs for: the client that submitted it, the actor of which it is a life, or the
/// gang of which it is a member. The owner decides what follows a run that does not succeed.
class task_owner {
public:
  enum class next : bool { fail, run_again };

  virtual ~task_owner() = default;

  /// Whether the task is cancelled when its client leaves, or the cluster is restarted.
  [[nodiscard]] virtual bool ends_with_client() const { return true; }
  /// Whether Roost stops its tasks because one of them has failed. Such a task keeps an error of
  /// its own, which may be the cause, even if it had been told to stop.
  [[nodiscard]] virtual bool fails_together() const { return false; }

  /// Its nanny has handed it back before it started.
  virtual next returned(task& /*unstarted*/, time_point /*now*/) { return next::run_again; }
  virtual next failed(task& ran, const error& failure, wire::blame blame, time_point now) = 0;
  /// The scheduler has started again, and no nanny runs it. It would fail with `lost`.
  virtual next missing(task& /*unfinished*/, const error& /*lost*/, time_point /*now*/) {
    return next::run_again;
  }
};

/// Finds a task's owner.
class task_owners {
public:
  task_owners(const placement& hosts, actor_trees& actors, gangs& all_gangs);

  [[nodiscard]] task_owner& of(const task& x) const {
    return x.from->gang ? *gang_ : x.from->actor ? *actor_ : *client_;
  }

private:
  std::unique_ptr<task_owner> client_;
  std::unique_ptr<task_owner> actor_;
  std::unique_ptr<task_owner> gang_;
};

} // namespace roost::scheduler
