#pragma once

#include "actors/os/cuda.hpp"
#include "actors/worker/calls/actor_executor.hpp"
#include "actors/worker/outcome_writer.hpp"

namespace roost {

/// Ends an actor's calls: it takes a checkpoint if one is due, and commits the answer. The
/// checkpoint comes first, so no answered call is lost with the worker. Any thread may use it.
class answer_writer {
public:
  answer_writer(client_session& session, uplink& nanny, outcome_writer& writer)
      : session_{session}, uplink_{nanny}, writer_{writer} {}

  /// `terms` is the scheduler's answer to `ask_checkpoint`.
  void begin(actor_executor& object, const running_task& incarnation,
             const wire::checkpoint& terms);
  /// Runs `body` for that call, and returns how long the call took.
  std::chrono::nanoseconds end_call(const wire::invocation& call, time_point started,
                                    const call_body& body);
  void want_checkpoint();
  /// From now on, a call that fails gets no answer here. The nanny tells it why the actor ended.
  void withhold_failures() { withholds_failures_ = true; }

  /// Whether a call waits for a promise that has not been set.
  [[nodiscard]] bool has_promises() const { return promised_calls_ > 0; }
  /// Whether this life has to end, for `failure`.
  [[nodiscard]] bool has_failed() const { return has_failed_.load(std::memory_order_relaxed); }
  [[nodiscard]] error failure() const;

private:
  /// Returns the error, if it could not be taken.
  error save_if_due(object_id call);
  void fail(object_id call, const error& why);
  void keep(object_id call, time_point started, kept_promise& promise);
  void forward(object_id call, time_point started, const future_handle& delegate);
  void answer(object_id call, time_point started, wire::outcome outcome);

  client_session& session_;
  uplink& uplink_;
  outcome_writer& writer_;
  os::cuda_kernels kernels_;
  actor_executor* object_ = nullptr;
  running_task incarnation_;
  bool has_checkpoints_ = false;
  bool restarts_on_exception_ = false;
  std::uint32_t checkpoint_every_ = 0;
  std::atomic<bool> lacks_hooks_ = false;
  std::atomic<bool> checkpoint_wanted_ = false;
  std::atomic<bool> withholds_failures_ = false;
  std::atomic<std::size_t> promised_calls_ = 0;
  std::atomic<bool> has_failed_ = false;

  std::mutex checkpoint_mutex_; ///< Held from a checkpoint until its call's answer.
  std::uint32_t unsaved_calls_ = 0;
  mutable std::mutex failure_mutex_;
  error failure_;
};

} // namespace roost
