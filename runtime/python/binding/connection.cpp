// Making a client, and its questions and orders to the cluster.

#include "actors/formats/status_fields.hpp"
#include "actors/os/memory/host_limits.hpp"
#include "actors/store/program_bundle.hpp"
#include "runtime/config/cluster_file.hpp"
#include "runtime/hosting/allocation_cluster.hpp"
#include "runtime/hosting/hosting.hpp"
#include "runtime/hosting/local_cluster.hpp"
#include "runtime/python/binding/values.hpp"
#include "runtime/tasks/client_parts.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

namespace roost::python {

namespace {

/// On a thread of the client's.
void print_in_python(const wire::output& piece) {
  static imported write{"roost._client.output", "write"};
  static imported handle_record{"roost._client.output", "handle_record"};
  if (Py_IsInitialized() == 0)
    return;
  const nb::gil_scoped_acquire gil;
  try {
    if (piece.is_cleanup)
      nb::module_::import_("pickle").attr("loads")(
          nb::bytes{piece.record.data(), piece.record.size()})();
    else if (!piece.record.empty())
      handle_record(nb::bytes{piece.record.data(), piece.record.size()});
    else
      write(piece.is_stderr, piece.worker, nb::bytes{piece.bytes.data(), piece.bytes.size()});
  } catch (nb::python_error& failure) {
    failure.discard_as_unraisable("printing a task's output");
  }
}

/// The `preload` of the client that this thread is making: True, False or the names of modules.
using preload_option = std::variant<bool, std::vector<std::string>>;
thread_local preload_option chosen_preload;

wire::interpreter with_chosen_preload(wire::interpreter python) {
  if (const auto* names = std::get_if<std::vector<std::string>>(&chosen_preload)) {
    python.preloading = wire::preloading::named;
    python.preload = *names;
  } else if (!std::get<bool>(chosen_preload)) {
    python.preloading = wire::preloading::off;
  }
  return python;
}

void set_up(const std::string& roost_command, const std::string& version,
            const std::string& executable, const std::string& package_root) {
  init_as_guest({.roost_command = roost_command,
                 .environment =
                     [=](peer_id client) {
                       return wire::environment{
                           .python = with_chosen_preload({version, executable, package_root}),
                           .client = client};
                     },
                 .print = &print_in_python});
}

/// Converts a status, or any of its fields, to what Python shows of it.
struct status_converter {
  nb::object operator()(const std::string& text) const { return lenient_text(text); }
  nb::object operator()(bool value) const { return nb::cast(value); }
  nb::object operator()(std::uint32_t value) const { return nb::cast(value); }
  nb::object operator()(std::uint64_t value) const { return nb::cast(value); }
  nb::object operator()(object_id id) const { return nb::cast(to_string(id)); }
  nb::object operator()(const error& failure) const { return exception_for(failure); }
  nb::object operator()(const std::map<std::string, double>& x) const { return nb::cast(x); }

  template <class Item>
  nb::object operator()(const std::vector<Item>& items) const {
    nb::list out;
    for (const auto& each : items)
      out.append((*this)(each));
    return out;
  }

