#pragma once

#include "actors/base/counter_map.hpp"
#include "actors/client/known_actors.hpp"
#include "actors/client/port.hpp"

#include <roost/codec.hpp>

#include <map>
#include <unordered_map>

namespace roost {

/// A random identity for a process that starts.
peer_id new_identity();

/// When to give up waiting. Empty to wait for ever.
using deadline = std::optional<time_point>;

/// Who put a large value. If Roost put it for a program, as with an argument, the client keeps a
/// copy for as long as the cluster needs it, and sends it again if a host is lost with it.
enum class put_by : bool { roost, user };

/// The encoded value of a future. Its bytes stay valid for as long as this object lives.
struct opened_value {
  future_handle future{};
  std::string recomputed{}; ///< The value, if it was lost and came out small when recomputed.
  loaded_object stored{};

  [[nodiscard]] std::span<const std::byte> bytes() const;
};

/// A client's futures, and its messages to and from the scheduler. It does no I/O: any number of
/// the program's threads work on one side of it, and whoever owns the port on the other.
class client_session : public std::enable_shared_from_this<client_session>,
                       private call_queue::owner {
public:
  client_session(peer_id self, std::shared_ptr<client_port> port)
      : self_{self}, port_{std::move(port)} {}

  [[nodiscard]] peer_id id() const { return self_; }
  [[nodiscard]] client_port& port() const { return *port_; }

  // Called by the program's threads.

  /// Makes a future that the scheduler does not know yet. `submit` or `put` must follow.
  future_handle mint();
  /// Submits tasks. `futures` has one future from `mint` for each call.
  void submit(const wire::task_spec& spec, std::vector<wire::call> calls,
              std::span<const future_handle> futures);
  /// Makes a value an object. If it cannot be stored, the future has that error.
  future_handle put(value_encoder& value, put_by who = put_by::roost);
  future_handle put(const error& failure);
  /// The future of an object that a value refers to.
  future_handle adopt(object_id id);
  void send(wire::message message);
  /// A future that is done once the lock of that name is its own. Dropping it releases the lock.
  future_handle claim_lock(std::string name);

  bool wait(future_state& future, deadline until);
  void watch(future_state& future, const std::shared_ptr<completion_list>& list);
  void on_done(future_state& future, std::function<void()> callback);
  /// The value of a future that is done, fetched if it is stored. Throws its error, or
  /// `wait_timed_out` without a reason if it is still being recomputed at the deadline.
  opened_value open(const future_handle& future, deadline until);
  /// Sends a question that has a `request` field, and returns the answer, or throws why none came.
  template <class Answer, class Question>
  Answer ask(Question question, deadline until) {
    const auto number = question.request = ++last_number_;
    auto answer = exchange(number, std::move(question), until);
    if (!answer)
      throw error{scheduler_lost{{}, "the scheduler does not answer"}};
    return std::get<Answer>(std::move(*answer));
  }

  /// From a running task: sends bytes to its submitter, and gives the reply, if anybody listens.
  std::optional<std::string> tell_submitter(task_id task, std::uint32_t attempt, std::string bytes);
  void reply(const wire::event& heard, std::string bytes);

  // Called by the program's threads, to use actors.

  object_id mint_id() { return {self_, ++last_number_}; }
  /// The future of an object that the scheduler has made for this client.
  future_handle claim(object_id id);
  /// Looks up a future that this client holds; throws for any other id.
  future_handle held(object_id id);
  /// Makes sure that the scheduler knows these futures. Call it before sending a message that names
  /// them.
  void announce(const std::vector<object_id>& ids);
  std::shared_ptr<actor_link> link(const future_handle& tree, object_id actor,
                                   std::uint32_t mailbox);
  /// Queues a call to an actor, first waiting for room in its mailbox.
  void call(const actor_link& to, queued_call call);
  void withdraw(const future_state& call, const error& why);
  /// Why an actor call has no answer yet. Empty if only the scheduler knows.
  std::string why_pending(const future_state& call);
  /// Waits until closing this session would lose no actor call. False if the deadline came first.
  bool flush_calls(deadline until);
  std::uint64_t deaths_of(const actor_link& actor);
  /// Waits for the actor's next death after the `seen` ones. Nothing at the deadline. Throws if
  /// there will be none.
  std::optional<wire::actor_news> next_death(const actor_link& actor, std::uint64_t& seen,
                                             deadline until);

  // Called by the port's thread.

  std::vector<wire::message> take_messages();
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
  friend class actor_link;
  using lock = std::unique_lock<std::mutex>;

  future_handle define(future_handle future, wire::outcome outcome, peer_id holder,
                       bool kept = false);
  std::optional<wire::message> exchange(std::uint64_t number, wire::message question,
                                        deadline until);
  future_state* find(object_id id);
  void release(future_state& future);
  void queue_release(object_id id);
  void arrive(future_state& future, wire::outcome outcome);
  void complete(future_state& future);
  void unlock_and_wake(lock& held);
  void unlock_and_notify(lock& held);

  wire::located locate(const future_state& future, const std::vector<peer_id>& failed,
                       deadline until);

  // All of these but `unlink` are called with the mutex held.
  void unlink(object_id actor);
  void hear(wire::event&& news);
  bool receive_about_actors(wire::message& message);
  void advance_calls();
  void publish(future_state& future);
  void publish(const std::vector<object_id>& ids);
  void post(wire::invoke&& calls) override;
  void conclude(queued_call& over, wire::outcome outcome, wire::usage usage) override;
  std::uint64_t make_known(const queued_call& waiting) override;
  void await_input(future_state& input) override;

  const peer_id self_;
  const std::shared_ptr<client_port> port_;
  std::atomic<std::uint64_t> last_number_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  counter_map<object_id, future_state*> futures_;
  /// Futures with handlers, which get output and events whether or not anybody holds them.
  std::unordered_map<object_id, future_handle> handled_;
  std::vector<future_handle> to_drop_; ///< Dropped outside the mutex, which their destructors take.
  std::vector<std::function<void()>> to_call_;
  std::map<std::uint64_t, std::optional<wire::message>> answers_;
  known_actors actors_{*this};
  std::size_t queue_waiters_ = 0;
  std::atomic<bool> has_called_ = false;
  std::vector<wire::message> outbox_;
  std::size_t open_submit_bytes_ = 0;
  bool is_in_worker_ = false;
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

/// Tells the port that this thread is waiting, for as long as this object lives.
class waiting_scope {
public:
  waiting_scope(client_port& port, task_id awaited, deadline until)
      : port_{port}, awaited_{until ? task_id{} : awaited} {
    port_.waiting(true, awaited_);
  }
  waiting_scope(const waiting_scope&) = delete;
  waiting_scope& operator=(const waiting_scope&) = delete;
  ~waiting_scope() { port_.waiting(false, awaited_); }

private:
  client_port& port_;
  task_id awaited_;
};

/// Waits until the predicate holds. False if the deadline came first.
template <class Predicate>
bool wait_until_true(std::condition_variable& changed, std::unique_lock<std::mutex>& held,
                     deadline until, Predicate holds) {
  if (until)
    return changed.wait_until(held, *until, holds);
  changed.wait(held, holds);
  return true;
}

} // namespace roost
