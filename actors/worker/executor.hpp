#pragma once

#include "actors/client/client_session.hpp"
#include "actors/stacks/stack_site.hpp"

#include <functional>
#include <string>

namespace roost {

/// The descriptors with which a nanny starts a worker, besides the standard streams.
enum worker_descriptor : std::uint8_t { worker_channel = 3, worker_board, worker_bell };

/// Set in a process that Roost starts, to the role that `roost::init` is to take.
inline constexpr const char* role_variable = "ROOST_ROLE";

/// An idle worker keeps freed memory for this long.
inline constexpr std::chrono::seconds spare_lifetime{1};

class actor_services;
class kept_state;
class stop_notice;

using value_sink = std::function<void(value_encoder&)>;

struct running_task {
  task_id id{};
  std::uint32_t attempt = 0;
  std::string worker{};
  peer_id nanny = 0;
  std::uint32_t cpus = 0;
  std::uint64_t budget_bytes = 0;
  std::string interface{}; ///< If it is a gang's member: the address at which others reach it.
  std::size_t outputs = 0; ///< If not 0, it gives so many values in place of a result.
  std::uint64_t item = 0;  ///< If not 0, its result is to be that item of its generator, from 1.
  bool profiles_memory = false;
  int stop_signal = 0; ///< What tells its command to stop; 0 for SIGTERM.
};

/// Runs one kind of task: native functions, commands, or another language's.
class executor {
public:
  virtual ~executor() = default;
  /// Gives its result, or each output in turn, to `finish`; or throws. A roost::error becomes the
  /// task's own.
  virtual void run(const std::string& function, value_reader arguments,
                   const value_sink& finish) = 0;
  /// Runs a side call, on a thread beside the one that runs tasks.
  virtual void run_beside(value_reader /*arguments*/, const value_sink& /*finish*/) {
    throw error{invalid_request{{}, "only a Python worker runs a call beside its task"}};
  }
  /// Where the nanny finds its frames, if it runs Python.
  [[nodiscard]] virtual stacks::python_layout python_layout() const { return {}; }
  /// Whether it calls `task_services::note_change` when its language changes the process's state.
  [[nodiscard]] virtual bool notes_changes() const { return false; }
  /// Undoes what tasks have changed in its language's own state, and returns whether there was
  /// anything. The worker does not call it after every short task.
  virtual bool clean_up() { return false; }
  /// Returns to the system what `task_services::keep_spare` has let it keep.
  virtual void drop_spare() {}
  /// Does what its language does when a program ends. No task follows.
  virtual void finish() {}
};

/// What a worker offers to the task that it runs.
class task_services {
public:
  virtual ~task_services() = default;
  /// The running task. Between tasks its id is empty.
  [[nodiscard]] virtual running_task current() const = 0;
  /// The client with which the task submits others.
  [[nodiscard]] virtual std::shared_ptr<client_session> session() const = 0;
  /// Sends output that is attributed to this task, and reaches its client before its outcome does.
  virtual void print(bool is_stderr, std::string_view bytes) = 0;
  /// Likewise, a record of Python's `logging` with its text. Any thread may call it.
  virtual void log(std::string_view text, std::string_view record) = 0;
  /// Leaves a record that the client gets only if this run fails. It replaces any earlier one.
  virtual void set_cleanup(std::string_view record) = 0;
  /// Tells the nanny how often a gang's member has reported progress.
  virtual void set_steps(std::uint64_t steps) = 0;
  /// Lets the nanny find the stack of an `async` task. Null when that has ended.
  virtual void set_coroutine(const void* object) = 0;
  virtual void profile_memory(const wire::memory_profile& capture) = 0;
  /// Says whether the task is a command, for which the worker only waits.
  virtual void set_runs_command(bool runs) = 0;
  virtual void report_peak(std::uint64_t bytes) = 0;
  /// Asks to keep this much freed memory in all, outside the budget. Any thread may call it.
  virtual bool keep_spare(std::uint64_t bytes) = 0;
  /// Has this worker replaced once the running task has ended.
  virtual void retire() = 0;
  /// What the process is restored to after each task.
  virtual kept_state& state() = 0;
  /// Has the whole state checked once the running task has ended, however short it was.
  virtual void note_change() = 0;
  virtual actor_services& as_actor() = 0;
  virtual stop_notice& stopping() = 0;
};

/// The worker that this process is, or null.
task_services* this_worker();

/// Serves the nanny that started this process, running its tasks on the calling thread.
[[noreturn]] void run_worker(executor& tasks);

} // namespace roost
