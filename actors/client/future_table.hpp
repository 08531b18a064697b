#pragma once

#include "actors/base/counter_map.hpp"
#include "actors/client/session_monitor.hpp"

#include <unordered_map>

namespace roost {

/// The futures that a session holds, and how each comes to be done. Call it with the monitor's
/// mutex held.
class future_table {
public:
  explicit future_table(session_monitor& monitor) : monitor_{monitor} {}

  /// Adds a future whose outcome is to come; in a closed session it fails at once.
  void expect(const future_handle& future);
  /// Adds a future whose outcome is known.
  void define(future_state& future, wire::outcome outcome);
  /// Adds the future of an actor's call, which the scheduler hears of only if it is passed on.
  void add_call(future_state& future, object_id actor);
  void remove(future_state& future);
  /// Null if there is none. It may be one that another thread is destroying.
  future_state* find(object_id id);
  future_handle find_alive(object_id id);

  /// Makes sure that the scheduler knows these, before a message names them.
  void publish(future_state& future);
  void publish(const std::vector<object_id>& ids);

  void finish(future_state& future, wire::outcome outcome, wire::usage usage = {});
  /// A failed task runs again, so its future is no longer done.
  static void reopen(future_state& future);
  void hear(wire::event&& news);
  future_handle output_begun(task_id id);
  void output_ended(future_state& future, const error& failure);
  void fail_all(const error& why);

  /// The size of the values in the actors' answers that it holds.
  [[nodiscard]] std::uint64_t answer_bytes() const { return answer_bytes_; }
  /// Whether, since the last call, a future has become done that actors' calls wait for.
  bool take_released_calls() { return std::exchange(has_released_calls_, false); }

private:
  void complete(future_state& future);

  session_monitor& monitor_;
  counter_map<object_id, future_state*> futures_;
  /// Futures with handlers, which get output and events whether or not anybody holds them.
  std::unordered_map<object_id, future_handle> handled_;
  std::uint64_t answer_bytes_ = 0;
  bool has_calls_ = false;
  bool has_released_calls_ = false;
};

} // namespace roost
