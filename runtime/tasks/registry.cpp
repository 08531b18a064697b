#include "runtime/tasks/registry.hpp"

#include <unordered_map>

namespace roost::detail {

namespace {

/// Filled before `main`, and only read afterwards.
struct registry {
  std::unordered_map<std::string, registered_task> by_name;
  std::unordered_map<erased_function, const registered_task*> by_function;
};

registry& the_registry() {
  static auto* const instance = new registry; // Threads may submit while statics are destroyed.
  return *instance;
}

} // namespace

void register_task(const char* name, erased_function function, task_body body) {
  auto& tasks = the_registry();
  if (tasks.by_function.contains(function))
    return;
  // Functions of different files or namespaces may share a name. Every process of one program
  // registers them in the same order, so a number tells them apart.
  std::string unique = name;
  for (int copy = 2; tasks.by_name.contains(unique); ++copy)
    unique = name + ('#' + std::to_string(copy));
  tasks.by_function[function] = &(tasks.by_name[unique] = {unique, function, body});
}

const registered_task* find_task(erased_function function) {
  const auto& tasks = the_registry().by_function;
  const auto found = tasks.find(function);
  return found == tasks.end() ? nullptr : found->second;
}

std::string task_name(erased_function function) {
  const auto* task = find_task(function);
  return task != nullptr ? task->name : "";
}

const registered_task* find_task(const std::string& name) {
  const auto& tasks = the_registry().by_name;
  const auto found = tasks.find(name);
  return found == tasks.end() ? nullptr : &found->second;
}

} // namespace roost::detail
