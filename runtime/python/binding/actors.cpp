// Actors' handles, their monitors and their trees.

#include "runtime/python/binding/calls.hpp"
#include "runtime/python/binding/running.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace roost::python {

/// Stands for any class: supervision_tree checks no type that is named so.
struct any_object {};
constexpr auto roost_actor(detail::actor_tag<any_object> /*tag*/) {
  return std::make_pair("*", std::make_tuple());
}

} // namespace roost::python

/// Lets `client::spawn` take an actor that has been described already.
template <>
roost::child_spec roost::child<roost::python::any_object>(std::string /*name*/,
                                                          task_options /*options*/,
                                                          const child_spec& described) {
  return described;
}

namespace roost::python {

namespace {

/// Only its address matters. A Python worker knows an actor's life by its name.
void actor_life() {}

/// As `codec<actor<T>>` writes a handle.
using handle_fields = std::tuple<future<void>, object_id, std::uint32_t, std::uint32_t>;

struct handle_parts {
  actor<any_object> handle;
  std::shared_ptr<actor_link> link;
  std::uint32_t retries = 0;
};

struct python_actor {
  explicit python_actor(handle_parts held) : id{held.handle.id()}, parts{std::move(held)} {}
  object_id id;
  process_bound<handle_parts> parts;
};

struct python_monitor {
  explicit python_monitor(actor_monitor made) : monitor{std::move(made)} {}
  process_bound<actor_monitor> monitor;
};

struct python_tree {
  python_tree(supervision_tree made, std::shared_ptr<client_session> owner)
      : tree{std::move(made)}, session{std::move(owner)} {}
  process_bound<supervision_tree> tree;
  process_bound<std::shared_ptr<client_session>> session;
};

template <class T, class... Args>
nb::object make(Args&&... args) {
  return nb::cast(new T{std::forward<Args>(args)...}, nb::rv_policy::take_ownership);
}

nb::object wrap(const actor<any_object>& handle, client_session& session) {
  const auto bytes = encode(handle);
  session_context context{session};
  value_decoder decoder{std::as_bytes(std::span{bytes}), &context};
  return read_actor(decoder.root());
}

nb::object send_call(const actor_link& to, std::uint32_t retries, const nb::str& method,
                     const nb::tuple& args, const nb::dict& kwargs, bool is_tell) {
  auto& session = to.session();
  std::vector<future_handle> held;
  auto arguments = call_writer{session, kwargs}.write(args, held);
  queued_call call{.call = {.method = method.c_str(),
                            .arguments = std::move(arguments.arguments),
                            .holds = !arguments.references.empty()},
                   .future = session.mint(),
                   .retries = retries,
                   .is_tell = is_tell};
  call.call.id = call.future->id();
  for (const auto id : arguments.inputs)
    call.inputs.push_back(session.held(id));
  for (const auto id : arguments.references)
    call.references.push_back(session.held(id));
  auto future = call.future;
  with_signals([&] { session.actors().call(to, std::move(call)); });
  return make_future(std::move(future), method);
}

nb::object call_method(python_actor& self, const nb::str& method, const nb::tuple& args,
                       const nb::dict& kwargs, bool is_tell) {
  const auto& to = self.parts.get();
  return send_call(*to.link, to.retries, method, args, kwargs, is_tell);
}

nb::object call_beside(nb::handle replaced, const std::string& slot, const nb::str& label,
                       const nb::tuple& args, const nb::dict& kwargs) {
  const auto task = state_of(replaced);
  return send_call(*task->session().actors().link_beside(task, slot), 0, label, args, kwargs,
                   false);
}

/// A child is `(name, options, children)`, or `(name, options, function, args, kwargs)`.
child_spec describe(connection& link, nb::handle child) {
  child_spec spec{.name = nb::cast<std::string>(child[0]),
                  .options = nb::cast<const task_options&>(child[1])};
  if (nb::len(child) == 3) {
    for (const auto each : child[2])
      spec.children.push_back(describe(link, each));
    return spec;
  }
  // The arguments become an object, which can be named without the GIL.
  auto& function = nb::cast<sent_function&>(child[2]);
  auto call = std::make_unique<outgoing_value>(*link.session(), futures_as::values);
  const auto parts = call->encoder.root().tuple(2);
  call->write(parts[0], child[3], "arguments");
  call->write(parts[1], child[4], "keywords");
  const auto stored = store(*link.session(), call);
  spec.type = function.label.c_str();
  spec.life = &actor_life;
  spec.write_arguments = [name = function.name, references = function.held.get(), stored,
                          inputs = call->encoder.inputs(), kept = call->futures](value_writer to) {
    const auto places = to.tuple(2 + inputs.size() + references.size());
    places[0].text(name);
    places[1].input(stored->id());
    std::size_t next = 2;
    for (const auto id : inputs)
      places[next++].input(id);
    for (const auto& each : references)
      places[next++].reference(each->id());
  };
  return spec;
}

nb::object supervise_children(connection& link, const task_options& options, nb::handle children) {
  std::vector<child_spec> specs;
  for (const auto each : children)
    specs.push_back(describe(link, each));
  return make<python_tree>(
      interruptibly([client = link.client().options(options), specs, policy = options.supervision] {
        return client.supervise(policy, specs);
      }),
      link.session());
}

nb::object next_death(python_monitor& self, nb::handle limit) {
  auto& monitor = self.monitor.get();
  std::optional<result<actor_death>> heard;
  const auto start = std::chrono::steady_clock::now();
  wait_in_slices(deadline_from(limit), [&](deadline end) {
    heard = monitor.next(end ? timeout{*end - std::chrono::steady_clock::now()} : timeout{});
    return heard->ok() || !heard->error().is<wait_timed_out>();
  });
  if (!heard->ok() && heard->error().is<wait_timed_out>())
    throw error{
        wait_timed_out{{}, std::chrono::steady_clock::now() - start, "the actor has not died"}};
  const auto& death = heard->value();
  return nb::make_tuple(exception_for(death.cause), death.restarts, death.is_final);
}

} // namespace

void write_actor(value_writer to, nb::handle handle, client_session& from) {
  const auto& parts = nb::cast<python_actor&>(handle).parts.get();
  if (&parts.link->session() != &from)
    throw error{invalid_request{
        {}, "this actor's handle belongs to another client; name the actor, and look it up"}};
  write_value(to, parts.handle.retrying(parts.retries));
}

nb::object read_actor(value_reader from) {
  const auto [tree, id, mailbox, retries] = read_value<handle_fields>(from);
  return make<python_actor>(
      handle_parts{read_value<actor<any_object>>(from),
                   tree.state()->session().actors().link(tree.state(), id, mailbox), retries});
}

std::shared_ptr<actor_link> link_in(nb::handle handle) {
  return nb::cast<python_actor&>(handle).parts.get().link;
}

ROOST_BINDING(module) {
  detail::register_task(actor_function, &actor_life, nullptr);

  nb::class_<python_actor>{module, "Actor"}
      .def_prop_ro("id", [](python_actor& x) { return to_string(x.id); })
      .def("call", &call_method)
      .def("retrying",
           [](python_actor& x, std::uint32_t times) {
             const auto& parts = x.parts.get();
             return make<python_actor>(handle_parts{parts.handle, parts.link, times});
           })
      .def("monitor",
           [](python_actor& x) {
             return make<python_monitor>(
                 interruptibly([handle = x.parts.get().handle] { return handle.monitor(); }));
           })
      .def("kill",
           [](python_actor& x) {
             run_interruptibly([handle = x.parts.get().handle] { handle.kill(); });
           })
      .def("stop", [](python_actor& x) {
        run_interruptibly([handle = x.parts.get().handle] { handle.stop(); });
      });

  nb::class_<python_monitor>{module, "Monitor"}.def("next", &next_death, nb::arg("timeout").none());

  nb::class_<python_tree>{module, "Tree"}
      .def("child",
           [](python_tree& x, const std::string& path) {
             actor<any_object> found;
             with_signals([&, &tree = x.tree.get()] { found = tree.child<any_object>(path); });
             return wrap(found, *x.session.get());
           })
      .def("add",
           [](python_tree& x, connection& link, nb::handle child, const std::string& path) {
             run_interruptibly([tree = x.tree.get(), spec = describe(link, child), path] {
               tree.add(spec, path);
             });
           })
      .def("paths",
           [](python_tree& x) {
             return interruptibly([tree = x.tree.get()] { return tree.paths(); });
           })
      .def("monitor",
           [](python_tree& x, const std::string& path) {
             return make<python_monitor>(
                 interruptibly([tree = x.tree.get(), path] { return tree.monitor(path); }));
           })
      .def("stop",
           [](python_tree& x) { run_interruptibly([tree = x.tree.get()] { tree.stop(); }); });

  module.def("spawn", [](connection& link, nb::handle child) {
    const auto spec = describe(link, child);
    return wrap(interruptibly([client = link.client().options(spec.options), spec] {
                  return client.spawn<any_object>(spec);
                }),
                *link.session());
  });
  module.def("own_handle", [] {
    const auto session = own_worker("roost.this_actor.self").session();
    return wrap(without_gil(&this_actor::self<any_object>), *session);
  });
  module.def("call_beside", &call_beside);
  module.def("supervise", &supervise_children);
  module.def("lookup_tree", [](connection& link, const std::string& name) {
    return make<python_tree>(
        interruptibly([client = link.client(), name] { return client.lookup_tree(name); }),
        link.session());
  });
}

} // namespace roost::python
