// Making a client, and its questions and orders to the cluster.

#include "actors/os/memory/host_limits.hpp"
#include "runtime/config/cluster_file.hpp"
#include "runtime/hosting/hosting.hpp"
#include "runtime/hosting/local_cluster.hpp"
#include "runtime/python/binding/values.hpp"
#include "runtime/tasks/client_parts.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace roost::python {

namespace {

/// On a thread of the client's.
void print_in_python(const wire::output& piece) {
  static imported write{"roost._client.output", "write"};
  if (Py_IsInitialized() == 0)
    return;
  const nb::gil_scoped_acquire gil;
  try {
    write(piece.is_stderr, piece.worker, nb::bytes{piece.bytes.data(), piece.bytes.size()});
  } catch (nb::python_error& failure) {
    failure.discard_as_unraisable("printing a task's output");
  }
}

void set_up(const std::string& roost_command, const std::string& version,
            const std::string& executable, const std::string& package_root) {
  init_as_guest({.roost_command = roost_command,
                 .environment =
                     [=](peer_id client) {
                       return wire::environment{.python = {version, executable, package_root},
                                                .client = client};
                     },
                 .print = &print_in_python});
}

nb::list exceptions_for(const std::vector<error>& failures) {
  nb::list all;
  for (const auto& each : failures)
    all.append(exception_for(each));
  return all;
}

nb::dict plain(const task_status& x) {
  nb::dict out;
  out["id"] = to_string(x.id);
  out["function"] = lenient_text(x.function);
  out["state"] = x.state;
  out["reason"] = lenient_text(x.reason);
  out["history"] = x.history;
  return out;
}

nb::dict plain(const host_status& x) {
  nb::dict out;
  out["name"] = x.name;
  out["host"] = x.host;
  out["draining"] = x.draining;
  out["resources"] = x.resources;
  for (const auto& [name, figure] : std::initializer_list<std::pair<const char*, std::uint64_t>>{
           {"slots", x.slots},
           {"busy_slots", x.busy_slots},
           {"gpus", x.gpus},
           {"workers", x.workers},
           {"worker_deaths", x.worker_deaths},
           {"memory_bytes", x.memory_bytes},
           {"reserved_bytes", x.reserved_bytes},
           {"used_bytes", x.used_bytes},
           {"objects", x.objects},
           {"resident_bytes", x.resident_bytes},
           {"spilled_bytes", x.spilled_bytes},
           {"received_bytes", x.received_bytes}})
    out[name] = figure;
  return out;
}

nb::dict plain(const actor_status& x) {
  nb::dict out;
  out["id"] = to_string(x.id);
  out["depth"] = x.depth;
  out["name"] = x.name;
  out["type"] = x.type;
  out["is_supervisor"] = x.is_supervisor;
  out["state"] = x.state;
  out["worker"] = x.worker;
  out["restarts"] = x.restarts;
  out["deaths"] = exceptions_for(x.deaths);
  return out;
}

nb::dict plain(const pool_status& x) {
  nb::list jobs;
  for (const auto& each : x.jobs) {
    nb::dict job;
    for (const auto& [key, text] : {std::pair{"id", each.id},
                                    {"state", each.state},
                                    {"reason", each.reason},
                                    {"estimate", each.estimate},
                                    {"log_tail", each.log_tail},
                                    {"nanny", each.nanny}})
      job[key] = lenient_text(text);
    jobs.append(job);
  }
  nb::dict out;
  out["name"] = x.name;
  out["kind"] = x.kind;
  out["minimum"] = x.minimum;
  out["maximum"] = x.maximum;
  out["paused"] = x.paused;
  out["problem"] = lenient_text(x.problem);
  out["jobs"] = jobs;
  return out;
}

template <class T>
nb::list plain(const std::vector<T>& all) {
  nb::list out;
  for (const auto& each : all)
    out.append(plain(each));
  return out;
}

nb::dict cluster_status_of(connection& link) {
  const auto x = interruptibly([client = link.client()] { return client.status(); });
  nb::dict out;
  out["hosts"] = plain(x.hosts);
  out["waiting"] = x.waiting;
  out["queued"] = x.queued;
  out["running"] = x.running;
  out["finished"] = x.finished;
  out["failed"] = x.failed;
  out["oldest"] = plain(x.oldest);
  out["recent_errors"] = exceptions_for(x.recent_errors);
  out["actors"] = plain(x.actors);
  out["pools"] = plain(x.pools);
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

connection::~connection() {
  close();
}

/// The client's own threads may need the GIL to print.
void connection::close() {
  if (!parts_.inherited())
    without_gil([&] { client().close(); });
}

ROOST_BINDING(module) {
  module.def("set_up", &set_up);
  module.def("host_memory", [] { return os::host_memory_bytes(); });
  nb::class_<connection>{module, "Connection"}
      .def_static("local",
                  [](int workers, std::uint64_t memory, std::uint64_t host_memory,
                     std::uint64_t store_memory, const std::string& directory,
                     const std::map<std::string, double>& resources) {
                    return new connection{without_gil([&] {
                      return client::local(
                          {workers, memory, host_memory, store_memory, directory, resources});
                    })};
                  })
      .def_static("connect",
                  [](const std::string& file, double patience) {
                    return new connection{
                        interruptibly([=] { return client::connect(file, {seconds{patience}}); })};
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
      .def("who_has",
           [](connection& link, nb::handle future) {
             return interruptibly([client = link.client(), object = any_future{state_of(future)}] {
               return client.who_has(object);
             });
           })
      .def("explain",
           [](connection& link, const std::string& task) {
             const auto id = parse_id(task);
             if (!id)
               throw error{invalid_request{{}, "'" + task + "' is not the id of a task"}};
             return plain(
                 interruptibly([client = link.client(), id] { return client.explain(*id); }));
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
