#pragma once

#include "actors/channel/hub.hpp"

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace roost::scheduler {

using std::chrono::nanoseconds;
using lease_id = std::uint64_t;

inline constexpr const char* asked_by_caller = "its caller asked for that";

/// How long one function's tasks have lately taken.
class duration_estimate {
public:
  void add(nanoseconds sample) { mean_ = mean_ ? (*mean_ * 3 + sample) / 4 : sample; }
  [[nodiscard]] std::optional<nanoseconds> mean() const { return mean_; }

  std::size_t small_result_bytes = 0; ///< The size of its latest result, if that was small.

private:
  std::optional<nanoseconds> mean_;
};

class planner;

/// How the scheduler's parts treat a task, whatever kind of work it is. The defaults are those of a
/// client's task, and owners/task_traits.hpp chooses the others.
struct task_traits {
  bool is_shown = true; ///< Users see it counted and listed as a task.
  /// It stays until it is stopped. So it gets a fresh worker on the host with the fewest such
  /// tasks, holds no slot unless it asks, and has no time limit as a whole.
  bool is_resident = false;
  /// It never gets a lease, and stays `ready` while other tasks run as its parts.
  bool runs_in_parts = false;
  bool is_detached = false;  ///< Its result must outlast its host, so a small one is never stored.
  bool is_retriable = false; ///< If it fails, its description is kept for its client's `retry`.
  const char* why_not_recomputed = nullptr; ///< Set if a lost result cannot be computed again.
  const planner* planned_by = nullptr;      ///< Null if it needs one lease on one host.
};

/// What tasks share that were submitted with the same spec, tenant and parent.
struct origin {
  wire::task_spec spec{};
  peer_id tenant = 0;      ///< The client whose work this is, also through nested tasks.
  task_id parent{};        ///< The task that submitted them, if one did.
  std::uint32_t depth = 0; ///< How many levels deep they are nested.
  std::shared_ptr<duration_estimate> estimate{};
  task_traits traits{};
  /// The task of which it is a part, if any. Only that one is known to the client and the parent.
  task_id part_of{};

  // Set by its owner, and passed on to its nanny.
  object_id actor{};                    ///< The actor of which it is an incarnation.
  std::string interface{};              ///< The address at which the other members reach it.
  std::vector<std::string> gang_gpus{}; ///< The gang's GPUs on this member's host.

  [[nodiscard]] const std::string& name() const {
    return spec.label.empty() ? spec.function : spec.label;
  }
};

/// What earlier attempts at a task mean for its next one.
struct retry_record {
  std::uint32_t own_failures = 0;
  std::uint32_t outside_failures = 0;
  std::uint32_t regroupings = 0; ///< Restarts of a gang that could not form.
  std::uint64_t memory = 0; ///< A budget that has grown or was learned; 0 for the one asked for.
  bool fresh = false;       ///< It runs in a worker that has run nothing else.
  bool alone = false;       ///< It takes all of a host's slots that no actor holds.
  bool is_awaited = false;  ///< Tasks that fill a host with their waiting need it.
  std::uint64_t room_bytes = 0; ///< The memory that waiting tasks must leave for it.
};

/// Fields that few tasks need, allocated separately to keep `task` small.
struct task_extras {
  retry_record retry{};
  std::vector<std::string> history{};
  std::vector<task_id> children{};
  std::vector<task_id> parts{};         ///< The tasks that are its parts, while they run.
  std::vector<peer_id> other_clients{}; ///< Clients besides the submitter that hold it.
  std::uint32_t losses = 0;
  std::vector<peer_id> refused_by{}; ///< Nannies that had no room for it.
  std::string cancel_reason{};
  std::uint32_t copies_wanted = 1; ///< On hosts that are not draining.
  std::string cleanup{};           ///< A record that its client gets if this run fails.
  object_id callee{};              ///< The actor that was called, if it is the result of a call.
  std::uint64_t item = 0; ///< If it is an item of a stream that can be made again: which, from 1.
  bool outlives_client = false;
  wire::queue_name queue{};     ///< If it is an item of a queue: which,
  std::int64_t queue_place = 0; ///< and its place there, from 1.
};

///            ┌────────────────────── lost, or needed again ──────────┬──────────┐
///            v                                                       │          │
/// submit ─> waiting <─> ready <─> assigned ─> stored ─────────────────┴─> released
///            └───────────┴───────────┴──────> settled        put ─> placing ─> stored
enum class task_state : std::uint8_t {
  waiting,  ///< For its inputs.
  ready,    ///< For resources.
  assigned, ///< To a lease: running, or next in line.
  placing,  ///< A large value that was put and that no nanny has yet.
  promised, ///< The result of an actor call that has not been answered yet.
  settled,  ///< The scheduler holds its outcome: a small value or an error.
  stored,   ///< Nannies hold its value.
  released, ///< Nobody needs its value, but a stored result derives from it.
};

/// A task and the object that it yields; or, without an origin, an object that was put.
///
/// A task with many outputs has no value, and ends as `released`. Each output is an entry that
/// waits for it as its only input and is finished by it, so lineage works as for any other.
struct task {
  task_id id{};
  task_state state = task_state::waiting;
  bool submitter_holds = true;
  bool cancel_requested = false;
  bool sender_keeps = false;     ///< The client that put it can send it again.
  bool described = false;        ///< It has finished, and can still be run again.
  bool saved = false;            ///< The journal has a record of it.
  bool unsaved = false;          ///< It has changed since the journal's last commit.
  std::uint32_t holds = 0;       ///< Clients, unfinished tasks and values that need its value.
  std::uint32_t descendants = 0; ///< Described tasks that would need it to run again.
  std::uint32_t input_count = 0; ///< The first of `uses` are inputs; the rest it only holds.
  std::uint32_t missing = 0;
  std::uint32_t losses_seen = 0;  ///< The graph's loss count when its inputs were last checked.
  std::uint32_t intake_bytes = 0; ///< What its client is charged while it is unfinished.
  std::uint32_t queued_in = 0;    ///< The number of the queue that it last joined.
  std::uint64_t order = 0;
  lease_id lease = 0;
  std::shared_ptr<const origin> from{};
  std::string arguments{};
  std::vector<task*> uses{};
  std::vector<task_id> dependents{};      ///< Tasks that wait for it as an input.
  std::unique_ptr<wire::outcome> yield{}; ///< A pointer: most tasks of a large graph have none yet.
  wire::usage usage{};
  std::vector<peer_id> holders{};
  std::unique_ptr<task_extras> extras{};

  /// Empty while there is no outcome yet.
  [[nodiscard]] const wire::outcome& outcome() const {
    static const wire::outcome none;
    return yield ? *yield : none;
  }
  [[nodiscard]] bool available() const {
    return state == task_state::settled || state == task_state::stored;
  }
  [[nodiscard]] bool unfinished() const { return state <= task_state::assigned; }
  [[nodiscard]] bool has_running_parts() const {
    return unfinished() && extras && !extras->parts.empty();
  }
  /// Whether nannies have been given it, or its parts.
  [[nodiscard]] bool is_under_way() const {
    return state == task_state::assigned || has_running_parts();
  }
  /// If it is an unfinished output, the task that is to give it. Otherwise null.
  [[nodiscard]] task* producer() const {
    return state == task_state::waiting && from && from->spec.is_output && !uses.empty()
               ? uses.front()
               : nullptr;
  }
  /// The id that users know: for a part, that of the whole; for an incarnation, its actor's.
  [[nodiscard]] task_id public_id() const {
    return from->part_of ? from->part_of : from->actor ? from->actor : id;
  }
  [[nodiscard]] std::span<task* const> inputs() const { return {uses.data(), input_count}; }
  [[nodiscard]] retry_record retry() const { return extras ? extras->retry : retry_record{}; }

  /// The error that the task ends with once it has been cancelled.
  [[nodiscard]] cancelled cancellation() const {
    return cancelled{
        {}, extras && !extras->cancel_reason.empty() ? extras->cancel_reason : asked_by_caller};
  }

  task_extras& extra() {
    if (!extras)
      extras = std::make_unique<task_extras>();
    return *extras;
  }

  void note(std::string event) {
    constexpr std::size_t history_max = 32;
    auto& history = extra().history;
    if (history.size() == history_max)
      history.erase(history.begin());
    history.push_back(std::move(event));
  }
};

} // namespace roost::scheduler
