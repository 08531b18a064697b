// The executor of a Python worker.

#include "actors/os/files.hpp"
#include "actors/os/process.hpp"
#include "actors/worker/executor.hpp"
#include "runtime/python/binding/calls.hpp"
#include "runtime/python/binding/gangs.hpp"
#include "runtime/python/binding/interpreter_layout.hpp"
#include "runtime/python/binding/isolation.hpp"
#include "runtime/python/binding/numpy_memory.hpp"
#include "runtime/python/binding/running.hpp"
#include "runtime/python/binding/streams.hpp"

#include <roost/task.hpp>

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <list>
#include <unistd.h>

namespace roost::python {

namespace {

constexpr std::size_t functions_max = 64;

/// Calls a task's function. What is asynchronous runs on an event loop of its own.
nb::object call_task(nb::handle function, value_reader arguments) {
  static imported run{"asyncio", "run"};
  static imported synchronous{"roost._values.generators", "synchronous"};
  const auto [args, kwargs] = read_arguments(arguments);
  const auto value = call_with(function, args, kwargs);
  if (PyAsyncGen_CheckExact(value.ptr()))
    return synchronous(value);
  return PyCoro_CheckExact(value.ptr()) ? run_coroutine(run.get(), value) : value;
}

/// Each is written as soon as it is made, so a generator need not hold them all.
void finish_with_each(client_session& session, nb::handle outputs, const value_sink& finish) {
  if (!PyTuple_Check(outputs.ptr()) && !PyList_Check(outputs.ptr()) && !PyIter_Check(outputs.ptr()))
    throw error{invalid_request{
        {},
        std::string{
            "a task with many outputs must yield them, or return a tuple or a list; it returned "} +
            Py_TYPE(outputs.ptr())->tp_name}};
  const auto items = nb::iter(outputs);
  while (auto* each = PyIter_Next(items.ptr()))
    finish_with(session, nb::steal(each), finish);
  if (PyErr_Occurred() != nullptr)
    nb::raise_python_error();
}

bool is_same_context(nb::handle one, nb::handle other) {
  return is_future(one) && is_future(other) ? one.attr("id").equal(other.attr("id"))
                                            : one.equal(other);
}

/// Records the allocations of a task that has `memory_profile`, for as long as it lives.
class allocation_recorder {
public:
  allocation_recorder() : file_{os::make_unnamed_file(os::temporary_directory())} {
    static imported start{"roost._worker.memory_profile", "start"};
    const auto started = start(file_.get());
    stop_ = started[0];
    this_worker()->profile_memory({file_.get(), nb::cast<std::vector<std::string>>(started[1])});
  }
  allocation_recorder(const allocation_recorder&) = delete;
  allocation_recorder& operator=(const allocation_recorder&) = delete;
  ~allocation_recorder() {
    if (!nb::steal(PyObject_CallNoArgs(stop_.ptr())).is_valid())
      PyErr_WriteUnraisable(stop_.ptr());
  }

private:
  os::descriptor file_;
  nb::object stop_;
};

class python_executor : public executor {
public:
  void run(const std::string& function, value_reader arguments, const value_sink& finish) override {
    const bool is_first = !session_;
    if (is_first)
      session_ = this_worker()->session();
    try {
      run_with_gil([&] {
        if (is_first)
          start_isolation();
        run_task(function, arguments, is_first, finish);
        report_changes();
      });
    } catch (...) {
      note_set_up();
      if (fork_depth() == 0) {
        const nb::gil_scoped_acquire gil;
        report_changes();
      }
      throw;
    }
  }

  void run_beside(value_reader arguments, const value_sink& finish) override {
    static imported call_first{"roost._worker", "call_beside"};
    is_set_up_.wait(false);
    run_with_gil([&] {
      nb::object result;
      call_and_keep([&] { result = call_task(call_first.get(), arguments); });
      finish_with(*session_, result, finish);
    });
  }

  [[nodiscard]] stacks::python_layout python_layout() const override { return layout_; }
  [[nodiscard]] bool notes_changes() const override { return true; }

  void drop_spare() override { drop_spare_arrays(); }

  bool clean_up() override {
    const nb::gil_scoped_acquire gil;
    const bool had_changed = restore_interpreter();
    if (had_changed)
      flush_streams();
    return had_changed;
  }

  void finish() override {
    static imported shut_down{"roost._worker.shutdown", "shut_down"};
    const nb::gil_scoped_acquire gil;
    try {
      shut_down();
    } catch (nb::python_error& raised) {
      raised.discard_as_unraisable("the end of a Roost worker");
    }
  }

private:
  struct known_function {
    std::string name;
    std::string encoded{};
    nb::object function{};     ///< If no task can change it.
    std::uint64_t context = 0; ///< The `contexts_entered_` at which its context was last in force.
  };

  void run_task(const std::string& function, value_reader arguments, bool is_first,
                const value_sink& finish) {
    const auto task = this_worker()->current();
    std::optional<allocation_recorder> recorder;
    if (task.profiles_memory)
      recorder.emplace();
    if (function == actor_function)
      return finish_with(*session_, live(arguments.list()), finish);
    if (!task.interface.empty())
      return finish_with(*session_, run_as_member(function, arguments, is_first), finish);
    const auto result = call_task(find(function), arguments);
    if (task.outputs > 0)
      finish_with_each(*session_, result, finish);
    else
      finish_with(*session_, PyGen_Check(result.ptr()) ? run_generator(*session_, result) : result,
                  finish);
  }

