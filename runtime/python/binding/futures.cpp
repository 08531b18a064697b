// The base class of roost.Future, and gathering several.

#include "actors/worker/executor.hpp"
#include "runtime/python/binding/values.hpp"
#include "runtime/tasks/waiting.hpp"

#include <nanobind/stl/string.h>

namespace roost::python {

namespace {

using std::chrono::steady_clock;

struct python_future {
  python_future(future_handle held, nb::handle name)
      : id{held->id()}, client{held->session().id()}, label{nb::borrow(name)},
        state{std::move(held)} {}

  object_id id;
  peer_id client;
  nb::object label;
  process_bound<future_handle> state; ///< Empty once it has been released.
  bool withdrawn = false;             ///< Cancelled or released.
};

PyTypeObject* future_base = nullptr;

python_future& future_in(nb::handle object) {
  if (!is_future(object) || !nb::inst_ready(object))
    throw nb::type_error("a roost.Future is needed here");
  return *nb::inst_ptr<python_future>(object);
}

error withdrawal(python_future& future) {
  return cancelled{{.task = future.id},
                   future.state.get() ? "its caller asked for that" : "its future was released"};
}

/// Whatever may have the reason on the scheduler's side must not hold the GIL to ask for it.
[[noreturn]] void time_out(const future_handle& state, nb::handle label, nb::handle limit) {
  const auto waited = seconds_from(limit);
  const auto late = interruptibly([state, waited] { return timed_out(*state, waited); });
  throw late.with_context({.task = state->id(), .function = nb::cast<std::string>(label)});
}

/// Its error, or an empty one, once it is done.
error await_outcome(python_future& future, nb::handle limit, deadline until) {
  if (const auto state = future.state.get(); !future.withdrawn) {
    if (!wait_for(*state, until))
      time_out(state, future.label, limit);
    if (!future.withdrawn)
      return state->outcome().error;
  }
  return withdrawal(future);
}

nb::object await_result(python_future& future, nb::handle limit) {
  const auto until = deadline_from(limit);
  if (const auto failure = await_outcome(future, limit, until))
    throw error{failure};
  const auto state = future.state.get();
  try {
    return value_of(state, until);
  } catch (const error& failure) {
    if (failure.is<wait_timed_out>() && until)
      time_out(state, future.label, limit);
    throw;
  }
}

const char* status_of(python_future& future) {
  if (future.withdrawn)
    return "cancelled";
  const auto& state = future.state.get();
  if (!state->done())
    return "pending";
  const auto& failure = state->outcome().error;
  if (!failure)
    return "finished";
  const auto root = failure.is<dependency_failed>() ? failure.root_cause() : failure;
  return root.is<cancelled>() ? "cancelled" : "error";
}

void cancel_future(python_future& future) {
  if (const auto state = future.state.get()) {
    // A call that has left for its actor runs whatever its caller says.
    any_future{state}.cancel();
    future.withdrawn = future.withdrawn || !state->callee() || state->done();
  }
}

/// A failure further on need not wait for a long task ahead of it.
void await_or_raise_later_error(future_state& first, std::span<PyObject* const> later) {
  constexpr auto look_ahead_interval = std::chrono::milliseconds{200};
  if (this_worker() != nullptr || wait_for(first, steady_clock::now() + look_ahead_interval))
    return;
  // From here on the scheduler is to see one wait, without a time limit.
  std::optional<known_wait> wait;
  auto& session = first.session();
  const auto list = std::make_shared<completion_list>();
  without_gil([&] {
    session.watch(first, list);
    wait.emplace(session.waits(), wait_terms{},
                 [&](std::size_t) { return std::vector{session.awaited(first)}; });
  });
  while (!wait_in_slices(steady_clock::now() + look_ahead_interval,
                         [&](deadline end) { return list->await_news(*end); })) {
    for (auto* each : later)
      if (const auto state = state_of(each); state->done() && state->outcome().error)
        throw error{state->outcome().error};
    without_gil([&] { wait->review(); });
  }
}

nb::list gather_all(const nb::tuple& futures) {
  const std::span<PyObject* const> all{PySequence_Fast_ITEMS(futures.ptr()), futures.size()};
  nb::list values;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (const auto state = state_of(all[i]); !state->done())
      await_or_raise_later_error(*state, all.subspan(i + 1));
    values.append(await_result(future_in(all[i]), nb::none()));
  }
  return values;
}

} // namespace

nb::object make_future(future_handle state, nb::handle label) {
  static imported future_class{"roost.future", "Future"};
  auto made = nb::inst_alloc(future_class.get());
  new (nb::inst_ptr<python_future>(made)) python_future{std::move(state), label};
  nb::inst_mark_ready(made);
  return made;
}

bool is_future(nb::handle object) {
  return PyObject_TypeCheck(object.ptr(), future_base) != 0;
}

bool is_withdrawn(nb::handle future) {
  return future_in(future).withdrawn;
}

future_handle state_of(nb::handle future) {
  auto& found = future_in(future);
  if (found.withdrawn)
    throw withdrawal(found);
  return found.state.get();
}

ROOST_BINDING(module) {
  const auto timeout_argument = nb::arg("timeout").none() = nb::none();
  nb::class_<python_future> futures{module, "Future", nb::is_generic()};
  future_base = reinterpret_cast<PyTypeObject*>(futures.ptr());
  futures.def_prop_ro("id", [](python_future& x) { return to_string(x.id); })
      .def_prop_ro("status", &status_of)
      .def_ro("_label", &python_future::label)
      .def_ro("_client_id", &python_future::client)
      .def("__hash__", [](python_future& x) { return std::hash<object_id>{}(x.id); })
      .def(
          "__eq__", [](python_future& x, python_future& y) { return x.id == y.id; },
          nb::is_operator())
      .def("done", [](python_future& x) { return x.withdrawn || x.state.get()->done(); })
      .def("result", &await_result, timeout_argument)
      .def(
          "exception",
          [](python_future& x, nb::handle limit) {
            const auto failure = await_outcome(x, limit, deadline_from(limit));
            return failure ? exception_for(failure) : nb::none();
          },
          timeout_argument)
      .def(
          "_wait",
          [](python_future& x, nb::handle limit) {
            const auto state = x.state.get();
            return x.withdrawn || wait_for(*state, deadline_from(limit));
          },
          timeout_argument)
      .def("_timed_out",
           [](nb::handle x, nb::handle limit) { time_out(state_of(x), future_in(x).label, limit); })
      .def("_usage",
           [](nb::handle x) {
             const auto state = state_of(x);
             wait_for(*state, {});
             const auto& used = state->usage();
             return nb::make_tuple(used.attempts, static_cast<double>(used.duration_ns) / 1e9,
                                   used.peak_bytes);
           })
      .def("_bytes",
           [](nb::handle x) {
             const auto state = state_of(x);
             return state->done() ? state->outcome().stored_bytes + state->outcome().value.size()
                                  : 0;
           })
      .def("_is_stored",
           [](nb::handle x) {
             const auto state = state_of(x);
             return state->done() && state->outcome().stored_bytes > 0;
           })
      .def("_cancel", &cancel_future)
      .def("release", [](python_future& x) {
        x.withdrawn = true;
        x.state.get().reset();
      });

  module.def("gather", &gather_all);
  module.def("cancel_by_id", [](connection& link, const nb::list& ids) {
    for (const auto each : ids)
      if (const auto id = parse_id(nb::cast<std::string>(each)))
        link.session()->send(wire::cancel{{*id}});
  });
}

} // namespace roost::python
