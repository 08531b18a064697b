#pragma once

#include "actors/client/client_session.hpp"
#include "actors/worker/uplink.hpp"

#include <deque>
#include <map>

namespace roost {

/// The role of a worker. Its broker has a thread of its own, so it takes tasks, answers and the
/// news of the nanny's death whatever the task does. It is also the port of the client inside the
/// worker.
class worker_actor : public role, public client_port {
public:
  worker_actor(os::descriptor channel, uplink& nanny);

  /// Runs the broker on this thread, and ends the process when the nanny is gone.
  [[noreturn]] void run(client_session& session);

  /// Blocks until the nanny has sent a batch of tasks, and returns it. An empty batch is the order
  /// to exit.
  wire::assign next_tasks();
  /// Blocks until the nanny has sent calls for this worker's actor, and returns them. It returns
  /// none at that time, after a `nudge` or news of an actor, or when told to exit.
  std::vector<wire::invocation> next_calls(time_point until);
  /// Wakes `next_calls`, and has `await` test its condition. Any thread may call it.
  void nudge();
  /// False if the deadline came first.
  bool await(const std::function<bool()>& holds, deadline until);
  [[nodiscard]] bool is_told_to_exit() const {
    return is_told_to_exit_.load(std::memory_order_relaxed);
  }
  /// Whether the session has heard of any actor since the last call.
  bool take_actor_news() {
    return has_actor_news_.load(std::memory_order_relaxed) && has_actor_news_.exchange(false);
  }
  /// Waits for a task, and says whether one has come within that time.
  bool await_work(std::chrono::nanoseconds patience);
  /// Tasks or calls that have come and have not been asked for.
  [[nodiscard]] std::size_t queued() const { return queued_; }
  /// Who the nanny is. It is known once `next_tasks` has returned.
  [[nodiscard]] const peer_info& nanny() const { return nanny_info_; }
  // Say whose work the submissions of the worker's own client are.
  void work_for(const wire::lease& lease);
  void work_on(task_id task);
  void let_calls_overlap();

  /// Writes a large value into the nanny's store, and returns the request that it is reserved
  /// under.
  std::uint64_t write_to_store(std::span<const std::span<const std::byte>> pieces);

  void wake() override;
  peer_id store(object_id id, std::span<const std::span<const std::byte>> pieces) override;
  std::variant<loaded_object, load_failure> load(const wire::source& source) override;
  [[nodiscard]] submitter on_behalf_of() const override;
  wire::environment environment() override;
  void report(const wire::waiting& waits) override;
  [[nodiscard]] bool is_awaited() const override { return sleepers_ > 0; }

  /// Called on the broker's thread. Set them before `run`.
  std::function<void(wire::invocation)> on_side_call;
  std::function<void(const wire::stop_notice&)> on_stop_notice;

private:
  void start(hub& host) override;
  void opened(channel_id channel, const peer_info& peer) override;
  void received(channel_id channel, wire::message&& message,
                std::span<const std::byte> payload) override;
  void closed(channel_id channel, const error& reason) override;
  std::optional<time_point> settle() override;

  /// Waits for news from the nanny until the predicate holds, and returns with `mutex_` held.
  template <class Predicate>
  std::unique_lock<std::mutex> sleep_until(Predicate holds);
  wire::placed await_place(std::uint64_t request);

  os::descriptor channel_;
  uplink& uplink_;
  client_session* session_ = nullptr;
  peer_info nanny_info_;
  bool has_news_ = false;
  bool has_session_news_ = false;
  std::atomic<std::uint64_t> last_request_ = 0;
  std::atomic<std::size_t> queued_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> is_told_to_exit_ = false;
  std::atomic<bool> has_actor_news_ = false;

  std::mutex order_mutex_; ///< Keeps what several threads send in the order in which it happened.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool is_nudged_ = false;
  std::deque<wire::assign> batches_;
  std::vector<wire::invocation> calls_;
  std::map<std::uint64_t, wire::placed> places_;
  submitter submitter_;
  wire::environment environment_;
};

} // namespace roost
