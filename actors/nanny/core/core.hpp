#pragma once

#include "actors/nanny/core/store_requests.hpp"
#include "actors/nanny/core/verdict.hpp"

#include <list>
#include <map>

namespace roost::nanny {

struct settings {
  std::uint32_t slots = 1;
  std::uint64_t host_memory = 0;
  std::uint64_t default_budget = 0; ///< 0 divides the host's memory equally among the slots.
  std::string name{};
  wire::environment warm_environment{}; ///< For workers started before any work arrives.
};

/// Lets the nanny free memory by spilling stored objects when the host runs short.
struct store_pressure {
  std::uint64_t resident_bytes = 0;
  /// Starts to spill that many bytes to disk. False if there is nothing to spill.
  std::function<bool(std::uint64_t)> spill{};
};

/// Workers that wait for other tasks lend their slots, so a host may have this many more workers.
inline constexpr std::size_t extra_workers_max = 256;
inline constexpr std::size_t actors_max = 2048;
/// A worker with queued tasks does not wake the nanny for each outcome, so the nanny reads the ring
/// buffer of its board at least this often.
inline constexpr std::chrono::nanoseconds ring_interval = std::chrono::milliseconds{10};

/// The nanny as a state machine. It binds the scheduler's leases to workers, enforces each task's
/// limits, and reports how each task ended. `out` collects the effects of each event.
class core {
public:
  explicit core(settings config) : config_{std::move(config)} {}

  /// Starts a worker for each slot that has none, ahead of any work.
  void warm_up(time_point now);
  void from_scheduler(wire::message&& message, time_point now);
  /// Takes calls to an actor on this nanny, from a local or a remote caller.
  void invoke(reply_path back, wire::invoke&& calls);
  /// Pass on to this nanny's workers the answers to their actor calls, and the news that a peer is
  /// gone, so that some calls may have been lost.
  void answer(wire::answer&& reply);
  void peer_gone(const wire::peer_gone& gone);
  /// Kills every worker and reports nothing more.
  void shut_down(time_point now);
  /// Stops the running tasks because the nanny is leaving. This uses up none of their retries.
  void evict_all(time_point now);

  /// `shared` must stay valid until `worker_gone`.
  void worker_launched(worker_id worker, board& shared, time_point now);
  void worker_ready(worker_id worker, time_point now);
  void from_worker(worker_id worker, wire::message&& message, time_point now);
  void worker_printed(worker_id worker, bool is_stderr, std::string bytes);
  /// The worker's channel has closed or its ring is damaged. The worker is killed unless it exits
  /// promptly by itself.
  void worker_unreachable(worker_id worker, time_point now);
  /// Reports a worker's death. Call it only once its ring has been read to the end and its
  /// descendants are gone too.
  void worker_gone(worker_id worker, const death& end, time_point now);
  void memory_measured(worker_id worker, std::uint64_t bytes, const store_pressure& store,
                       time_point now);

  void reserved(store_ticket ticket, const result<wire::location>& place);
  void pinned(store_ticket ticket, const std::vector<wire::location>& places);
  void pin_failed(store_ticket ticket, const pin_failure& why, time_point now);

  /// Acts on the events so far. Returns when to read the rings and call it again.
  std::optional<time_point> settle(time_point now);

  /// Whether to go on reading from the worker. False while too much of its output has not reached
  /// its client.
  [[nodiscard]] bool may_read(worker_id worker);
  [[nodiscard]] const std::list<worker_slot>& worker_slots() const { return slots_; }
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
  worker_slot* slot_of_worker(worker_id worker);
  worker_slot* slot_of_lease(std::uint64_t lease);

  // core.cpp: tasks
  void assign(wire::assign&& batch, time_point now);
  void post_pending(worker_slot& place, time_point now);
  void hand_back(worker_slot& place, std::size_t keep, bool answers_recall, time_point now);
  void stop(const wire::stop& order, time_point now);
  void done(worker_slot& place, wire::done&& result, time_point now);
  void refuse_pending(worker_slot& place, const error& why, time_point now);
  void pass_output(worker_slot& place, wire::output&& piece);
  void unpin(store_ticket pins);
  void end_lease_if_empty(worker_slot& place, time_point now);

  // core_workers.cpp: starting and stopping workers
  result<worker_slot*> slot_for(const wire::lease& lease, time_point now);
  worker_slot& add_slot(worker_kind kind, peer_id tenant, time_point now);
  void apply(worker_slot& place, const supervisor_effects& orders, time_point now);
  void kill(worker_slot& place, verdict why);
  bool kill_running(worker_slot& place, board::ticket accused, verdict why, time_point now);
  void retire(worker_slot& place, time_point now);
  std::optional<time_point> retire_surplus(time_point now);

  // core_actors.cpp: actors' calls
  bool from_actor(worker_slot& place, wire::message& message);
  worker_slot* slot_of_life(task_id life);
  std::optional<time_point> tend_actor(worker_slot& place, time_point now);

  // core_orders.cpp: restarting and resizing
  void restart(const wire::restart& order, time_point now);
  void resize(const wire::resize& order, time_point now);
  void confirm_orders();

  // core_limits.cpp: memory and time
  [[nodiscard]] std::uint64_t budget_of(const wire::lease& lease) const;
  void plan_measurement(worker_slot& place, time_point now);
  void relieve_host(const store_pressure& store, time_point now);
  std::optional<time_point> watch(worker_slot& place, time_point now);

  struct broken_environment {
    error why;
    time_point until;
  };

  settings config_;
  /// The default budget for one CPU is the host's memory divided by this. It stays fixed, since
  /// resizing must not shrink a running task's budget.
  std::uint32_t shares_ = config_.slots;
  bool is_warm_ = false;
  std::uint64_t unconfirmed_order_ = 0;
  store_requests store_requests_{out};
  std::list<worker_slot> slots_;
  std::map<wire::environment, broken_environment> broken_;
  worker_id last_worker_ = 0;
  std::uint64_t last_serial_ = 0;
  std::uint64_t store_bytes_ = 0;
  std::uint64_t worker_deaths_ = 0;
};

} // namespace roost::nanny
