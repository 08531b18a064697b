#pragma once

#include "actors/client/actor_calls.hpp"

#include <roost/codec.hpp>

#include <map>

namespace roost {

/// A random identity for a process that starts.
peer_id new_identity();

/// Who put a large value. If Roost put it for a program, as with an argument, the client keeps a
/// copy for as long as the cluster needs it, and sends it again if a host is lost with it.
enum class put_by : bool { roost, user };

/// The encoded value of a future. Its bytes stay valid for as long as this object lives.
struct opened_value {
  future_handle future{};
  std::string copy{}; ///< The value, if it is small and the future does not have it.
  loaded_object stored{};

  [[nodiscard]] std::span<const std::byte> bytes() const;
};

/// A client's futures, and its messages to and from the scheduler. It does no I/O: any number of
/// the program's threads work on one side of it, and whoever owns the port on the other.
class client_session : public std::enable_shared_from_this<client_session> {
public:
  client_session(peer_id self, std::shared_ptr<client_port> port)
      : port_{std::move(port)}, monitor_{self, *port_} {}

  [[nodiscard]] peer_id id() const { return monitor_.self; }
  [[nodiscard]] client_port& port() const { return *port_; }

  // Called by the program's threads.

  /// Makes a future that the scheduler does not know yet. `submit` or `put` must follow.
  future_handle mint();
  /// Gives the call an id, and makes the futures of its `count` outputs. `submit` must follow.
  std::vector<future_handle> mint_outputs(wire::call& call, std::size_t count);
  /// Submits tasks. `futures` are those that were minted for them.
  void submit(const wire::task_spec& spec, std::vector<wire::call> calls,
              std::span<const future_handle> futures);
  /// Makes a value an object. If it cannot be stored, the future has that error.
  future_handle put(value_encoder& value, put_by who = put_by::roost);
  future_handle put(const error& failure);
  /// From a running task: stores that item of its stream, counting from 1. Throws.
  future_handle put_item(value_encoder& value, std::uint64_t number);
  /// The future of an object that a value refers to.
  future_handle adopt(object_id id);
  void send(wire::message message);
  /// A future that is done once the lock is its own. Dropping it releases the lock.
  future_handle claim_lock(wire::claim_lock claim);
  /// The future of the answer. The session gives the request its id.
  future_handle ask_queue(wire::queue_request request);

  bool wait(future_state& future, deadline until);
  /// Fails the future, and gives true, if it is of a call that cannot start while its caller waits.
  bool refuse_wait_for_own_call(future_state& future);
  wait_list& waits() { return waits_; }
  /// Says what a wait for that future waits for.
  wire::awaited awaited(const future_state& future);
  /// The future with that id, or null if this client holds none.
  future_handle find(object_id id);
  void watch(future_state& future, const std::shared_ptr<completion_list>& list);
  void on_done(future_state& future, std::function<void()> callback);
  /// The value of a future that is done, fetched if it is stored. Throws its error, or
  /// `wait_timed_out` without a reason if it is still being recomputed at the deadline.
  opened_value open(const future_handle& future, deadline until);
  /// The value of an object that exists, with no wait that would lend a task's slot.
  opened_value open_existing(object_id id);
  /// Asks where a finished future's value is, and waits while it is being computed again or is on
  /// its way to a nanny. Throws `wait_timed_out` without a reason at the deadline.
  wire::located locate(wire::locate question, deadline until);
  /// Sends a question that has a `request` field, and returns the answer, or throws why none came.
  template <class Answer, class Question>
  Answer ask(Question question, deadline until) {
    const auto number = question.request = ++monitor_.last_number;
    auto answer = exchange(number, std::move(question), until);
    if (!answer)
      throw error{scheduler_lost{{}, "the scheduler does not answer"}};
    return std::get<Answer>(std::move(*answer));
  }

  /// From a running task: sends bytes to its submitter, and gives the reply, if anybody listens.
  std::optional<std::string> tell_submitter(task_id task, std::uint32_t attempt, std::string bytes);
  void reply(const wire::event& heard, std::string bytes);
  /// From a gang's member: has the port's thread call `handler` with each call for a checkpoint.
  void on_checkpoint_call(std::function<void(const wire::checkpoint_call&)> handler);

  // Called by the program's threads, to use actors.

  object_id mint_id() { return {id(), ++monitor_.last_number}; }
  /// The future of an object that the scheduler has made for this client.
  future_handle claim(object_id id);
  /// Looks up a future that this client holds; throws for any other id.
  future_handle held(object_id id);
  /// Makes sure that the scheduler knows these futures. Call it before sending a message that names
  /// them.
  void announce(const std::vector<object_id>& ids);
  actor_calls& actors() { return actors_; }
  /// Waits until closing this session would lose no actor call. False if the deadline came first.
  bool flush_calls(deadline until) { return actors_.flush(until); }

  // Called by the port's thread.

  std::vector<wire::message> take_messages() { return monitor_.take_messages(); }
  /// Handles a message; false if it is not for the session. Call `notify` after a batch of them.
  bool receive(wire::message& message);
  void notify();
  /// Keeps the task's future, if there is one, from being done until `output_ended`.
  future_handle output_begun(task_id id);
  void output_ended(future_state& future, const error& failure);
  /// Ends every wait and every unfinished future, now and later, with this error.
  void close(const error& why);

private:
  friend class future_state;
  using lock = session_monitor::lock;

  wire::put store(object_id id, value_encoder& value);
  future_handle define(future_handle future, wire::put request);
  std::optional<wire::message> exchange(std::uint64_t number, wire::message question,
                                        deadline until, known_wait* wait = nullptr);
  void release(future_state& future);
  void end_deadlock(const wire::deadlocked& circle);
  void fail_here(future_state& future, const error& why);
  [[nodiscard]] bool expects_answer();

  const std::shared_ptr<client_port> port_;
  session_monitor monitor_;
  future_table futures_{monitor_};
  wait_list waits_{*port_, [this] { return expects_answer(); }};
  actor_calls actors_{monitor_, futures_, waits_};
  std::map<std::uint64_t, std::optional<wire::message>> answers_;
  std::atomic<std::uint64_t> answer_count_ = 0; ///< So that an asker can spin without the mutex.
  std::function<void(const wire::checkpoint_call&)> on_checkpoint_call_;
};

/// Lets a value that is being decoded turn its references into futures of a session.
class session_context : public decode_context {
public:
  explicit session_context(client_session& owner) : session{owner} {}
  std::span<const std::byte> input(object_id id) override;

  client_session& session;
};

} // namespace roost
