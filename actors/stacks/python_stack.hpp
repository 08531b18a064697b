#pragma once

#include "actors/stacks/process_memory.hpp"
#include "actors/stacks/python_layout.hpp"

#include <roost/stack.hpp>

namespace roost::stacks {

/// Of a deeper stack, only the innermost frames are read.
inline constexpr std::size_t frames_max = 100;

/// Reads Python's frames out of a worker's memory. It needs neither the GIL nor any help from the
/// worker, and cannot disturb it. If the worker moves on meanwhile, frames may be missing.
class python_stack {
public:
  struct thread {
    std::uint64_t state = 0; ///< Its address.
    std::uint64_t pthread = 0;
    pid_t id = 0;
  };

  python_stack(const process_memory& memory, const python_layout& layout)
      : memory_{memory}, layout_{layout} {}

  /// The interpreter's threads, other than the one that runs tasks.
  [[nodiscard]] std::vector<thread> other_threads() const;
  /// The frames of the running task, and none of the worker's own.
  [[nodiscard]] std::vector<stack_frame> of_task() const { return of(layout_.task_thread); }
  [[nodiscard]] std::vector<stack_frame> of(std::uint64_t thread_state) const;
  /// The frames of a suspended coroutine, and of those that it awaits.
  [[nodiscard]] std::vector<stack_frame> of_coroutine(std::uint64_t object) const;

private:
  [[nodiscard]] std::string text_at(std::uint64_t object) const;
  [[nodiscard]] std::optional<stack_frame> describe(std::string_view frame) const;

  const process_memory& memory_;
  const python_layout& layout_;
};

} // namespace roost::stacks
