// The dashboard's link, and the report of memory.

#include "runtime/python/binding/binding.hpp"

#include <roost/fl/dashboard.hpp>
#include <roost/observe.hpp>

#include <nanobind/stl/string.h>

namespace roost::python {

namespace {

nb::object unless_zero(std::uint64_t bytes) {
  return bytes > 0 ? nb::cast(bytes) : nb::none();
}

nb::list report_of(connection& link) {
  nb::list rows;
  for (const auto& x :
       interruptibly([cluster = link.client()] { return memory_report(cluster); })) {
    nb::dict row;
    row["function"] = lenient_text(x.function);
    row["runs"] = x.runs;
    row["memory_kills"] = x.kills;
    row["peak_bytes"] = x.peak_bytes;
    row["budget_bytes"] = x.budget_bytes;
    row["enough_bytes"] = unless_zero(x.enough_bytes);
    row["too_little_bytes"] = unless_zero(x.too_little_bytes);
    rows.append(row);
  }
  return rows;
}

} // namespace

ROOST_BINDING(module) {
  nb::class_<fl::dashboard>{module, "LinkDashboard"}
      .def(nb::init<const std::string&, const std::string&>())
      .def_prop_ro("link", &fl::dashboard::link);
  module.def("memory_report", &report_of);
  module.def("dashboard_link", [](connection& link, const std::string& address) {
    return interruptibly(
        [cluster = link.client(), address] { return dashboard_link(cluster, address); });
  });
}

} // namespace roost::python
