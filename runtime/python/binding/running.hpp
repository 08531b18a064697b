#pragma once

// Running users' Python in a worker, for tasks and actors alike.

#include "actors/worker/executor.hpp"
#include "runtime/python/binding/values.hpp"

namespace roost::python {

/// Throws `invalid_request`, naming the caller, in any other process.
task_services& own_worker(const char* caller);
std::string_view view_of(nb::handle bytes);
/// What the task printed must be in the pipe before its outcome is committed.
void flush_streams();
/// Throws the error that stands for a Python exception.
[[noreturn]] void throw_for(nb::handle exception);

/// Runs a piece of a task with the GIL, and turns what Python raises into Roost's errors.
template <class Work>
void run_with_gil(const Work& work) {
  const nb::gil_scoped_acquire gil;
  struct flushing {
    ~flushing() { flush_streams(); }
  } const at_the_end;
  try {
    work();
  } catch (const nb::python_error& raised) {
    throw_for(raised.value());
  }
}

/// A call's tuple of arguments, and its dict of keywords or None.
std::pair<nb::object, nb::object> read_arguments(value_reader arguments);
nb::object call_with(nb::handle function, nb::handle args, nb::handle kwargs);
/// Has `run` finish the coroutine on this thread, where the nanny can find its stack.
nb::object run_coroutine(nb::handle run, nb::handle coroutine);
void finish_with(client_session& session, nb::handle result, const value_sink& finish,
                 const char* what = "the result");

/// Constructs an actor of that class, and runs it until it is stopped.
void serve_actor(client_session& session, nb::handle kind,
                 const std::function<nb::object()>& construct);

} // namespace roost::python