  nb::object run_as_member(const std::string& function, value_reader arguments, bool is_first) {
    const gang_scope gang{is_first};
    return call_task(gang.bind(find(function), arguments), arguments);
  }

  nb::object live(const list_reader& arguments) {
    const auto kind = find(std::string{arguments[0].text()});
    serve_actor(*session_, kind, [&] { return call_task(kind, arguments[1]); });
    return nb::none();
  }

  nb::object find(const std::string& name) {
    const auto found = std::ranges::find(known_, name, &known_function::name);
    if (found != known_.end()) {
      known_.splice(known_.begin(), known_, found);
      return found->function.is_valid() && found->context == contexts_entered_
                 ? found->function
                 : load(*found, false);
    }
    known_function added{name};
    auto function = load(added, true);
    note_set_up();
    known_.push_front(std::move(added));
    if (known_.size() > functions_max)
      known_.pop_back();
    return function;
  }

  /// A side call waits for this, since it needs the client's modules too.
  void note_set_up() {
    if (!is_set_up_.exchange(true))
      is_set_up_.notify_all();
  }

  opened_value open(std::string_view name) {
    static imported from_base64{"binascii", "a2b_base64"};
    if (name.starts_with(spelled_prefix))
      return {.copy = std::string{
                  view_of(from_base64(lenient_text(name.substr(spelled_prefix.size()))))}};
    if (name.starts_with(stored_prefix))
      if (const auto id = parse_id(name.substr(stored_prefix.size())))
        return open_now(*session_, *id);
    throw error{invalid_request{{}, "a Python worker cannot run '" + std::string{name} + "'"}};
  }

  /// Of a function in the store nothing is kept, since it would count against later tasks' budgets.
  nb::object load(known_function& known, bool is_new) {
    auto value = known.encoded.empty() ? open(known.name) : opened_value{.copy = known.encoded};
    if (is_new)
      known.encoded = value.copy;
    nb::object function;
    read_opened(*session_, std::move(value), [&](value_reader from) {
      const auto parts = from.tuple(3);
      if (is_new || known.context != contexts_entered_)
        enter(read_object(parts[0]), is_new);
      known.context = contexts_entered_;
      function = known.function.is_valid() ? known.function : read_object(parts[1]);
      if (parts[2].boolean() && !known.encoded.empty())
        known.function = function;
    });
    return function;
  }

  void enter(nb::object context, bool is_new_function) {
    static imported enter_context{"roost._worker", "enter"};
    if (context_.is_valid() && is_same_context(context, context_)) {
      if (is_new_function) // Its module may be a file that is new too.
        enter_context(context_);
      return;
    }
    context_.reset(); // If entering raises, none is in force.
    ++contexts_entered_;
    call_and_keep([&] { enter_context(context); });
    context_ = std::move(context);
  }

  stacks::python_layout layout_ = interpreter_layout();
  std::shared_ptr<client_session> session_;
  std::atomic<bool> is_set_up_ = false;
  nb::object context_; ///< The one in force.
  std::uint64_t contexts_entered_ = 0;
  std::list<known_function> known_; ///< The one last used comes first.
};

/// Stands in for `os._exit`, so that the task's error can say where it was called.
PyObject* exit_with_stack(PyObject* /*self*/, PyObject* args, PyObject* keywords) {
  static std::array<char, sizeof "status"> name{"status"};
  static std::array<char*, 2> names{name.data(), nullptr};
  int status = 0;
  if (PyArg_ParseTupleAndKeywords(args, keywords, "i:_exit", names.data(), &status) == 0)
    return nullptr;
  stacks::report_exit(false);
  ::_exit(status);
}

} // namespace

ROOST_BINDING(module) {
  static PyMethodDef exit_definition{
      "_exit", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(&exit_with_stack)),
      METH_VARARGS | METH_KEYWORDS, nullptr};
  module.attr("exit_with_stack") =
      nb::steal(PyCFunction_NewEx(&exit_definition, nullptr, nb::str{"posix"}.ptr()));
  module.def("log", [](const nb::bytes& text, const nb::bytes& record) {
    auto& worker = own_worker("logging");
    without_gil([&, shown = view_of(text), sent = view_of(record)] { worker.log(shown, sent); });
  });
  module.def("set_cleanup", [](const nb::bytes& record) {
    auto& worker = own_worker("a cleanup");
    without_gil([&, sent = view_of(record)] { worker.set_cleanup(sent); });
  });
  module.def("serve", [] {
    os::set_process_name("roost-worker");
    python_executor tasks;
    const gil_released between_tasks;
    run_worker(tasks);
  });
  module.def("in_worker", [] { return this_worker() != nullptr && fork_depth() == 0; });
  module.def("should_stop", &should_stop);
  module.def("this_task", [] {
    const auto task = own_worker("roost.this_task").current();
    return nb::make_tuple(to_string(task.id), task.attempt, task.worker, task.cpus,
                          task.budget_bytes);
  });
  module.def("fetch", [](nb::handle future) {
    const auto state = state_of(future);
    nb::object value;
    read_opened(state->session(), open_now(state->session(), state->id()),
                [&](value_reader from) { value = read_object(from); });
    return value;
  });
}

} // namespace roost::python
