#pragma once

#include "actors/nanny/core/holdups.hpp"
#include "actors/nanny/core/memory_limits.hpp"

namespace roost::nanny {

/// The nanny as a state machine. It binds the scheduler's leases to workers, enforces each task's
/// limits, and reports how each task ended. It passes each event to the part that it concerns,
/// and `out` collects the effects.
class core {
public:
  explicit core(settings config) : config_{std::move(config)} {}
  core(const core&) = delete;
  core& operator=(const core&) = delete;

  /// Starts a worker for each slot that has none, ahead of any work.
  void warm_up(time_point now);
  void from_scheduler(wire::message&& message, time_point now);
  /// Takes calls to an actor on this nanny, from a local or a remote caller.
  void invoke(reply_path back, wire::invoke&& calls);
  /// Pass on to this nanny's workers the answers to their actor calls, and the news that a peer is
  /// gone, so that some calls may have been lost.
  void answer(wire::answer&& reply);
  void peer_gone(const wire::peer_gone& gone);
  /// Ends every worker, the idle ones in order, and reports nothing more. Called again, it kills
  /// those that are left. With `gives_grace`, running tasks are first told to stop.
  void shut_down(time_point now, bool gives_grace = false);
  /// The nanny is about to leave, and its tasks may want to save their progress.
  void begin_drain() { is_draining_ = true; }
  /// Stops the running tasks because the nanny is leaving. This uses up none of their retries.
  void evict_all(time_point now);

  /// `tickets` must stay valid until `worker_gone`.
  void worker_launched(worker_id worker, ticket_board& tickets, time_point now);
  void worker_ready(worker_id worker, time_point now);
  void from_worker(worker_id worker, wire::message&& message, time_point now);
  void worker_printed(worker_id worker, bool is_stderr, std::string bytes);
  /// The worker's channel has closed or its ring is damaged. The worker is killed unless it exits
  /// promptly by itself.
  void worker_unreachable(worker_id worker, time_point now);
  /// Reports a worker's death. Call it only once its ring has been read to the end and its
  /// descendants are gone too.
  void worker_gone(worker_id worker, const death& end, time_point now);
  void memory_measured(worker_id worker, std::uint64_t bytes, const shared_usage& others,
                       time_point now);

  /// `task` is what ran there before the measurement.
  void gpu_measured(worker_id worker, task_id task, std::uint64_t bytes, time_point now);

  /// `process` is the worker's, or a child's, if one of them is stopped; or else 0. True if
  /// that stop is news.
  bool worker_stopped(worker_id worker, int process);

  void reserved(store_ticket ticket, const result<wire::location>& place);
  void pinned(store_ticket ticket, const std::vector<wire::location>& places);
  void pin_failed(store_ticket ticket, const pin_failure& why, time_point now);

  /// Acts on the events so far. Returns when to read the rings and call it again.
  std::optional<time_point> settle(time_point now);

  /// Whether to go on reading from the worker. False while too much of its output has not reached
  /// its client.
  [[nodiscard]] bool may_read(worker_id worker);
  /// The task that the worker has begun and not ended; or else an empty id.
  [[nodiscard]] task_id running_on(worker_id worker);
  [[nodiscard]] const slot_table& worker_slots() const { return slots_; }
  [[nodiscard]] std::uint64_t host_memory() const { return config_.host_memory; }
  /// The workers' number, memory use and deaths. The caller fills in the store's figures.
  [[nodiscard]] wire::load load() const;
  /// Lists the leases, tasks and waits for a scheduler that has restarted. That scheduler will not
  /// acknowledge earlier output, so the counts of unacknowledged output are reset.
  void describe(wire::resume& state);
  /// Whether the nanny has no task, and no reservation or pin in the store for one.
  [[nodiscard]] bool idle() const;
  /// Throws std::logic_error if the tables disagree. They are sure to agree only after `settle`.
  void validate() const;

  effects out;

private:
  void tell(wire::message&& message) {
    out.emplace_back(std::in_place_type<to_scheduler>, std::move(message));
  }
  void assign(wire::assign&& batch, time_point now);
  void preload(wire::preload&& wanted, time_point now);
  void retire_unused(peer_id client, time_point now);
  void replace_stale(worker_slot& place, wire::stale_import&& news, time_point now);
  void restart(time_point now);
  void excuse_lost_time(time_point now);

  settings config_;
  store_requests store_requests_{out};
  slot_table slots_{out, store_requests_, config_};
  memory_limits memory_{out, slots_, config_};
  holdups holdups_{out, slots_, store_requests_};
  std::optional<time_point> due_; ///< When `settle` was to be called again.
  /// The latest order to restart or resize. Confirming it confirms all earlier ones too.
  std::uint64_t unconfirmed_order_ = 0;
  bool is_draining_ = false;
  bool is_shut_down_ = false;
};

} // namespace roost::nanny
