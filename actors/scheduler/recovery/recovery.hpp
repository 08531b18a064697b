#pragma once

#include "actors/scheduler/owners/task_owners.hpp"
#include "actors/scheduler/placement/replication.hpp"
#include "actors/scheduler/recovery/stray_objects.hpp"

namespace roost::scheduler {

/// Matches the graph that a journal has restored with what the nannies run and hold. It exists from
/// the scheduler's restart until its former peers have come back, or have been given up.
class recovery {
public:
  /// Ends a run whose report is sent again, and whose task is therefore on no lease.
  using run_ender = std::function<void(const host&, task&, wire::report&&, time_point)>;
  using cancellations = std::vector<std::pair<task_id, std::string>>;

  recovery(graph& tasks, placement& hosts, replication& copies, const task_owners& owners,
           effects& out, run_ender end_run)
      : graph_{tasks}, placement_{hosts}, replication_{copies}, owners_{owners}, out_{out},
        end_run_{std::move(end_run)} {}

  // While peers come back, and send again what the journal may lack.

  void host_returned(peer_id nanny, wire::resume&& state, time_point now);
  /// Notes what a message will define, before any of them is acted on.
  void expect(const wire::message& message);
  /// Whether these messages must wait for another peer's, which define what they refer to.
  [[nodiscard]] bool is_premature(std::span<const wire::message> messages) const;
  /// Takes those of a nanny's messages that mean something else when they are sent again.
  bool replays(peer_id nanny, wire::message& message, time_point now);
  /// Puts the task back on the lease on which a nanny runs it, if one does. By default, a later
  /// attempt is adopted only once the end of the one before it has been heard of again.
  void adopt(task& x, time_point now, bool any_later_attempt = false);
  /// Cancellations wait until it is known what has ended and what runs.
  void cancel_later(task_id id, std::string why) {
    cancellations_.emplace_back(id, std::move(why));
  }

  // At the end, in this order.

  cancellations take_cancellations();
  /// Records who holds each stored value, and recomputes what nobody holds.
  void find_objects(stray_objects& strays, time_point now);
  /// Adopts or stops what the nannies run, and deals with the tasks that none of them runs.
  void find_tasks(bool nannies_are_missing, time_point now);
  std::map<peer_id, wire::resume> take_hosts() { return std::move(hosts_); }

private:
  struct run {
    peer_id nanny;
    const wire::lease* lease;
    std::uint32_t attempt;
  };

  /// Null unless the task, or one of its outputs, is to be cancelled.
  [[nodiscard]] const std::string* reason_to_cancel(const task& x) const;
  void recover_unadopted(task& x, bool nannies_are_missing, time_point now);

  graph& graph_;
  placement& placement_;
  replication& replication_;
  const task_owners& owners_;
  effects& out_;
  run_ender end_run_;
  std::map<peer_id, wire::resume> hosts_;
  std::multimap<task_id, run> running_;
  std::set<object_id> expected_; ///< What the messages that were sent again define,
  std::set<std::pair<task_id, std::uint32_t>> reports_; ///< and the attempts that they end.
  cancellations cancellations_;
};

} // namespace roost::scheduler
