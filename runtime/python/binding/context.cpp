// What a worker takes from its client: the check that none of it has changed, and how a worker
// reads it or gives up.

#include "actors/os/file_facts.hpp"
#include "actors/worker/executor.hpp"
#include "runtime/python/binding/values.hpp"

#include <nanobind/stl/string.h>

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <vector>

namespace roost::python {

namespace {

/// Notices that the process is in another folder, or that its folder has been renamed.
///
/// Asking the kernel would add a tenth to the cost of a submission. So in a burst of them it is
/// asked only now and then, except after Python's audit event for `os.chdir`.
class folder_watch {
public:
  folder_watch() {
    [[maybe_unused]] static const bool is_hooked = [] {
      if (PySys_AddAuditHook(&on_audit_event, nullptr) != 0)
        nb::raise_python_error();
      return true;
    }();
  }

  [[nodiscard]] bool is_unchanged() {
    const auto now = clock::now();
    if (now - confirmed_at_ < trusted_for && now - last_chdir > chdir_takes_at_most)
      return true;
    if (stamp_ != read_stamp())
      return false;
    confirmed_at_ = now;
    return true;
  }

private:
  using clock = std::chrono::steady_clock;
  using stamp = std::array<std::uint64_t, 5>;

  static constexpr std::chrono::microseconds trusted_for{100};
  /// The event comes before the change, and other threads run in between.
  static constexpr std::chrono::milliseconds chdir_takes_at_most{100};

  static int on_audit_event(const char* event, PyObject* /*arguments*/, void* /*data*/) {
    if (event[0] == 'o' && std::strcmp(event, "os.chdir") == 0)
      last_chdir = clock::now();
    return 0;
  }

  static stamp read_stamp() {
    using facts = struct statx;
    const auto x = os::file_facts(AT_FDCWD, "", AT_EMPTY_PATH).value_or(facts{});
    return {x.stx_dev_major, x.stx_dev_minor, x.stx_ino,
            static_cast<std::uint64_t>(x.stx_ctime.tv_sec), x.stx_ctime.tv_nsec};
  }

  static inline clock::time_point last_chdir{}; // Guarded by the GIL.
  stamp stamp_ = read_stamp();
  clock::time_point confirmed_at_{};
};

/// A number that differs after each write to a dict, or 0 for a list and where Python keeps none.
std::uint64_t write_mark([[maybe_unused]] PyObject* container) {
#if PY_VERSION_HEX < 0x030E0000
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  if (PyDict_Check(container))
    return reinterpret_cast<PyDictObject*>(container)->ma_version_tag;
#pragma GCC diagnostic pop
#endif
  return 0;
}

/// Calls `holds` with each item of a list, or each key and value of a dict, until it gives false.
template <class Test>
bool all_contents(PyObject* container, const Test& holds) {
  if (PyList_Check(container))
    return std::all_of(PySequence_Fast_ITEMS(container),
                       PySequence_Fast_ITEMS(container) + PyList_GET_SIZE(container), holds);
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t at = 0; PyDict_Next(container, &at, &key, &value) != 0;)
    if (!holds(key) || !holds(value))
      return false;
  return true;
}

/// The current folder, the number of modules, and what some lists and dicts hold. It is compared at
/// every submission, so it compares addresses and never values. For any thread but its own, it is
/// never current.
class context_snapshot {
public:
  void add_container(nb::handle container) {
    if (!PyList_Check(container.ptr()) && !PyDict_Check(container.ptr()))
      return;
    auto& added = containers_.emplace_back(contents{.container = nb::borrow(container)});
    all_contents(container.ptr(), [&](PyObject* each) {
      added.held.push_back(nb::borrow(each));
      return true;
    });
  }

  void add_entry(const nb::dict& table, const nb::str& key) {
    entries_.push_back({table, key, nb::borrow(PyDict_GetItem(table.ptr(), key.ptr()))});
  }

  [[nodiscard]] bool is_current() {
    const auto is_bound = [](entry& x) {
      return still(x.table, x.mark,
                   [&] { return PyDict_GetItem(x.table.ptr(), x.key.ptr()) == x.value.ptr(); });
    };
    const auto is_unchanged = [](contents& x) {
      auto next = x.held.begin();
      const auto is_next = [&](PyObject* each) {
        return next != x.held.end() && (next++)->ptr() == each;
      };
      return still(x.container, x.mark, [&] {
        return all_contents(x.container.ptr(), is_next) && next == x.held.end();
      });
    };
    return thread_ == PyThreadState_GetID(PyThreadState_Get()) &&
           module_count_ == PyDict_Size(PyImport_GetModuleDict()) &&
           std::ranges::all_of(entries_, is_bound) &&
           std::ranges::all_of(containers_, is_unchanged) && folder_.is_unchanged();
  }

  /// Also whether each probe holds: `(getter, value)`, or `(function, code, defaults, kwdefaults)`.
  [[nodiscard]] bool is_current_with(const nb::list& probes) {
    const auto holds = [](PyObject* probe) {
      const auto is_item = [&](Py_ssize_t index, PyObject* now) {
        return PyTuple_GET_ITEM(probe, index) == (now != nullptr ? now : Py_None);
      };
      auto* first = PyTuple_GET_ITEM(probe, 0);
      if (PyTuple_GET_SIZE(probe) == 2)
        return is_item(1, nb::handle{first}().ptr());
      return is_item(1, PyFunction_GET_CODE(first)) && is_item(2, PyFunction_GET_DEFAULTS(first)) &&
             is_item(3, PyFunction_GET_KW_DEFAULTS(first));
    };
    return is_current() && all_contents(probes.ptr(), holds);
  }

private:
  struct entry {
    nb::object table;
    nb::object key;
    nb::object value; ///< Null if the table lacks the key.
    std::uint64_t mark = 0;
  };
  struct contents {
    nb::object container;
    std::vector<nb::object> held{};
    std::uint64_t mark = 0;
  };

  /// Gives `holds()`, without calling it if nothing has been written since it last gave true.
  template <class Test>
  static bool still(nb::handle container, std::uint64_t& mark, const Test& holds) {
    const auto latest = write_mark(container.ptr());
    if ((latest == 0 || latest != mark) && !holds())
      return false;
    mark = latest;
    return true;
  }

  std::uint64_t thread_ = PyThreadState_GetID(PyThreadState_Get());
  folder_watch folder_;
  Py_ssize_t module_count_ = PyDict_Size(PyImport_GetModuleDict());
  std::vector<entry> entries_;
  std::vector<contents> containers_;
};

} // namespace

ROOST_BINDING(module) {
  nb::class_<context_snapshot>{module, "Snapshot"}
      .def(nb::init<>())
      .def("add_container", &context_snapshot::add_container, nb::arg().none())
      .def("add_entry", &context_snapshot::add_entry)
      .def("is_current", &context_snapshot::is_current)
      .def("is_current_with", &context_snapshot::is_current_with);
  module.def("fetch_by_id", [](const std::string& id) {
    const auto session = this_worker()->session();
    nb::object value;
    read_opened(*session, open_now(*session, parse_id(id).value_or(object_id{})),
                [&](value_reader from) { value = read_object(from); });
    return value;
  });
  module.def("give_up_worker", [](const std::string& reason) {
    this_worker()->retire();
    return exception_for(environment_failed{{}, reason});
  });
}

} // namespace roost::python
