#pragma once

#include <roost/error_handle.hpp>
#include <roost/seconds.hpp>
#include <roost/stack.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The kinds of error. The context comes first in each, so one without a context is written
// `host_lost{{}, "why"}`. `fields` names the members for comparison, printing and error.capnp.

namespace roost {

/// The exception itself, as its language serialises it: for Python, a pickle. Only a client in that
/// language reads it, and nothing shows it.
struct exception_object {
  std::string bytes{};

  friend bool operator==(const exception_object&, const exception_object&) = default;
};

/// The task threw an exception, or a command exited with a status other than 0.
struct task_failed : error_context {
  static constexpr std::string_view kind = "task_failed";
  std::string exception_type{};
  std::string text{};
  std::string traceback{};
  std::optional<int> exit_code{}; ///< A command's.
  exception_object object{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) {
    each("exception_type", &task_failed::exception_type);
    each("text", &task_failed::text);
    each("traceback", &task_failed::traceback);
    each("exit_code", &task_failed::exit_code);
    each("object", &task_failed::object);
  }
};

/// The task and its child processes allocated more than their budget.
struct memory_budget_exceeded : error_context {
  static constexpr std::string_view kind = "memory_budget_exceeded";
  std::uint64_t budget_bytes = 0;
  std::uint64_t peak_bytes = 0;
  bool allocation_refused = false; ///< The system refused one allocation outright.
  std::vector<stack_frame> stack{};
  std::vector<memory_holder> holders{}; ///< With `memory_profile`: the lines that held the most.

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) {
    each("budget_bytes", &memory_budget_exceeded::budget_bytes);
    each("peak_bytes", &memory_budget_exceeded::peak_bytes);
    each("allocation_refused", &memory_budget_exceeded::allocation_refused);
    each("stack", &memory_budget_exceeded::stack);
    each("holders", &memory_budget_exceeded::holders);
  }
};

/// The task used more of a GPU's memory than its budget, or than the GPU had left.
struct gpu_memory_exceeded : error_context {
  static constexpr std::string_view kind = "gpu_memory_exceeded";
  std::uint64_t budget_bytes = 0; ///< 0 if it had none.
  std::uint64_t peak_bytes = 0;   ///< 0 if an allocation was refused.
  std::string refusal{};          ///< What the library said of that allocation.
  std::vector<stack_frame> stack{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) {
    each("budget_bytes", &gpu_memory_exceeded::budget_bytes);
    each("peak_bytes", &gpu_memory_exceeded::peak_bytes);
    each("refusal", &gpu_memory_exceeded::refusal);
    each("stack", &gpu_memory_exceeded::stack);
  }
};

/// One run of the task took longer than its limit.
struct time_limit_exceeded : error_context {
  static constexpr std::string_view kind = "time_limit_exceeded";
  seconds limit{0};
  std::vector<stack_frame> stack{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) {
    each("limit_seconds", &time_limit_exceeded::limit);
    each("stack", &time_limit_exceeded::stack);
  }
};

/// The process that ran the task died.
struct worker_crashed : error_context {
  static constexpr std::string_view kind = "worker_crashed";
  std::optional<int> signal{};
  std::optional<int> exit_code{};
  std::string stderr_tail{};
  std::string reason{}; ///< What else is known, such as "killed from outside".
  std::vector<stack_frame> stack{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) {
    each("signal", &worker_crashed::signal);
    each("exit_code", &worker_crashed::exit_code);
    each("stderr_tail", &worker_crashed::stderr_tail);
    each("reason", &worker_crashed::reason);
    each("stack", &worker_crashed::stack);
  }
};

/// No worker could be started for the task.
struct environment_failed : error_context {
  static constexpr std::string_view kind = "environment_failed";
  std::string reason{};
  std::string stderr_tail{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) {
    each("reason", &environment_failed::reason);
    each("stderr_tail", &environment_failed::stderr_tail);
  }
};

/// A value is not what its reader expects.
struct serialization_failed : error_context {
  static constexpr std::string_view kind = "serialization_failed";
  std::string where{}; ///< The place in the value: `argument 2.layers[3].rate`.
  std::string expected{};
  std::string found{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) {
    each("where", &serialization_failed::where);
    each("expected", &serialization_failed::expected);
    each("found", &serialization_failed::found);
  }
};

/// The task did not run, because one of its inputs failed.
struct dependency_failed : error_context {
  static constexpr std::string_view kind = "dependency_failed";
  error cause{}; ///< The first error upstream.

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) { each("cause", &dependency_failed::cause); }
};

/// The task needs more than it can ever get.
struct unschedulable : error_context {
  static constexpr std::string_view kind = "unschedulable";
  std::string needs{};
  std::string offered{};              ///< The most that any host offers.
  std::vector<std::string> holders{}; ///< Those that hold what it needs, and what each waits for.

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) {
    each("needs", &unschedulable::needs);
    each("offered", &unschedulable::offered);
    each("holders", &unschedulable::holders);
  }
};

/// Tasks, actors or clients wait for each other in a circle. One of their waits ends with this.
struct deadlock : error_context {
  static constexpr std::string_view kind = "deadlock";
  std::vector<std::string> members{}; ///< Each, with what it waits for.

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) { each("members", &deadlock::members); }
};

/// What became of one batch job.
struct job_report {
  std::string id{};
  std::string state{};
  std::string reason{};
  std::string log_tail{};

