#pragma once

#include "actors/client/future_state.hpp"
#include "actors/client/port.hpp"

#include <roost/codec.hpp>

#include <map>
#include <unordered_map>

namespace roost {

/// A random identity for a process that starts.
peer_id new_identity();

/// No value means none.
using deadline = std::optional<time_point>;

/// A client's futures, and its messages to and from the scheduler. It does no I/O: any number of
/// the program's threads work on one side of it, and whoever owns the port on the other.
class client_session : public std::enable_shared_from_this<client_session> {
public:
  client_session(peer_id self, std::shared_ptr<client_port> port)
      : self_{self}, port_{std::move(port)} {}

  [[nodiscard]] peer_id id() const { return self_; }
  [[nodiscard]] client_port& port() const { return *port_; }

  // The program's side.

  /// A future that the scheduler does not know yet. `submit` or `put` must follow.
  future_handle mint();
  /// One future for each call.
  void submit(const wire::task_spec& spec, std::vector<wire::call> calls,
              std::span<const future_handle> futures);
  /// What cannot be stored gives a future with that error.
  future_handle put(value_encoder& value);
  future_handle put(const error& failure);
  /// The future of an object that a value refers to.
  future_handle adopt(object_id id);
  void send(wire::message message);

  bool wait(future_state& future, deadline until);
  void watch(future_state& future, const std::shared_ptr<completion_list>& list);
  /// Decodes the value of a future that is done, fetching it if it is stored. Throws its error.
  void read(const future_state& future, const std::function<void(value_reader)>& reader);
  /// Sends a question that has a `request` field, and returns the answer, or throws why none came.
  template <class Answer, class Question>
  Answer ask(Question question, deadline until) {
    const auto number = question.request = ++last_number_;
    return std::get<Answer>(exchange(number, std::move(question), until));
  }

  // The port's side.

  std::vector<wire::message> take_messages();
  /// False if it is not a message for the session. Call `notify` after a run of them.
  bool receive(wire::message& message);
  void notify();
  /// Keeps the task's future, if there is one, from being done until `output_ended`.
  future_handle output_begun(task_id id);
  void output_ended(future_state& future, const error& failure);
  /// Ends every wait and every unfinished future, now and later, with this error.
  void close(const error& why);

private:
  friend class future_state;
  using lock = std::unique_lock<std::mutex>;

  future_handle define(future_handle future, wire::outcome outcome, peer_id holder);
  wire::message exchange(std::uint64_t number, wire::message question, deadline until);
  void release(future_state& future);
  void queue_release(object_id id);
  void arrive(future_state& future, wire::outcome outcome);
  void complete(future_state& future);
  void unlock_and_wake(lock& held);

  const peer_id self_;
  const std::shared_ptr<client_port> port_;
  std::atomic<std::uint64_t> last_number_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::unordered_map<object_id, future_state*> futures_;
  /// Futures with output handlers, which get the output whether or not anybody holds them.
  std::unordered_map<object_id, future_handle> handled_;
  std::vector<future_handle> to_drop_; ///< Outside the lock, which their destructors take.
  std::map<std::uint64_t, std::optional<wire::message>> answers_;
  std::vector<wire::message> outbox_;
  std::size_t open_submit_bytes_ = 0;
  bool wake_pending_ = false;
  bool must_notify_ = false;
  error closed_;
};

/// Lets a value that is being decoded turn its references into futures of a session.
class session_context : public decode_context {
public:
  explicit session_context(client_session& owner) : session{owner} {}
  std::span<const std::byte> input(object_id id) override;

  client_session& session;
};

/// Tells the port that this thread waits, for as long as it lives.
class waiting_scope {
public:
  waiting_scope(client_port& port, task_id awaited, deadline until) : port_{port} {
    port_.waiting(true, until ? task_id{} : awaited);
  }
  waiting_scope(const waiting_scope&) = delete;
  waiting_scope& operator=(const waiting_scope&) = delete;
  ~waiting_scope() { port_.waiting(false, {}); }

private:
  client_port& port_;
};

/// False if the deadline came first.
template <class Predicate>
bool wait_until_true(std::condition_variable& changed, std::unique_lock<std::mutex>& held,
                     deadline until, Predicate holds) {
  if (until)
    return changed.wait_until(held, *until, holds);
  changed.wait(held, holds);
  return true;
}

} // namespace roost
