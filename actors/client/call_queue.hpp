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
  bool is_retrying = false; ///< Its caller expects restarts, also once `retries` is used up.

  enum class stage : std::uint8_t { held, sent, answered };
  stage state = stage::held;
  bool prepared = false;
  std::uint64_t barrier = 0; ///< The scheduler must have echoed this before it leaves.
  std::size_t bytes = 0;
};

/// One caller's calls to one actor, in order. It sends them to whichever life of the actor takes
/// calls, and to the next life only when the last has accounted for all that it was sent.
class call_queue {
public:
  /// What it needs of its session.
  class owner {
  public:
    virtual ~owner() = default;
    virtual void post(wire::invoke&& calls) = 0;
    /// The call is over; its futures may be let go.
    virtual void conclude(queued_call& over, wire::outcome outcome, wire::usage usage) = 0;
    /// Returns a number that `advance` gets as `synced` once the scheduler knows these futures.
    virtual std::uint64_t make_known(const queued_call& waiting) = 0;
    /// `advance` is to be called when this future is done.
    virtual void await_input(future_state& input) = 0;
  };

  /// At most this many calls, and about this many bytes, are with the actor's nanny.
  static constexpr std::size_t window_calls = 512;
  static constexpr std::size_t window_bytes = 1 << 20;
  /// The window is what a lost host takes with it. A local cluster ends with its host anyway.
  static constexpr std::size_t local_window_calls = 2048;
  static constexpr std::size_t busy_calls = 256;

  call_queue(owner& session, object_id actor, std::size_t window = window_calls)
      : session_{session}, actor_{actor}, window_{window} {}

  /// The earliest life that has answered this caller since it last heard of a death by an error.
  task_id life_used{};

  void add(queued_call call);
  void hear(const wire::actor_news& news);
  void answered(wire::answer& answer);
  void nanny_lost(const wire::peer_gone& gone);
  /// Only a call that has not been sent.
  void withdraw(object_id id, const error& why);
  void fail_all(const error& why);
  /// Sends what may go.
  void advance(std::uint64_t synced);

  /// Whether so many calls are with the actor that one more loses nothing by leaving with the next
  /// answer's batch, instead of in a message of its own.
  [[nodiscard]] bool is_busy() const { return sent_calls_ >= busy_calls; }
  [[nodiscard]] bool empty() const { return calls_.empty(); }
  [[nodiscard]] bool has_room(std::size_t calls_max) const;
  /// Whether a call has yet to leave, or others wait for an answer that only this caller will get.
  [[nodiscard]] bool needs_its_caller() const;
  /// Empty if the reason is the actor's own, which the scheduler knows.
  [[nodiscard]] std::string why_pending(object_id id) const;

private:
  void mark_answered(queued_call& over);
  void fail(queued_call& over, const error& why);
  void finish(queued_call& over, wire::outcome outcome, std::int64_t duration_ns = 0);
  void interrupt(queued_call& running, const error& cause);
  void take_back(queued_call& sent);
  void drop_answered();
  bool prepare(queued_call& next);
  bool fails_for_lost_state(queued_call& next);
  void probe(object_id call);

  owner& session_;
  object_id actor_;
  std::size_t window_;
  /// While calls flow, the thread that adds them frees them, which would take the port's far
  /// longer.
  compact_queue<queued_call> calls_;
  std::size_t next_ = 0; ///< None before it is held, unless `rewind_`.
  bool rewind_ = false;
  std::size_t bytes_ = 0;
  std::size_t sent_calls_ = 0;
  std::size_t sent_bytes_ = 0;

  wire::actor_news latest_;
  task_id empty_life_{}; ///< The latest that began without the state of the one before,
  error state_lost_to_;  ///< and how that one ended.
  task_id sent_to_{};
  peer_id sent_by_ = 0;
  task_id spent_{}; ///< A life that is known to be over, whatever the scheduler has said so far.
  peer_id doubted_ = 0; ///< A nanny whose route has failed, and that has not answered since.
  bool probed_ = false;
};

} // namespace roost
