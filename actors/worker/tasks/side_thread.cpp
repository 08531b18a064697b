#include "actors/worker/tasks/side_thread.hpp"

#include "actors/worker/task_inputs.hpp"
#include "messages/wire/limits.hpp"

#include <csignal>
#include <thread>

namespace roost {

void side_thread::start(wire::invocation call, std::uint64_t budget_bytes) {
  const auto id = call.id;
  try {
    std::thread{[this, call = std::move(call), budget_bytes]() mutable {
      // The broker's thread blocks all signals, and a process that the call starts would too.
      sigset_t none;
      sigemptyset(&none);
      ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
      run(call, budget_bytes);
    }}.detach();
  } catch (const std::system_error&) {
    uplink_.send(wire::answer{.id = id, .unstarted = true});
  }
}

void side_thread::run(wire::invocation& call, std::uint64_t budget_bytes) {
  const std::lock_guard held{turn};
  auto written =
      writer_.run(call.id, budget_bytes, wire::inline_bytes_max, [&](const value_sink& finish) {
        task_inputs inputs{session_, call.inputs};
        value_decoder arguments{std::as_bytes(std::span{call.arguments}), &inputs, "arguments"};
        executor_.run_beside(arguments.root(), finish);
      });
  if (written.reservation != 0)
    uplink_.commit(wire::keep{written.reservation, call.id});
  uplink_.send(wire::answer{.id = call.id, .outcome = std::move(written.outcome)});
}

} // namespace roost