  static void fields(auto&& each) {
    each("id", &job_report::id);
    each("state", &job_report::state);
    each("reason", &job_report::reason);
    each("log_tail", &job_report::log_tail);
  }
};

/// The jobs that were to provide workers did not.
struct workers_unavailable : error_context {
  static constexpr std::string_view kind = "workers_unavailable";
  std::vector<job_report> jobs{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) { each("jobs", &workers_unavailable::jobs); }
};

/// One member of the gang failed, which ends them all.
struct gang_failed : error_context {
  static constexpr std::string_view kind = "gang_failed";
  std::uint32_t rank = 0;
  error cause{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) {
    each("rank", &gang_failed::rank);
    each("cause", &gang_failed::cause);
  }
};

/// Where one member of a gang was.
struct member_state {
  std::uint32_t rank = 0;
  std::string worker{};
  std::uint64_t steps = 0; ///< How often it had reported progress or made a checkpoint.
  std::vector<stack_frame> stack{};

  static void fields(auto&& each) {
    each("rank", &member_state::rank);
    each("worker", &member_state::worker);
    each("steps", &member_state::steps);
    each("stack", &member_state::stack);
  }
};

/// A gang made no progress for its `stall_limit`. It is the cause of a `gang_failed`.
struct stalled : error_context {
  static constexpr std::string_view kind = "stalled";
  seconds limit{0};
  std::string reason{}; ///< Who is behind, and how that shows.
  std::vector<member_state> members{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) {
    each("limit_seconds", &stalled::limit);
    each("reason", &stalled::reason);
    each("members", &stalled::members);
  }
};

/// The actor died before it answered.
struct actor_died : error_context {
  static constexpr std::string_view kind = "actor_died";
  error cause{};
  std::uint32_t restarts = 0;

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) {
    each("cause", &actor_died::cause);
    each("restarts", &actor_died::restarts);
  }
};

/// The actor has restarted without its state since it last answered this caller. The call was not
/// made, and later ones go to the new life.
struct state_lost : error_context {
  static constexpr std::string_view kind = "state_lost";
  error cause{}; ///< How the earlier life ended.

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) { each("cause", &state_lost::cause); }
};

/// A node that did not take part, and why.
struct missing_node {
  std::string node{};
  std::string reason{};

  static void fields(auto&& each) {
    each("node", &missing_node::node);
    each("reason", &missing_node::reason);
  }
};

/// Too few nodes took part in a federated round.
struct quorum_not_met : error_context {
  static constexpr std::string_view kind = "quorum_not_met";
  std::vector<missing_node> missing{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) { each("missing", &quorum_not_met::missing); }
};

/// Two processes, or a process and a file, have no version in common.
struct version_mismatch : error_context {
  static constexpr std::string_view kind = "version_mismatch";
  std::string ours{};
  std::string theirs{};
  std::string peer{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) {
    each("ours", &version_mismatch::ours);
    each("theirs", &version_mismatch::theirs);
    each("peer", &version_mismatch::peer);
  }
};

/// Something is larger than Roost allows.
struct limit_exceeded : error_context {
  static constexpr std::string_view kind = "limit_exceeded";
  std::string what{}; ///< What was counted, with its unit: "the size of a message in bytes".
  std::uint64_t limit = 0;
  std::uint64_t figure = 0;

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) {
    each("what", &limit_exceeded::what);
    each("limit", &limit_exceeded::limit);
    each("figure", &limit_exceeded::figure);
  }
};

/// A wait ended before the work did. The work goes on.
struct wait_timed_out : error_context {
  static constexpr std::string_view kind = "wait_timed_out";
  seconds waited{0};
  std::string reason{}; ///< Why the work is not done yet.

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) {
    each("waited_seconds", &wait_timed_out::waited);
    each("reason", &wait_timed_out::reason);
  }
};

/// The task was cancelled.
struct cancelled : error_context {
  static constexpr std::string_view kind = "cancelled";
  std::string reason{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) { each("reason", &cancelled::reason); }
};

/// The host that ran the task was lost.
struct host_lost : error_context {
  static constexpr std::string_view kind = "host_lost";
  std::string reason{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) { each("reason", &host_lost::reason); }
};

/// An object is gone and cannot be computed again.
struct data_lost : error_context {
  static constexpr std::string_view kind = "data_lost";
  std::string reason{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) { each("reason", &data_lost::reason); }
};

/// The scheduler cannot be reached.
struct scheduler_lost : error_context {
  static constexpr std::string_view kind = "scheduler_lost";
  std::string reason{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) { each("reason", &scheduler_lost::reason); }
};

/// A peer or the system refused access.
struct access_denied : error_context {
  static constexpr std::string_view kind = "access_denied";
  std::string reason{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) { each("reason", &access_denied::reason); }
};

/// The caller asked for something that makes no sense. The reason is the whole message.
struct invalid_request : error_context {
  static constexpr std::string_view kind = "invalid_request";
  std::string reason{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) { each("reason", &invalid_request::reason); }
};

/// Something could not be written to storage or read from it.
struct storage_failed : error_context {
  static constexpr std::string_view kind = "storage_failed";
  std::string reason{};

  [[nodiscard]] std::string message() const;
  static void fields(auto&& each) { each("reason", &storage_failed::reason); }
};

} // namespace roost
