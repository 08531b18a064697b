#include "runtime/python/binding/running.hpp"

#include "actors/os/memory/memory_probe.hpp"
#include "messages/wire/limits.hpp"

#include <array>

namespace roost::python {

namespace {

/// `frames` is a list of the function, the file, the line and its text. `of_gpu` is what a library
/// says, or None if the memory is the host's.
error refused_allocation(nb::handle of_gpu, nb::handle frames) {
  std::vector<stack_frame> stack;
  for (const auto each : frames)
    stack.push_back({std::string{view_of(each[0])}, std::string{view_of(each[1])},
                     nb::cast<std::uint32_t>(each[2]), std::string{view_of(each[3])}});
  if (!of_gpu.is_none())
    return gpu_memory_exceeded{{}, 0, 0, std::string{view_of(of_gpu)}, std::move(stack)};
  return memory_budget_exceeded{
      {}, this_worker()->current().budget_bytes, os::own_memory_bytes(), true, std::move(stack)};
}

} // namespace

task_services& own_worker(const char* caller) {
  if (this_worker() == nullptr || fork_depth() > 0)
    throw error{invalid_request{{}, std::string{caller} + " was called outside a task"}};
  return *this_worker();
}

std::string_view view_of(nb::handle bytes) {
  const auto held = nb::borrow<nb::bytes>(bytes);
  return {held.c_str(), held.size()};
}

void flush_streams() {
  static PyObject* const flush = PyUnicode_InternFromString("flush");
  static PyObject* const system = PyModule_GetDict(PyImport_AddModule("sys"));
  static const std::array names{PyUnicode_InternFromString("stdout"),
                                PyUnicode_InternFromString("stderr")};
  for (auto* name : names)
    if (auto* stream = PyDict_GetItem(system, name);
        stream != nullptr && !nb::steal(PyObject_CallMethodNoArgs(stream, flush)).is_valid()) {
      PyErr_Clear(); // A task may have closed it.
      this_worker()->note_change();
    }
}

void throw_for(nb::handle exception) {
  static imported describe{"roost._values.exceptions", "describe"};
  nb::object told;
  try {
    told = describe(exception);
  } catch (const nb::python_error&) {
    if (PyErr_GivenExceptionMatches(exception.ptr(), PyExc_MemoryError) != 0)
      throw std::bad_alloc{};
    throw error{task_failed{{}, Py_TYPE(exception.ptr())->tp_name, "it cannot be described"}};
  }
  if (PyList_Check(told.ptr()))
    throw refused_allocation(told[0], told[1]);
  if (PyBytes_Check(told.ptr()))
    throw decode_error(view_of(told));
  throw error{task_failed{{},
                          std::string{view_of(told[0])},
                          std::string{view_of(told[1])},
                          std::string{view_of(told[2])},
                          {},
                          {std::string{view_of(told[3])}}}};
}

std::pair<nb::object, nb::object> read_arguments(value_reader arguments) {
  const auto parts = arguments.tuple(2);
  auto args = read_object(parts[0]);
  auto kwargs = read_object(parts[1]);
  if (!PyTuple_Check(args.ptr()) || !(kwargs.is_none() || PyDict_Check(kwargs.ptr())))
    arguments.mismatch("the arguments of a Python call");
  return {std::move(args), std::move(kwargs)};
}

nb::object call_with(nb::handle function, nb::handle args, nb::handle kwargs) {
  auto* value =
      PyObject_Call(function.ptr(), args.ptr(), kwargs.is_none() ? nullptr : kwargs.ptr());
  if (value == nullptr)
    nb::raise_python_error();
  return nb::steal(value);
}

nb::object run_coroutine(nb::handle run, nb::handle coroutine) {
  struct hiding {
    ~hiding() { this_worker()->set_coroutine(nullptr); }
  } const at_the_end;
  this_worker()->set_coroutine(coroutine.ptr());
  return run(coroutine);
}

void finish_with(client_session& session, nb::handle result, const value_sink& finish,
                 const char* what) {
  outgoing_value value{session, futures_as::futures};
  value.write(value.encoder.root(), result, what);
  if (value.encoder.size() <= wire::inline_bytes_max)
    finish(value.encoder);
  else
    without_gil([&] { finish(value.encoder); });
}

} // namespace roost::python
