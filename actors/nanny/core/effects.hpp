#pragma once

#include "actors/channel/hub.hpp"

#include <compare>
#include <variant>

namespace roost::nanny {

/// Identifies one incarnation of a worker process.
using worker_id = std::uint64_t;
using store_ticket = std::uint64_t;

/// What is fixed when a worker starts: libraries read their thread counts and devices as they load.
struct worker_kind {
  wire::environment environment{};
  std::uint32_t cpus = 1;
  std::vector<std::string> gpus{};
  bool operator==(const worker_kind&) const = default;
};

struct to_scheduler {
  wire::message message;
};
struct to_worker {
  worker_id worker;
  wire::message message;
};
/// Answered by `worker_launched` and later `worker_ready`; and in the end always by `worker_gone`.
struct spawn_worker {
  worker_id worker;
  worker_kind kind;
  peer_id tenant; ///< A client that has the environment.
};
/// Has the templates of a client import these modules.
struct preload_modules {
  wire::preload wanted;
};
/// Ends all templates, so that new workers import everything anew.
struct drop_templates {};
/// Kills a worker and all its descendants.
struct kill_worker {
  worker_id worker;
  std::optional<time_point> busy_since{}; ///< Shared memory that it created since then is deleted.
  bool is_for_memory = false;             ///< So are its large files in a tmpfs.
  bool takes_stack = false;               ///< Its task's error is to say where the task was.
};
/// Answered by `memory_measured`, unless the worker is gone.
struct measure_worker {
  worker_id worker;
  std::uint64_t budget_bytes;
  bool new_task;
  std::optional<time_point> since{}; ///< When the running task or actor began.
  bool checks_for_stop = false;      ///< Also answered by `worker_stopped`.
  std::uint64_t spare_bytes = 0;     ///< What it may have beyond its budget.
};

/// Where to send the answer to an actor call.
struct reply_path {
  channel_id channel = 0; ///< The channel that the call came by; 0 for a local worker.
  peer_id to = 0;
  bool through_scheduler = false;
  bool is_dropped = false; ///< Nobody wants the answer.
};
struct to_caller {
  reply_path back;
  wire::answer answer;
};
/// Actor calls made by one of this nanny's workers, to be routed to the actor's nanny.
struct to_callee {
  wire::invoke calls;
};

// Requests to the object store: `reserve`, `commit`, `abandon`, `pin`, `unpin` and `free`.
struct reserve_room {
  store_ticket ticket;
  std::uint64_t size;
};
struct commit_room {
  store_ticket ticket;
  object_id id;
};
struct abandon_room {
  store_ticket ticket;
};
struct pin_objects {
  store_ticket ticket;
  std::vector<wire::source> sources;
};
struct unpin_objects {
  store_ticket ticket;
};
struct free_object {
  object_id id;
};

using effect =
    std::variant<to_scheduler, to_worker, to_caller, to_callee, spawn_worker, kill_worker,
                 measure_worker, preload_modules, drop_templates, reserve_room, commit_room,
                 abandon_room, pin_objects, unpin_objects, free_object>;
using effects = std::vector<effect>;

} // namespace roost::nanny
