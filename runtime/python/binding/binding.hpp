#pragma once

// What every file of the extension `roost._core` builds on. Unless a comment says otherwise, call
// these with the GIL. A roost::error that reaches Python is raised as its class in roost.errors.

#include "actors/client/client_session.hpp"

#include <roost/client.hpp>

#include <nanobind/nanobind.h>

#include <functional>
#include <optional>

namespace roost::python {

namespace nb = nanobind;

/// Adds to the module when it is imported: `ROOST_BINDING(module) { module.def(...); }`.
#define ROOST_BINDING(module) ROOST_BINDING_AS(ROOST_JOIN(bind_, __COUNTER__), module)
#define ROOST_BINDING_AS(name, module)                                                             \
  static void name(::nanobind::module_&);                                                          \
  [[maybe_unused]] static const bool ROOST_JOIN(name, _is_added) =                                 \
      ::roost::python::add_binding(&(name));                                                       \
  static void name(::nanobind::module_&(module))

bool add_binding(void (*bind)(nb::module_&)) noexcept;

/// An attribute of a Python module, imported at its first use.
class imported {
public:
  constexpr imported(const char* module, const char* name) : module_{module}, name_{name} {}
  nb::handle get();
  template <class... Args>
  nb::object operator()(Args&&... args) {
    return get()(std::forward<Args>(args)...);
  }

private:
  const char* module_;
  const char* name_;
  PyObject* found_ = nullptr;
};

/// Bytes that need not be UTF-8.
nb::str lenient_text(std::string_view text);
/// With the same keys as a frame in an error's `stack`.
nb::dict dict_of(const stack_frame& frame);
/// The exception that Python raises for it. Unless it `unpickles`, a task's own is a `TaskFailed`.
nb::object exception_for(const error& failure, bool unpickles = true);

// Waiting

/// Lets other Python threads run for as long as it lives.
class gil_released {
public:
  gil_released() : state_{PyEval_SaveThread()} {}
  gil_released(const gil_released&) = delete;
  gil_released& operator=(const gil_released&) = delete;
  ~gil_released();

private:
  PyThreadState* state_;
};

template <class Work>
auto without_gil(Work&& work) {
  const gil_released released;
  return std::forward<Work>(work)();
}

/// From a number of seconds, a timedelta or a text such as "100ms".
seconds seconds_from(nb::handle timeout);
/// From such a timeout, or None.
deadline deadline_from(nb::handle seconds_or_none);

/// Runs `work` without the GIL. Ctrl-C ends a wait that it makes on a session.
void with_signals(const std::function<void()>& work);

/// Calls `wait` without the GIL until it gives true or the deadline has passed, in slices between
/// which Ctrl-C raises. `wait` must return by the deadline that it is given.
bool wait_in_slices(deadline until, const std::function<bool(deadline)>& wait);
bool wait_for(future_state& future, deadline until);

/// For a blocking call that takes no deadline. It runs without the GIL, and Ctrl-C leaves it behind
/// on a thread of its own: so it must own all that it uses, and hold no Python object.
void run_interruptibly(std::function<void()> work);

template <class Work>
auto interruptibly(Work work) {
  const auto answer = std::make_shared<std::optional<decltype(work())>>();
  run_interruptibly([answer, work = std::move(work)]() mutable { answer->emplace(work()); });
  return std::move(**answer);
}

// What belongs to a client

/// How many forks lie between the process that imported the module and this one.
unsigned fork_depth();
/// Makes this process count as the one that imported the module. For a worker forked from a
/// template.
void forget_forks();
[[noreturn]] void refuse_inherited();

/// Something that only the process that made it may use or destroy. In a forked child the threads
/// behind it are gone, and its locks may be held for ever.
template <class T>
class process_bound {
public:
  process_bound() : value_{} {}
  explicit process_bound(T value) : value_{std::move(value)} {}
  process_bound(const process_bound&) = delete;
  process_bound& operator=(const process_bound&) = delete;
  ~process_bound() {
    if (!inherited())
      value_.~T();
  }

  [[nodiscard]] bool inherited() const { return depth_ != fork_depth(); }
  /// Throws `invalid_request` in a forked child.
  T& get() {
    if (inherited())
      refuse_inherited();
    return value_;
  }

private:
  union {
    T value_; // NOLINT(readability-identifier-naming): it is private.
  };
  unsigned depth_ = fork_depth();
};

/// `Client._connection`. A bound function takes it as `connection&`.
class connection {
public:
  explicit connection(const roost::client& opened);
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;
  ~connection();

  [[nodiscard]] const roost::client& client() { return parts_.get().client; }
  [[nodiscard]] const std::shared_ptr<client_session>& session() { return parts_.get().session; }
  /// Ctrl-C ends the wait, and closing goes on in the background.
  void close();

private:
  struct parts {
    roost::client client;
    std::shared_ptr<client_session> session;
  };
  process_bound<parts> parts_;
  bool is_closed_ = false;
};

/// A `roost.Future`, whose key starts with the label.
nb::object make_future(future_handle state, nb::handle label);
bool is_future(nb::handle object);
/// Whether it has been cancelled or released.
bool is_withdrawn(nb::handle future);
/// Throws `cancelled` if it has been.
future_handle state_of(nb::handle future);

} // namespace roost::python
