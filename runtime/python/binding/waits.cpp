// Waits that let other threads run, and that Ctrl-C ends.

#include "actors/base/blocked_signals.hpp"
#include "actors/os/threads.hpp"
#include "actors/worker/executor.hpp"
#include "runtime/python/binding/binding.hpp"
#include "runtime/python/binding/unwind_trap.hpp"
#include "runtime/tasks/waiting.hpp"

#include <cmath>
#include <future>
#include <thread>
#include <unistd.h>

namespace roost::python {

namespace {

/// Python runs signal handlers on its main thread. A worker gets no Ctrl-C.
bool hears_signals() {
  return this_worker() == nullptr && os::thread_id() == ::getpid();
}

/// Apart from its caller, a destructor, in which unwinding would end the process.
[[gnu::noinline]] void retake_gil(PyThreadState* state) {
  unwind_trap trap;
  PyEval_RestoreThread(state);
  trap.armed = false;
}

} // namespace

gil_released::~gil_released() {
  retake_gil(state_);
}

seconds seconds_from(nb::handle timeout) {
  static imported checked{"roost._options", "timeout"};
  const bool is_plain = PyFloat_CheckExact(timeout.ptr()) || PyLong_CheckExact(timeout.ptr());
  const auto count = nb::cast<double>(is_plain ? nb::borrow(timeout) : checked(timeout));
  if (std::isnan(count))
    throw error{invalid_request{{}, "a timeout cannot be NaN"}};
  return seconds{std::max(count, 0.0)};
}

deadline deadline_from(nb::handle seconds_or_none) {
  if (seconds_or_none.is_none())
    return std::nullopt;
  return deadline_after(seconds_from(seconds_or_none));
}

void with_signals(const std::function<void()>& work) {
  if (!hears_signals())
    return without_gil(work);
  const wait_interrupter interrupter{[] {
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0)
      nb::raise_python_error();
  }};
  without_gil(work);
}

bool wait_in_slices(deadline until, const std::function<bool(deadline)>& wait) {
  if (!hears_signals())
    return without_gil([&] { return wait(until); });
  bool is_over = false;
  with_signals([&] { is_over = wait_interrupter::run(until, wait); });
  return is_over;
}

bool wait_for(future_state& future, deadline until) {
  if (!future.done())
    with_signals([&] { future.session().wait(future, until); });
  return future.done();
}

void run_interruptibly(std::function<void()> work) {
  if (!hears_signals())
    return without_gil(work);
  std::packaged_task<void()> task{work};
  auto ended = task.get_future();
  try {
    const blocked_signals for_the_new_thread;
    std::thread{std::move(task)}.detach();
  } catch (const std::system_error&) { // No thread is to be had, so Ctrl-C has to wait.
    return without_gil(work);
  }
  wait_in_slices({},
                 [&](deadline end) { return ended.wait_until(*end) == std::future_status::ready; });
  ended.get();
}

} // namespace roost::python
