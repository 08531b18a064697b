// The side of a Python actor that runs in its worker.

#include "actors/worker/calls/actor_executor.hpp"
#include "actors/worker/outcome_writer.hpp"
#include "runtime/python/binding/numpy_memory.hpp"
#include "runtime/python/binding/running.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

namespace roost::python {

namespace {

actor_services& own_actor() {
  return own_worker("roost.this_actor").as_actor();
}

/// A callback for `actor_services`, which may drop it on any thread.
std::shared_ptr<void> kept_callback(nb::object callback) {
  return {callback.release().ptr(), [](void* object) {
            const nb::gil_scoped_acquire gil;
            Py_DECREF(static_cast<PyObject*>(object));
          }};
}

struct python_promise {
  python_promise() { static_cast<void>(own_actor().id()); }
  process_bound<std::shared_ptr<kept_promise>> state{std::make_shared<kept_promise>()};
};

void set_result(python_promise& promise, nb::handle result) {
  future_handle answer;
  if (is_future(result)) {
    answer = state_of(result);
  } else {
    const auto session = this_worker()->session();
    auto value = std::make_unique<outgoing_value>(*session, futures_as::futures);
    value->write(value->encoder.root(), result, "the result");
    answer = store(*session, value);
  }
  flush_streams();
  without_gil([&, &state = promise.state.get()] { state->set(answer); });
}

void set_exception(python_promise& promise, nb::handle exception) {
  try {
    throw_for(exception);
  } catch (...) {
    promise.state.get()->set(
        as_error(std::current_exception(), {}, this_worker()->current().budget_bytes));
  }
}

/// Ends a call with what its method has returned. Roost's own methods, whose names have a colon,
/// give a future as it is.
void end_with(client_session& session, std::string_view method, nb::handle result, call_end& end) {
  if (method.empty()) // A timer or a monitor, whose result nobody wants.
    return;
  if (nb::isinstance<python_promise>(result))
    end.promise = nb::cast<python_promise&>(result).state.get();
  else if (is_future(result) && method.find(':') == std::string_view::npos)
    end.delegate = state_of(result);
  else
    finish_with(session, result, end.finish);
  if (end.delegate && &end.delegate->session() != &session)
    throw error{invalid_request{{}, "the method returned a future of another client"}};
}

/// What Python calls, once, when a call that overlaps with others has ended.
struct overlapping_call {
  void end(nb::handle result, nb::handle raised) {
    const auto body = [&](call_end& to) {
      run_with_gil([&] {
        if (!raised.is_none())
          throw_for(raised);
        end_with(*session, method, result, to);
      });
    };
    without_gil([&] { std::exchange(ending, {})(body); });
  }

  client_session* session;
  std::string method;
  std::function<void(const call_body&)> ending;
};

/// Its methods are those of a `roost._worker.incarnation.Incarnation`. Make and destroy it with the
/// GIL.
class object_executor : public actor_executor {
public:
  object_executor(client_session& session, nb::object incarnation)
      : session_{session}, incarnation_{std::move(incarnation)},
        method_{incarnation_.attr("method")},
        has_checkpoints_{nb::cast<bool>(incarnation_.attr("has_checkpoints"))} {}

