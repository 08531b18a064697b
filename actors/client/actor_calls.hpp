#pragma once

#include "actors/client/future_table.hpp"
#include "actors/client/known_actors.hpp"
#include "actors/client/wait_list.hpp"

namespace roost {

/// The part of a session that calls actors and hears of their deaths.
class actor_calls : private call_queue::owner {
public:
  using lock = session_monitor::lock;

  actor_calls(session_monitor& monitor, future_table& futures, wait_list& waits)
      : monitor_{monitor}, futures_{futures}, waits_{waits} {}

  // Called by the program's threads.

  std::shared_ptr<actor_link> link(const future_handle& tree, object_id actor,
                                   std::uint32_t mailbox);
  /// A link for one side call, which runs beside the task of that slot, in place of the task
  /// `replaced`. The call is cancelled if that cannot be done.
  std::shared_ptr<actor_link> link_beside(const future_handle& replaced, std::string slot);
  /// Queues a call to an actor, first waiting for room in its mailbox. Throws `deadlock` if none
  /// can come.
  void call(const actor_link& to, queued_call call);
  void withdraw(const future_state& call, const error& why);
  /// Whether fewer than `calls_max` of its calls to that actor are unanswered.
  [[nodiscard]] bool has_room(object_id actor, std::size_t calls_max);
  /// Says what must happen before that call is answered or, with an empty id, any call.
  wire::awaited awaited(wire::wait_kind kind, object_id actor, object_id call);
  /// Why an actor call has no answer yet. Empty if only the scheduler knows.
  std::string why_pending(const future_state& call);
  /// Waits until closing this session would lose no actor call. False if the deadline came first.
  /// Throws `deadlock` if the calls can never leave, and fails them.
  bool flush(deadline until);
  /// Has `await_tells` treat that call as a tell.
  void mark_forgotten(const future_state& call);
  /// Waits until its tells have run, or none has ended for `patience`. Gives the number left.
  std::size_t await_tells(std::chrono::nanoseconds patience);
  /// Waits until its calls to that actor have run, for at most the actor's shutdown timeout.
  void await_calls(const actor_link& actor);
  std::uint64_t deaths_of(const actor_link& actor);
  /// Waits for the actor's next death after the `seen` ones. Nothing at the deadline. Throws if
  /// there will be none.
  std::optional<wire::actor_news> next_death(const actor_link& actor, std::uint64_t& seen,
                                             deadline until);
  /// The same without waiting. The end of an actor that was not alive counts as a death too.
  std::optional<wire::actor_news> poll_death(const actor_link& actor, std::uint64_t& seen);
  void unlink(object_id actor);

  // Called with the monitor's mutex held.

  /// False if the message is for another part too.
  bool receive(wire::message& message);
  void fail_all(const error& why) { actors_.fail_all(why); }
  /// Sends the calls that may go, and then does what the monitor's function does.
  void unlock_and_notify(lock& held);

private:
  void post(wire::invoke&& calls) override;
  void conclude(queued_call& over, wire::outcome outcome, wire::usage usage) override;
  std::uint64_t make_known(const queued_call& waiting) override;
  void await_input(future_state& input) override;
  [[nodiscard]] bool prefers_store() const override;

  std::shared_ptr<actor_link> link(const future_handle& tree, std::uint32_t mailbox,
                                   wire::subscribe request);
  /// Sleeps until the predicate holds, which the actors' queues decide.
  bool await_queues(deadline until, known_wait::description describe,
                    const std::function<bool()>& holds);

  session_monitor& monitor_;
  future_table& futures_;
  wait_list& waits_;
  known_actors actors_{*this};
  std::size_t queue_waiters_ = 0;
  std::atomic<bool> has_called_ = false;
  bool is_in_worker_ = false;
};

} // namespace roost
