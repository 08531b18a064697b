#pragma once

#include "actors/nanny/core/mailbox.hpp"
#include "actors/nanny/core/side_calls.hpp"
#include "actors/nanny/core/verdict.hpp"

#include <deque>
#include <optional>

namespace roost::nanny {

/// A task that has been sent to the worker.
struct posted_task {
  board::ticket ticket;
  task_id id;
  std::uint32_t attempt;
  std::chrono::nanoseconds time_limit;
  std::uint64_t budget_bytes;
  store_ticket pins;
  time_point since;
  std::uint64_t peak_bytes = 0;
  std::chrono::nanoseconds grace{0};
  bool has_notice = false;              ///< It has been told that the nanny drains.
  std::optional<verdict> stopped_for{}; ///< Set once its grace has begun,
  time_point kill_at{};                 ///< which ends then.
};

/// A worker goes from `down` through `starting` to `up`. It ends by `exiting` in order, or is
/// `killed`, and then is `down` again until its supervisor starts another.
enum class worker_state : std::uint8_t { down, starting, up, exiting, killed };

/// How an actor ends in order: it finishes its running call, and runs its hook and its destructor.
struct actor_shutdown {
  std::chrono::nanoseconds timeout{0};
  bool has_begun = false;
  std::optional<verdict> reason{}; ///< Empty if the actor ends by itself.
  bool is_hurried = false;         ///< The nanny is ending, and waits for no long call.
  /// Its end is reported only once its process is gone, with the GPU and the ports that it held.
  std::optional<wire::done> outcome{};
};

/// The state of a slot's current worker process.
struct incarnation {
  worker_id id = 0;
  worker_state state = worker_state::down;
  ticket_board* tickets = nullptr;
  bool was_ready = false;
  bool used = false;
  wire::waiting wait{};      ///< What its task waits for, as the scheduler was last told,
  time_point wait_told_at{}; ///< and when that was.
  int stopped_process = 0;   ///< The id of its process, or of a child, that a signal has stopped.
  time_point next_stop_check{};
  std::optional<verdict> killed_for{};
  std::optional<time_point> deadline{}; ///< To become ready, or to exit.
  std::deque<posted_task> posted{};
  std::vector<std::size_t> free_cells{};
  std::size_t cells_used = 0;
  std::uint64_t last_serial = 0;

  std::uint64_t memory_bytes = 0;
  std::optional<time_point> measure_at{};
  board::ticket measured_ticket = 0; ///< The task that ran when a measurement was ordered,
  std::uint64_t spare_bytes = 0;     ///< and the freed memory that the worker kept then.
  bool active = false;               ///< It has had a task since the last measurement.

  std::optional<mailbox> calls{}; ///< Set once the worker's actor is up.
  actor_shutdown shutdown{};
  side_calls beside{};
  peer_id client = 0; ///< The client inside the worker, once it has sent a message.
  std::uint64_t output_owed_bytes = 0;
  task_id last_task{};
  time_point last_done{};

  std::optional<time_point>
      unread_since{};                  ///< While it waits for a reader of its output or stream.
  time_point excused_start{};          ///< The start of a task or call, of which
  std::chrono::nanoseconds excused{0}; ///< this much time was not its own.

  [[nodiscard]] bool is_ending() const {
    return state == worker_state::exiting || state == worker_state::killed;
  }
  /// Whether users' code may be running in it.
  [[nodiscard]] bool is_running() const {
    return state == worker_state::up || state == worker_state::exiting;
  }
  /// Whether to go on reading from it. False while too much of its output has not reached its
  /// client.
  [[nodiscard]] bool may_be_read() const;
  /// Whether it has been sent a task, or as an actor a call, that it has not ended.
  [[nodiscard]] bool has_work() const {
    return state == worker_state::up && !posted.empty() && (!calls || calls->has_work());
  }
  /// The last task that the worker has claimed, if its outcome is not in yet.
  posted_task* running();
  /// When the task, or the actor's call, that is running began.
  std::optional<time_point> busy_since();
  /// Takes the time since `from` off all its deadlines: the worker could do nothing then.
  void excuse(time_point from, time_point now);
  /// When what began at `start` has had `limit` of time of its own.
  [[nodiscard]] time_point end_of(time_point start, std::chrono::nanoseconds limit) const;
  /// Takes back unclaimed tasks, the last first, until `keep` are left or one is claimed.
  std::vector<posted_task> take_back(std::size_t keep);
  /// A ticket for a free cell of the board; nothing if the board is full.
  std::optional<board::ticket> next_ticket();
  void retire_ticket(board::ticket ticket) { free_cells.push_back(board::cell_of(ticket)); }
};

} // namespace roost::nanny