  template <class Record>
  nb::object operator()(const Record& record) const {
    nb::dict out;
    const auto add = [&](const char* name, const auto& value) { out[name] = (*this)(value); };
    formats::each_field(record, add);
    if constexpr (std::same_as<Record, cluster_status>)
      formats::each_task_count(record, add);
    return out;
  }
};

nb::object cluster_status_of(connection& link) {
  return status_converter{}(interruptibly([client = link.client()] { return client.status(); }));
}

nb::object explain_task(connection& link, task_id id) {
  const auto status = interruptibly([client = link.client(), id] { return client.explain(id); });
  auto out = status_converter{}(status);
  const bool runs = status.pid != 0;
  out["pid"] = runs ? nb::cast(status.pid) : nb::none();
  out["cpu_share"] = runs ? nb::cast(status.cpu_share) : nb::none();
  out["frame"] = status.frame ? nb::object{dict_of(*status.frame)} : nb::none();
  return out;
}

nb::object put_object(connection& link, nb::handle object, nb::handle label, bool kept) {
  auto value = std::make_unique<outgoing_value>(*link.session(), futures_as::futures);
  value->write(value->encoder.root(), object, "the scattered value");
  return make_future(store(*link.session(), value, kept ? put_by::roost : put_by::user), label);
}

template <class Order>
void give_order(connection& link, Order order, deadline until) {
  const auto answer = interruptibly([session = link.session(), order, until] {
    return session->template ask<wire::confirmed>(order, until);
  });
  if (answer.error)
    throw error{answer.error};
}

std::vector<object_id> ids_of(const nb::list& futures) {
  std::vector<object_id> ids;
  for (const auto each : futures)
    ids.push_back(state_of(each)->id());
  return ids;
}

void share_cluster(connection& link, const std::string& path, const std::string& own_file) {
  run_interruptibly([=, site = link.session()->id()] {
    if (own_file.empty())
      local_cluster::open_to_others(site, path);
    else if (own_file != path)
      static_cast<void>(write_cluster_file(path, read_cluster_file(own_file)));
  });
}

} // namespace

connection::connection(const roost::client& opened)
    : parts_{{opened, parts_of(opened).session.shared_from_this()}} {}

// Neither holds the GIL, which the client's own threads may need to print.
connection::~connection() {
  if (!parts_.inherited() && !is_closed_)
    without_gil([&] { client().close(); });
}

void connection::close() {
  if (parts_.inherited())
    return;
  is_closed_ = true;
  run_interruptibly([closing = client()] { closing.close(); });
}

ROOST_BINDING(module) {
  module.def("set_up", &set_up);
  module.def("keep_environment", [](const nb::bytes& archive) {
    return keep_environment({archive.c_str(), archive.size()});
  });
  module.def("host_memory", [] { return own_memory(); });
  module.def("has_further_nodes", &has_further_nodes);
  nb::class_<allocation_cluster>{module, "Allocation"}
      .def(nb::init<>())
      .def_prop_ro("cluster_file", &allocation_cluster::cluster_file)
      .def("close", [](allocation_cluster& nodes) { without_gil([&] { nodes.close(); }); });
  nb::class_<connection>{module, "Connection"}
      .def("await_all_nodes",
           [](connection& link) {
             run_interruptibly([client = link.client()] { await_all_nodes(client); });
           })
      .def_static("local",
                  [](int workers, std::uint64_t memory, std::uint64_t host_memory,
                     std::uint64_t store_memory, const std::string& directory,
                     const std::map<std::string, double>& resources,
                     const preload_option& preload) {
                    chosen_preload = preload;
                    return new connection{without_gil([&] {
                      return client::local(
                          {workers, memory, host_memory, store_memory, directory, resources});
                    })};
                  })
      .def_static("connect",
                  [](const std::string& file, double patience, const preload_option& preload) {
                    return new connection{interruptibly([=] {
                      chosen_preload = preload;
                      return client::connect(file, {seconds{patience}});
                    })};
                  })
      .def_static("current", [] { return new connection{client::current()}; })
      .def_prop_ro("id", [](connection& link) { return link.session()->id(); })
      .def("close", &connection::close)
      .def("shutdown",
           [](connection& link) {
             run_interruptibly([client = link.client()] { client.shutdown(); });
           })
      .def("put", &put_object, nb::arg().none(), nb::arg(), nb::arg("kept") = true)
      .def("broadcast",
           [](connection& link, nb::handle future) {
             link.client().broadcast(any_future{state_of(future)});
           })
      .def(
          "who_has",
          [](connection& link, nb::handle future, std::optional<double> limit) {
            return interruptibly(
                [client = link.client(), object = any_future{state_of(future)}, limit] {
                  return client.who_has(object, limit ? timeout{seconds{*limit}} : timeout{});
                });
          },
          nb::arg(), nb::arg().none())
      .def("explain",
           [](connection& link, const std::string& task) {
             const auto id = parse_id(task);
             if (!id)
               throw error{invalid_request{{}, "'" + task + "' is not the id of a task"}};
             return explain_task(link, *id);
           })
      .def("retry",
           [](connection& link, const nb::list& futures) {
             for (const auto each : futures)
               if (state_of(each)->callee())
                 throw error{invalid_request{{}, "an actor's call is not retried; make it again"}};
             give_order(link, wire::retry{.ids = ids_of(futures)}, {});
           })
      .def("outlive",
           [](connection& link, const nb::list& futures) {
             link.session()->send(wire::outlive{.ids = ids_of(futures)});
             for (const auto each : futures)
               if (const auto state = state_of(each); state->callee())
                 link.session()->actors().mark_forgotten(*state);
           })
      .def("check_that_work_can_outlive",
           [](connection& link, nb::handle limit) {
             give_order(link, wire::outlive{}, deadline_from(limit));
           })
      .def("status", &cluster_status_of)
      .def("write_cluster_file", &share_cluster)
      .def(
          "restart",
          [](connection& link, nb::handle limit) {
            give_order(link, wire::restart{}, deadline_from(limit));
          },
          nb::arg("timeout").none())
      .def("resize", [](connection& link, std::uint32_t slots) {
        give_order(link, wire::resize{.slots = slots}, {});
      });
}

} // namespace roost::python
