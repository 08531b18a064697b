#include "actors/nanny/core/verdict.hpp"

#include "actors/os/process.hpp"

#include <csignal>

namespace roost::nanny {

bool came_from_outside(const death& end) {
  return end.signal == SIGKILL || end.signal == SIGTERM || end.signal == SIGINT ||
         end.signal == SIGHUP || end.signal == SIGUSR1 || end.signal == SIGUSR2;
}

verdict verdict_on(const death& end) {
  worker_crashed crash;
  crash.signal = end.signal;
  crash.exit_code = end.exit_code;
  crash.stderr_tail = end.stderr_tail;
  if (!came_from_outside(end))
    return {crash, wire::blame::task};
  crash.reason = end.signal == SIGKILL && end.kernel_was_short
                     ? "probably killed by the kernel's OOM killer, while within its budget"
                     : "killed from outside";
  return {crash, wire::blame::outside};
}

verdict with_stack(verdict why, const death& end) {
  const auto add_stack = [&](auto details) {
    details.stack = end.stack;
    if constexpr (std::same_as<decltype(details), memory_budget_exceeded>)
      details.holders = end.holders;
    return verdict{details, why.blame};
  };
  if (const auto* breach = why.cause.get_if<memory_budget_exceeded>())
    return add_stack(*breach);
  if (const auto* breach = why.cause.get_if<gpu_memory_exceeded>())
    return add_stack(*breach);
  if (const auto* overdue = why.cause.get_if<time_limit_exceeded>())
    return add_stack(*overdue);
  const auto* crash = why.cause.get_if<worker_crashed>();
  return crash != nullptr ? add_stack(*crash) : why;
}

error start_failure(const death& end) {
  if (end.not_started)
    return end.not_started;
  return environment_failed{{},
                            "the program ended with " +
                                os::describe({.exit_code = end.exit_code, .signal = end.signal}) +
                                " before it served a task",
                            end.stderr_tail};
}

verdict verdict_on_breach(std::uint64_t budget_bytes, std::uint64_t peak_bytes,
                          std::uint64_t left_bytes) {
  return {memory_budget_exceeded{{}, budget_bytes, peak_bytes},
          left_bytes > budget_bytes / 10 ? wire::blame::leftover : wire::blame::task};
}

} // namespace roost::nanny
