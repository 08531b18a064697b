#pragma once

#include "actors/nanny/core/mailbox.hpp"
#include "actors/supervisor/supervisor.hpp"
#include "actors/worker/board.hpp"

#include <deque>
#include <optional>

namespace roost::nanny {

/// A task not yet sent to its worker, because its inputs or the worker are not ready.
struct pending_task {
  wire::assignment work;
  std::string function;
  std::chrono::nanoseconds time_limit;
  store_ticket pins = 0;
  bool has_inputs = true;
};

/// A task that has been sent to the worker.
struct posted_task {
  board::ticket ticket;
  task_id id;
  std::uint32_t attempt;
  std::chrono::nanoseconds time_limit;
  store_ticket pins;
  time_point since;
  std::uint64_t peak_bytes = 0;
};

/// Why a worker died and who is to blame, as reported for the task that it was running.
struct verdict {
  error cause{};
  wire::blame blame = wire::blame::task;
};

///  down ─> starting ─> up ─> dying ─> down, and then the supervisor decides
enum class life : std::uint8_t { down, starting, up, dying };

/// The state of a slot's current worker process.
struct incarnation {
  worker_id id = 0;
  life state = life::down;
  board* shared = nullptr;
  bool was_ready = false;
  bool used = false;
  bool waits = false;
  task_id awaited{};
  std::optional<verdict> killed_for{};
  std::optional<time_point> deadline{}; ///< To become ready, or to exit after closing its channel.
  std::deque<posted_task> posted{};
  std::vector<std::size_t> free_cells{};
  std::size_t cells_used = 0;

  std::uint64_t memory_bytes = 0;
  std::optional<time_point> measure_at{};
  board::ticket measured_ticket = 0; ///< The task that ran when a measurement was ordered.
  bool active = false;               ///< It has had a task since the last measurement.

  std::optional<mailbox> calls{}; ///< Set once the worker's actor is up.
  peer_id client = 0;             ///< The client inside the worker, once it has sent a message.
  std::uint64_t output_owed_bytes = 0;
  task_id last_task{};
  time_point last_done{};

  /// The last task that the worker has claimed, if its outcome is not in yet.
  posted_task* running();
  /// When the task, or the actor's call, that is running began.
  std::optional<time_point> busy_since();
  /// Takes back unclaimed tasks, the last first, until `keep` are left or one is claimed.
  std::vector<posted_task> take_back(std::size_t keep);
  /// A ticket for a free cell of the board; nothing if the board is full.
  std::optional<board::ticket> next_ticket(std::uint64_t serial);
  void retire_ticket(board::ticket ticket) { free_cells.push_back(board::cell_of(ticket)); }
};

/// A place for a worker of one kind, which a supervisor keeps filled. Each has a supervisor of its
/// own, so that one that cannot start does not stop the others' tasks.
struct worker_slot {
  worker_kind kind;
  supervisor restarts;
  incarnation worker{};
  wire::lease lease{}; ///< The current lease, or else the latest.
  bool leased = false;
  bool retiring = false;
  std::deque<pending_task> pending{};
  time_point pending_since{};
  time_point idle_since{};
  error start_failure{};

  [[nodiscard]] bool holds_actor() const { return leased && !!lease.actor; }
};

} // namespace roost::nanny
