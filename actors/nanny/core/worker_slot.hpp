#pragma once

#include "actors/nanny/core/incarnation.hpp"
#include "actors/nanny/core/store_requests.hpp"
#include "actors/supervisor/supervisor.hpp"

namespace roost::nanny {

/// A task not yet sent to its worker, because its inputs or the worker are not ready.
struct pending_task {
  wire::assignment work;
  std::string function;
  bool prefers_store = false;
  store_ticket pins = 0;
  bool has_inputs = true;
};

/// The verdict on a task that its nanny's drain has cut short.
inline verdict drained() {
  return {host_lost{{}, "its nanny was drained"}, wire::blame::drain};
}

/// What keeps a lease's first task from starting or going on, apart from its own waits.
enum class holdup : std::uint8_t { none, environment, start, gpu, stopped, output, store, ending };

/// A place for a worker of one kind, and the way of its lease's tasks: they wait here for their
/// inputs and the worker, are posted to it, and end in a report or go back to the scheduler.
///
/// Each slot has a supervisor of its own, so that a worker which cannot start does not stop the
/// others' tasks.
class worker_slot {
public:
  worker_slot(effects& out, store_requests& store, worker_kind its_kind, supervisor its_restarts)
      : kind{std::move(its_kind)}, restarts{std::move(its_restarts)}, out_{out}, store_{store} {}

  [[nodiscard]] bool holds_actor() const { return leased && !!lease.actor; }
  /// Whether another lease may be bound to it.
  [[nodiscard]] bool is_available() const { return !leased && !retiring && !worker.is_ending(); }

  /// The budget of the task that runs, or else of the next or the last.
  [[nodiscard]] std::uint64_t budget_bytes();

  /// Queues tasks of its lease, and has their inputs pinned.
  void accept(wire::assign&& batch, time_point now);
  // The store's answers. False if the ticket is not that of one of its tasks.
  bool inputs_pinned(store_ticket ticket, const std::vector<wire::location>& places);
  bool inputs_failed(store_ticket ticket, const pin_failure& why, time_point now);
  /// Sends the worker the tasks that are ready, and says whether there were any.
  bool post_pending(time_point now);
  /// Returns tasks that have not started to the scheduler, until `keep` are left.
  void hand_back(std::size_t keep, time_point now, bool answers_recall = false);
  /// Returns the task, and all behind it, or stops the task if it has started. An actor
  /// ends in order, unless the order says `at_once`.
  void cancel(const wire::stop& order, time_point now);
  /// Fails the tasks that wait for a worker.
  void refuse_pending(const error& why, time_point now);

  void task_done(wire::done&& result, time_point now);
  void task_waits(wire::waiting&& news, time_point now);
  /// Tells the scheduler again of a wait, if the worker's memory or mailbox has changed.
  void refresh_wait(time_point now);
  void pass_output(wire::output&& piece);

  /// Ends the worker: in order if it is idle, and otherwise at once.
  void stop_worker(time_point now);
  /// Has the worker's actor end in order, within its shutdown timeout.
  void stop_actor(verdict why, time_point now);
  /// The actor has begun to end by itself.
  void actor_ending(time_point now);
  void kill(verdict why);
  /// Kills the worker if it is still running the task `accused`, and says whether it did.
  bool kill_running(board::ticket accused, verdict why, time_point now);
  /// Likewise, but a task that has a grace is told to stop, and is killed only after that or after
  /// `grace_max`.
  bool stop_running(board::ticket accused, verdict why, time_point now,
                    std::chrono::nanoseconds grace_max = std::chrono::days{1});
  /// Tells the tasks at the head of its queue that the nanny drains.
  void announce_drain();
  /// Reports what became of a dead worker's tasks, and forgets it. `name` is for errors.
  void report_death(const verdict& why, const std::string& name, time_point now);

  void describe(wire::resume& state) const;
  void validate() const;

  worker_kind kind;
  supervisor restarts;
  incarnation worker;
  wire::lease lease;                      ///< The current lease, or else the latest,
  std::uint64_t default_budget_bytes = 0; ///< and the budget of its tasks that ask for none.
  holdup held_up_by = holdup::none;
  time_point held_up_since;
  bool is_holdup_told = false;
  bool leased = false;
  bool retiring = false;
  bool has_lost_its_client = false;
  std::deque<pending_task> pending;
  time_point pending_since;
  time_point idle_since;
  error start_failure;

private:
  void tell(wire::message&& message) {
    out_.emplace_back(std::in_place_type<to_scheduler>, std::move(message));
  }
  bool single_out(board::ticket accused, time_point now);
  void tell_wait(time_point now);
  void unpin(store_ticket pins);
  void end_lease_if_empty(time_point now);

  effects& out_;
  store_requests& store_;
  std::uint64_t last_budget_bytes_ = 0;
};

} // namespace roost::nanny
