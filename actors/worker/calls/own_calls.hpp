#pragma once

#include "actors/worker/calls/actor_executor.hpp"

#include <map>
#include <set>

namespace roost {

/// An actor's timers and monitors. When one is due, a call with its id goes through the mailbox, so
/// that it has a time limit, a checkpoint and blame like any call. Each has at most one call under
/// way, so a slow actor gathers no backlog. Any thread may use it.
class own_calls {
public:
  void add_timer(object_id id, std::shared_ptr<void> callback, time_point due,
                 std::optional<std::chrono::nanoseconds> period);
  /// `seen` counts the deaths that it is not to report.
  void add_monitor(object_id id, std::shared_ptr<void> callback, std::shared_ptr<actor_link> other,
                   std::uint64_t seen);
  void cancel(object_id id);
  void cancel_all();

  /// `time_point::max()` if no timer waits.
  [[nodiscard]] time_point next_due() const { return next_due_.load(std::memory_order_relaxed); }
  /// The ids of the calls to queue now. Monitors are looked at only `with_monitors`.
  std::vector<object_id> take_due(time_point now, bool with_monitors);
  /// What to run for that id. Without a callback if it has been cancelled.
  [[nodiscard]] actor_call call_for(object_id id) const;
  void call_ended(object_id id, time_point now);

private:
  struct entry {
    std::shared_ptr<void> callback;
    time_point due{};
    std::optional<std::chrono::nanoseconds> period{};
    std::shared_ptr<actor_link> watched{};
    std::uint64_t seen = 0;
    std::shared_ptr<const wire::actor_news> death{}; ///< Set while its call is under way.
  };
  using entries = std::map<object_id, entry>;

  entries::node_type remove(object_id id);
  void note_next_due();

  mutable std::mutex mutex_;
  entries entries_;
  std::set<std::pair<time_point, object_id>> timers_; ///< Those that have no call under way.
  std::set<object_id> monitors_;
  std::atomic<time_point> next_due_ = time_point::max();
};

} // namespace roost
