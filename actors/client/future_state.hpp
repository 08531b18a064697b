#pragma once

#include "actors/channel/hub.hpp"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

namespace roost {

class client_session;
class future_state;

/// Collects futures as they finish, for a thread that waits for any of several.
struct completion_list {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<future_state*> finished;

  /// Waits until `finished` is not empty. False if the time came first.
  bool await_news(time_point until) {
    std::unique_lock held{mutex};
    return changed.wait_until(held, until, [&] { return !finished.empty(); });
  }
};

struct task_handlers {
  /// Takes what the task prints, in place of this process's own streams.
  std::function<void(const wire::output&)> on_output{};
  /// Takes the task's events, all before its future is done. It runs on the port's thread, so it
  /// must be quick. The task waits until the session's `reply`.
  std::function<void(wire::event)> on_event{};
};

/// What the copies of one future share. The scheduler counts it as one reference.
class future_state : public std::enable_shared_from_this<future_state> {
public:
  future_state(std::shared_ptr<client_session> session, object_id id)
      : session_{std::move(session)}, id_{id} {}
  future_state(const future_state&) = delete;
  future_state& operator=(const future_state&) = delete;
  ~future_state();

  [[nodiscard]] client_session& session() const { return *session_; }
  [[nodiscard]] object_id id() const { return id_; }
  [[nodiscard]] bool done() const { return done_.load(std::memory_order_acquire); }
  /// The actor that was called, if this is the result of a call.
  [[nodiscard]] object_id callee() const { return callee_; }
  /// Whether the scheduler knows this future. Call it only with the session's mutex held.
  [[nodiscard]] bool published() const { return published_; }
  /// Read these only once the future is done. Only a retry of a failed task brings others.
  [[nodiscard]] const wire::outcome& outcome() const {
    const auto* later = retried_.load(std::memory_order_acquire);
    return later != nullptr ? later->outcome : outcome_;
  }
  [[nodiscard]] const wire::usage& usage() const { return usage_; }

  /// Sets the task's handlers. Call it before submitting the task.
  void handle_with(task_handlers handlers) {
    if (handlers.on_output || handlers.on_event)
      handlers_ = std::make_unique<task_handlers>(std::move(handlers));
  }
  /// Null if it has none.
  [[nodiscard]] const task_handlers* handlers() const { return handlers_.get(); }

private:
  friend class actor_calls;
  friend class client_session;
  friend class future_table;

  struct audience {
    std::vector<std::weak_ptr<completion_list>> watchers;
    std::vector<std::function<void()>> callbacks;
  };
  /// The outcome of a retry. The earlier ones stay, since another thread may be reading one.
  struct later_outcome {
    wire::outcome outcome;
    std::unique_ptr<const later_outcome> earlier;
  };
  audience& listeners() {
    if (!audience_)
      audience_ = std::make_unique<audience>();
    return *audience_;
  }

  std::shared_ptr<client_session> session_;
  std::unique_ptr<task_handlers> handlers_; ///< A pointer, like `audience_`: few have any.
  object_id id_;
  object_id callee_{};
  bool is_claim_ = false; ///< On a lock.
  std::atomic<bool> done_ = false;
  std::atomic<const later_outcome*> retried_ = nullptr; ///< It owns this.

  // Guarded by the session's mutex.
  bool arrived_ = false; ///< The outcome is in; `done_` also waits for the output to be handled.
  bool is_retried_ = false;
  bool awaited_ = false;
  bool published_ = true;
  bool holds_back_calls_ = false;
  std::uint32_t outputs_pending_ = 0;
  wire::outcome outcome_;
  wire::usage usage_;
  std::unique_ptr<audience> audience_;
};

using future_handle = std::shared_ptr<future_state>;

} // namespace roost