  void run(const actor_call& call, call_end& end) override {
    run_with_gil([&] {
      const auto [function, args, kwargs] = unpack(call);
      auto result = call_with(function, args, kwargs);
      if (PyCoro_CheckExact(result.ptr()))
        result = run_coroutine(incarnation_.attr("finish"), result);
      end_with(session_, call.method, result, end);
    });
  }
  void overlap(std::uint32_t calls_max) override {
    run_with_gil([&] { incarnation_.attr("overlap")(calls_max); });
  }
  void start(const actor_call& call, std::function<void(const call_body&)> end) override {
    run_with_gil([&] {
      const auto [function, args, kwargs] = unpack(call);
      incarnation_.attr("start")(
          function, args, kwargs,
          overlapping_call{&session_, std::string{call.method}, std::move(end)});
    });
  }
  void interrupt() override { call_hook("interrupt"); }
  void collect_garbage() override { call_hook("collect_garbage"); }
  void drop_spare() override { drop_spare_arrays(); }
  [[nodiscard]] bool has_checkpoints() const override { return has_checkpoints_; }
  void save(const value_sink& finish) override {
    run_with_gil([&] {
      finish_with(session_, incarnation_.attr("save")(), finish, "__roost_save__'s state");
    });
  }
  void restore(value_reader state) override {
    run_with_gil([&] { incarnation_.attr("restore")(read_object(state)); });
  }
  void begin() override { call_hook("begin"); }
  void terminate() override { call_hook("terminate"); }

private:
  void call_hook(const char* name) {
    run_with_gil([&] { incarnation_.attr(name)(); });
  }

  /// The function to call, its arguments and its keywords.
  [[nodiscard]] std::tuple<nb::object, nb::object, nb::object>
  unpack(const actor_call& call) const {
    if (call.arguments) {
      auto function = method_(nb::str{call.method.data(), call.method.size()});
      auto [args, kwargs] = read_arguments(*call.arguments);
      return {std::move(function), std::move(args), std::move(kwargs)};
    }
    const auto& news = call.death;
    return {nb::borrow(static_cast<PyObject*>(call.callback.get())),
            news ? nb::make_tuple(exception_for(news->death), news->restarts,
                                  static_cast<bool>(news->ended))
                 : nb::make_tuple(),
            nb::none()};
  }

  client_session& session_;
  nb::object incarnation_;
  nb::object method_;
  bool has_checkpoints_;
};

} // namespace

void serve_actor(client_session& session, nb::handle kind,
                 const std::function<nb::object()>& construct) {
  static imported incarnation_of{"roost._worker.incarnation", "Incarnation"};
  const auto incarnation = incarnation_of(kind);
  incarnation.attr("adopt")(construct());
  std::exception_ptr failure;
  try {
    object_executor object{session, incarnation};
    without_gil([&] { own_actor().serve(object, this_worker()->current()); });
  } catch (...) {
    failure = std::current_exception();
  }
  incarnation.attr("close")();
  if (failure)
    std::rethrow_exception(failure);
}

ROOST_BINDING(module) {
  auto actor = module.def_submodule("this_actor");
  nb::class_<python_promise>{actor, "Promise"}
      .def(nb::init<>())
      .def("_set_result", &set_result, nb::arg().none())
      .def("_set_exception", &set_exception)
      .def("done", [](python_promise& x) { return x.state.get()->is_set(); });
  nb::class_<overlapping_call>{actor, "OverlappingCall"}.def("end", &overlapping_call::end,
                                                             nb::arg().none(), nb::arg().none());
  actor.def("calls_run_on_this_thread",
            [] { this_worker()->session()->waits().work_runs_on_this_thread(); });
  actor.def("stop", [] { own_actor().stop(); });
  actor.def("checkpoint", [] { own_actor().checkpoint(); });
  actor.def(
      "add_timer",
      [](nb::object callback, double delay, std::optional<double> period) {
        auto kept = kept_callback(std::move(callback));
        return to_string(without_gil([&] {
          return own_actor().add_timer(kept, seconds{delay},
                                       period ? timeout{seconds{*period}} : timeout{});
        }));
      },
      nb::arg(), nb::arg(), nb::arg().none());
  actor.def("add_monitor", [](nb::object callback, nb::handle other) {
    auto kept = kept_callback(std::move(callback));
    return to_string(
        without_gil([&, link = link_in(other)] { return own_actor().add_monitor(kept, link); }));
  });
  actor.def("cancel", [](const std::string& id) {
    without_gil([&] { own_actor().cancel(parse_id(id).value_or(object_id{})); });
  });
}

} // namespace roost::python
