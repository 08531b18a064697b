#pragma once

#include "actors/scheduler/control/provision.hpp"
#include "actors/scheduler/gangs/gangs.hpp"
#include "actors/scheduler/owners/actor_callers.hpp"
#include "actors/scheduler/owners/actor_trees.hpp"
#include "actors/scheduler/placement/nanny_orders.hpp"
#include "actors/scheduler/placement/replication.hpp"
#include "actors/scheduler/recovery/graph_records.hpp"
#include "actors/scheduler/waits/locks.hpp"
#include "actors/scheduler/waits/queues.hpp"

namespace roost::scheduler {

/// Saves the tables of the scheduler's parts to a journal, and restores them.
class persistence {
public:
  persistence(graph& tasks, placement& hosts, replication& copies, actor_trees& actors,
              actor_callers& callers, gangs& all_gangs, locks& all_locks, queues& all_queues,
              nanny_orders& orders, provision& pools)
      : graph_{tasks}, placement_{hosts}, replication_{copies}, actors_{actors}, callers_{callers},
        gangs_{all_gangs}, locks_{all_locks}, queues_{all_queues}, orders_{orders},
        provision_{pools} {}

  /// `estimate_for` is as for `graph_records::restore`.
  void restore(const journal::image& saved, const std::function<void(origin&)>& estimate_for,
               time_point now);
  /// Once recovery is over: looks again for the objects that clients were waiting to locate.
  void resume_questions();

  /// Does nothing without a journal.
  void note(const std::vector<persist>& changes);
  void save(journal::changes& to);

private:
  graph& graph_;
  placement& placement_;
  replication& replication_;
  actor_trees& actors_;
  actor_callers& callers_;
  gangs& gangs_;
  locks& locks_;
  queues& queues_;
  nanny_orders& orders_;
  provision& provision_;
  std::optional<graph_records> records_;
  std::string saved_small_tables_;
  std::vector<std::pair<peer_id, wire::locate>> saved_questions_;
};

} // namespace roost::scheduler
