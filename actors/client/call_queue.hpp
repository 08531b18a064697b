#pragma once

#include "actors/base/compact_queue.hpp"
#include "actors/client/future_state.hpp"

namespace roost {

/// One call, from when it is made until it is answered.
struct queued_call {
  wire::invocation call{};
  future_handle future{};
  std::vector<future_handle> inputs{};
  std::vector<future_handle> references{};
  std::uint32_t retries = 0;
  bool is_tell = false;
  bool is_forgotten = false; ///< Nobody will wait for its future, but it is to run, as a tell is.
  bool is_retrying = false;  ///< Its caller expects restarts, also once `retries` is used up.

  enum class stage : std::uint8_t { held, sent, answered };
  stage state = stage::held;
  bool prepared = false;
  wire::deferral deferral = wire::deferral::none; ///< Of one that is sent.
  object_id delegate{};
  std::uint64_t barrier = 0; ///< It is not sent until the scheduler has echoed this `sync` number.
  std::size_t bytes = 0;
};

/// One caller's calls to one actor, in order. It sends them to the actor's current incarnation
/// ("life"), and to the next one only when the last has answered or returned all that it was sent.
class call_queue {
public:
  /// What it needs of its session.
  class owner {
  public:
    virtual ~owner() = default;
    virtual void post(wire::invoke&& calls) = 0;
    /// Gives a call its outcome. The queue no longer needs the call's futures.
    virtual void conclude(queued_call& over, wire::outcome outcome, wire::usage usage) = 0;
    /// Tells the scheduler of the futures that the call refers to. Returns a number that `advance`
    /// gets as `synced` once the scheduler knows them.
    virtual std::uint64_t make_known(const queued_call& waiting) = 0;
    /// `advance` is to be called when this future is done.
    virtual void await_input(future_state& input) = 0;
    /// Whether it holds so many answers that further ones should stay in a store.
    [[nodiscard]] virtual bool prefers_store() const { return false; }
  };

  /// At most this many calls, and about this many bytes, are sent and neither answered nor
  /// deferred.
  static constexpr std::size_t window_calls = 512;
  static constexpr std::size_t window_bytes = 1 << 20;
  /// The window limits how many calls are lost with a host. A local cluster ends with its host
  /// anyway, so its window is larger.
  static constexpr std::size_t local_window_calls = 2048;
  static constexpr std::size_t busy_calls = 256;

  call_queue(owner& session, object_id actor, std::size_t window = window_calls)
      : session_{session}, actor_{actor}, window_{window} {}

  /// The earliest incarnation that has answered this caller since the caller last got an error for
  /// the actor's death. Used to detect that state which it relied on has been lost.
  task_id incarnation_used{};

  void add(queued_call call);
  void hear(const wire::actor_news& news);
  void answered(wire::answer& answer);
  void nanny_lost(const wire::peer_gone& gone);
  /// Fails a call with `why` if it has not been sent yet.
  void withdraw(object_id id, const error& why);
  /// Likewise for all calls.
  void withdraw_all(const error& why);
  void fail_all(const error& why);
  void mark_forgotten(object_id id);
  /// Sends the calls that are ready, as far as the window allows.
  void advance(std::uint64_t synced);

  /// Whether so many calls are unanswered that a new one can wait, at no cost, for the batch that
  /// the next answer triggers, instead of going in a message of its own.
  [[nodiscard]] bool is_busy() const { return sent_calls_ - deferred_calls_ >= busy_calls; }
  [[nodiscard]] bool empty() const { return calls_.empty(); }
  /// Whether each call has been answered, or has a promise for an answer.
  [[nodiscard]] bool have_all_run() const;
  /// How many tells and forgotten calls have yet to run.
  [[nodiscard]] std::size_t open_tells() const;
  [[nodiscard]] std::chrono::nanoseconds shutdown_timeout() const {
    return std::chrono::nanoseconds{latest_.shutdown_ns};
  }
  [[nodiscard]] bool has_room(std::size_t calls_max) const;
  /// Whether a call has yet to leave, or others wait for an answer that only this caller will get.
  [[nodiscard]] bool needs_its_caller() const;
  /// What is in the way of a call's answer.
  struct obstacle {
    const future_state* input = nullptr; ///< A future that it or an earlier call needs first.
    object_id first_sent{};              ///< The oldest call that it cannot pass, if one is sent.
    object_id delegate{};                ///< The future that its method has returned.
  };
  /// With an empty id, that of the oldest unanswered call.
  [[nodiscard]] obstacle obstacle_to(object_id id) const;
  /// The oldest call for which `needs_its_caller` is true.
  [[nodiscard]] object_id first_undelivered() const;
  /// Why the call has no answer yet. Empty if the actor is not up; the scheduler knows why.
  [[nodiscard]] std::string why_pending(object_id id) const;

private:
  void mark_answered(queued_call& over);
  void fail(queued_call& over, const error& why);
  void finish(queued_call& over, wire::outcome outcome, std::int64_t duration_ns = 0);
  void interrupt(queued_call& running, const error& cause);
  void take_back(queued_call& sent);
  void defer(queued_call& sent, const wire::answer& notice);
  void drop_answered();
  bool prepare(queued_call& next);
  bool fails_for_lost_state(queued_call& next);
  void probe(object_id call);

  owner& session_;
  object_id actor_;
  std::size_t window_;
  /// While calls flow, the thread that adds them also frees them, which would take the port's
  /// thread far longer.
  compact_queue<queued_call> calls_;
  std::size_t next_ = 0; ///< No call before this index is `held`, unless `rewind_`.
  bool rewind_ = false;
  std::size_t bytes_ = 0;
  std::size_t unanswered_calls_ = 0;
  std::size_t sent_calls_ = 0;
  std::size_t deferred_calls_ = 0;
  std::size_t sent_bytes_ = 0; ///< Without those of the deferred calls.

  wire::actor_news latest_;
  task_id empty_life_{}; ///< The latest incarnation that began without its predecessor's state.
  error state_lost_to_;  ///< How that predecessor ended.
  task_id sent_to_{};
  peer_id sent_by_ = 0;
  task_id spent_{}; ///< An incarnation known to have ended, even if the scheduler has not said so.
  peer_id doubted_ = 0; ///< A nanny whose route has failed, and that has not answered since.
  bool probed_ = false;
};

} // namespace roost
