#pragma once

#include <roost/task.hpp>

#include <string>

namespace roost::detail {

struct registered_task {
  std::string name;
  erased_function function;
  task_body body;
};

/// Look up a registered task. Null if there is none.
const registered_task* find_task(erased_function function);
const registered_task* find_task(const std::string& name);

} // namespace roost::detail
