#pragma once

// The seam between a worker and the object of an actor, in any language.

#include "actors/worker/calls/kept_promise.hpp"
#include "actors/worker/executor.hpp"

namespace roost {

/// A call of one of the actor's methods or, with a callback, of one of its timers or monitors.
struct actor_call {
  std::string_view method{};
  std::optional<value_reader> arguments{};
  std::shared_ptr<void> callback{};                ///< What the executor gave to `actor_services`.
  std::shared_ptr<const wire::actor_news> death{}; ///< For a monitor's callback.
};

/// How a method ends its call, unless it throws: it gives a value to `finish`, or sets one of the
/// other two.
struct call_end {
  const value_sink& finish;
  future_handle delegate{};
  std::shared_ptr<kept_promise> promise{};
};

using call_body = std::function<void(call_end&)>;

class actor_executor {
public:
  virtual ~actor_executor() = default;

  virtual void run(const actor_call& call, call_end& end) = 0;

  /// From now on up to so many calls overlap, and come through `start`.
  virtual void overlap(std::uint32_t calls_max) = 0;
  /// Has the call run on another thread, which then hands `end` what gives or throws its outcome.
  /// The arguments stay valid for as long as `end` lives.
  virtual void start(const actor_call& call, std::function<void(const call_body&)> end) = 0;
  /// Asks the calls that overlap to end early, if they can.
  virtual void interrupt() {}

  [[nodiscard]] virtual bool has_checkpoints() const = 0;
  virtual void save(const value_sink& finish) = 0;
  virtual void restore(value_reader state) = 0;
  /// The hooks that run before a life's first call, and after its last.
  virtual void begin() = 0;
  virtual void terminate() = 0;
  /// Frees the promises that only cycles of references keep.
  virtual void collect_garbage() {}
  /// As `executor::drop_spare`.
  virtual void drop_spare() {}
};

/// What a worker offers to a task that runs an actor. In any other task these throw
/// `invalid_request`. Any thread may call all but `serve`.
class actor_services {
public:
  virtual ~actor_services() = default;
  /// Restores the actor, and runs its calls until it is stopped.
  virtual void serve(actor_executor& object, const running_task& life) = 0;
  // Stop the actor, or take a checkpoint, once the running call has returned.
  virtual void stop() = 0;
  virtual void checkpoint() = 0;
  /// Has the callback run as a call after the delay, and then once in each period if there is one.
  virtual object_id add_timer(std::shared_ptr<void> callback, seconds delay,
                              std::optional<seconds> period) = 0;
  /// Has the callback run as a call for each later death of that actor.
  virtual object_id add_monitor(std::shared_ptr<void> callback,
                                std::shared_ptr<actor_link> other) = 0;
  /// Ends a timer or a monitor. A call of it that has not started does not run.
  virtual void cancel(object_id id) = 0;
  [[nodiscard]] virtual object_id id() const = 0;
};

} // namespace roost
