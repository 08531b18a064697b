#pragma once

#include "actors/nanny/core/effects.hpp"
#include "actors/nanny/core/ticket_board.hpp"

#include <deque>
#include <map>
#include <set>

namespace roost::nanny {

/// Queues the calls to one incarnation of an actor. They go to its worker a few at a time, each
/// with a ticket, so that after a death it is known which one was running. The queue is bounded by
/// each caller's limit on unanswered calls. A call that has started may be deferred: it is then
/// answered out of turn.
class mailbox {
public:
  mailbox(effects& out, object_id actor, task_id incarnation, worker_id worker,
          ticket_board& tickets)
      : out_{&out}, actor_{actor}, incarnation_{incarnation}, worker_{worker}, board_{&tickets} {}

  [[nodiscard]] task_id incarnation() const { return incarnation_; }
  void add(reply_path back, std::vector<wire::invocation>&& calls);
  /// Queues the call of one of the actor's timers or monitors, whose answer goes to nobody.
  void add_own(object_id call) { add({.is_dropped = true}, {{.id = call}}); }
  void post();
  /// Has the next answer take the same way as the output, so that a caller which then ends loses
  /// none.
  void printed() { has_printed_ = true; }
  void answered(wire::answer&& answer);
  /// Answers every remaining call. Those that have not started are returned. Those that may have
  /// caused the worker's death fail with `cause`, and the others with `actor_died`.
  void close(const error& cause, bool has_died);

  /// Takes the actor's saved state. It is passed to the scheduler only once the call's answer has
  /// come too, so a call is either both saved and answered, or neither. While the scheduler has not
  /// confirmed an earlier checkpoint, only the latest one is kept.
  void checkpoint(wire::checkpoint&& state);
  void checkpoint_confirmed();

  [[nodiscard]] std::size_t posted() const { return posted_.size(); }
  [[nodiscard]] bool has_work() const { return !posted_.empty() || !overlapping_.empty(); }
  /// The ids of calls that cannot be answered while the actor is blocked: of the oldest, and of
  /// each caller's oldest.
  [[nodiscard]] std::vector<object_id> unanswered() const;
  /// When the call that has been running for longest began.
  [[nodiscard]] std::optional<time_point> running_since() const;

private:
  /// Calls that arrived together. Those before `next` have been sent to the worker.
  struct bundle {
    reply_path back;
    std::vector<wire::invocation> calls;
    std::size_t next = 0;
  };
  /// What is kept of a call that was sent to the worker, in order to answer it.
  struct posted_call {
    reply_path back;
    object_id id;
    bool holds = false;
    board::ticket ticket = 0;
    std::size_t bytes = 0;
  };

  struct deferred_call {
    posted_call call;
    std::optional<time_point> running_since{};
  };

  void reply(const posted_call& to, wire::answer&& answer);
  void answer_first(wire::answer&& answer);
  void answer_deferred(wire::answer&& answer);

  effects* out_;
  object_id actor_;
  task_id incarnation_;
  worker_id worker_;
  ticket_board* board_;
  std::deque<bundle> waiting_;
  std::deque<posted_call> posted_;
  std::map<object_id, deferred_call> deferred_;
  std::set<std::pair<time_point, object_id>> overlapping_; ///< Those of them that are running.
  std::size_t posted_bytes_ = 0;
  std::uint64_t serial_ = 0;
  bool has_printed_ = false;
  bool checkpoint_unconfirmed_ = false;
  std::optional<wire::checkpoint> staged_checkpoint_;
  std::optional<wire::checkpoint> next_checkpoint_;
};

/// Tells the caller that this incarnation of the actor will not run the calls.
void return_calls(effects& out, reply_path back, const wire::invoke& calls);

} // namespace roost::nanny
