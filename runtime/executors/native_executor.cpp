#include "actors/worker/tasks/stop_notice.hpp"
#include "runtime/executors/executors.hpp"
#include "runtime/executors/recorded_command.hpp"
#include "runtime/tasks/registry.hpp"

#include <cstdlib>

namespace roost {

void native_executor::run(const std::string& function, value_reader arguments,
                          const std::function<void(value_encoder&)>& finish) {
  if (function == command_function)
    return commands_.run(function, arguments, finish);
  if (function == recorded_command_function)
    return run_recorded_command(arguments, finish);
  const auto* task = detail::find_task(function);
  if (task == nullptr)
    throw error{invalid_request{{},
                                "the worker's program has no task '" + function +
                                    "'; use ROOST_TASK at namespace scope, where it takes effect "
                                    "before roost::init"}};
  task->body(task->function, arguments, finish);
}

/// Runs the exit handlers and static destructors that tasks have registered. `run_worker` ends the
/// process before the older ones.
void native_executor::finish() {
  std::exit(0); // NOLINT(concurrency-mt-unsafe)
}

bool detail::has_many_outputs() {
  return this_worker() != nullptr && this_worker()->current().outputs > 0;
}

bool should_stop() {
  return this_worker() != nullptr && this_worker()->stopping().should_stop();
}

task_info this_task() {
  auto task = this_worker() != nullptr ? this_worker()->current() : running_task{};
  if (!task.id)
    throw error{invalid_request{{}, "roost::this_task was called outside a task"}};
  return {task.id, task.attempt, std::move(task.worker), task.cpus, task.budget_bytes};
}

} // namespace roost
