#include "runtime/python/binding/calls.hpp"

#include "actors/client/pacing.hpp"
#include "messages/wire/limits.hpp"
#include "runtime/tasks/submission.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace roost::python {

namespace {

constexpr std::size_t spelled_bytes_max = 1536;
constexpr std::size_t batch_calls_max = 256;
constexpr std::size_t futures_max = 2'000'000;

/// `known` maps the digest of a function that is an object to the function as it was sent before.
nb::object send_function(connection& link, nb::handle context, nb::handle packed, bool is_constant,
                         nb::str label, const nb::dict& known) {
  static imported to_base64{"binascii", "b2a_base64"};
  auto& session = *link.session();
  auto value = std::make_unique<outgoing_value>(session, futures_as::futures);
  const auto parts = value->encoder.root().tuple(3);
  parts[2].boolean(is_constant);
  value->write(parts[0], context, "the module search path");
  value->write_packed(parts[1], {}, packed);
  const auto make = [&](std::string name, std::vector<future_handle> held) {
    return nb::cast(new sent_function{std::move(name), label, std::move(held)},
                    nb::rv_policy::take_ownership);
  };
  if (value->encoder.size() <= spelled_bytes_max) {
    const auto bytes = value->encoder.flatten();
    const auto text = to_base64(nb::bytes{bytes.data(), bytes.size()}, nb::arg("newline") = false);
    std::vector<future_handle> held;
    for (const auto id : value->encoder.references())
      held.push_back(session.held(id));
    return make(std::string{spelled_prefix} + nb::borrow<nb::bytes>(text).c_str(), std::move(held));
  }
  const auto key = nb::cast(digest(value->encoder));
  if (auto* before = PyDict_GetItem(known.ptr(), key.ptr()))
    return nb::borrow(before);
  const auto stored = store(session, value);
  auto function = make(std::string{stored_prefix} + to_string(stored->id()), {stored});
  known[key] = function;
  return function;
}

nb::object submit_one(connection& link, sent_function& function, const task_options& options,
                      const nb::tuple& args, const nb::dict& kwargs) {
  const auto spec = spec_of(link, function, options);
  call_writer arguments{*link.session(), kwargs};
  auto one = prepare_call(link, function, arguments, args);
  std::vector<wire::call> calls;
  calls.push_back(std::move(one.call));
  submit_paced(*link.session(), spec, std::move(calls), {&one.future, 1});
  return make_future(std::move(one.future), function.label);
}

nb::list submit_outputs(connection& link, sent_function& function, const task_options& options,
                        std::size_t count, const nb::tuple& args, const nb::dict& kwargs) {
  auto& session = *link.session();
  auto spec = spec_of(link, function, options);
  set_outputs(spec, count);
  std::vector<future_handle> held;
  std::vector<wire::call> calls;
  auto& call = calls.emplace_back(call_writer{session, kwargs}.write(args, held));
  for (const auto& each : function.held.get())
    call.references.push_back(each->id());
  const auto outputs = session.mint_outputs(call, count);
  submit_paced(session, spec, std::move(calls), outputs);
  nb::list futures;
  for (const auto& each : outputs)
    futures.append(make_future(each, function.label));
  return futures;
}

/// One task for each tuple of arguments. If one cannot be sent, those before it are cancelled.
nb::list submit_many(connection& link, sent_function& function, const task_options& options,
                     nb::handle each_args, const nb::dict& kwargs) {
  auto& session = *link.session();
  const auto spec = spec_of(link, function, options);
  call_writer arguments{session, kwargs};
  nb::list futures;
  std::vector<wire::call> calls;
  std::vector<future_handle> minted;
  std::vector<future_handle> held;
  const auto flush = [&] {
    if (!calls.empty())
      submit_paced(session, spec, std::exchange(calls, {}), minted);
    for (auto& each : std::exchange(minted, {}))
      futures.append(make_future(std::move(each), function.label));
    held.clear();
  };
  try {
    for (const auto args : each_args) {
      auto one = prepare_call(link, function, arguments, args);
      calls.push_back(std::move(one.call));
      minted.push_back(std::move(one.future));
      std::ranges::move(one.held, std::back_inserter(held));
      if (calls.size() == batch_calls_max) {
        flush();
        if (PyErr_CheckSignals() != 0)
          nb::raise_python_error();
      }
    }
  } catch (...) {
    for (auto index = futures.size(); index-- > 0;)
      any_future{state_of(futures[index])}.cancel();
    throw;
  }
  flush();
  return futures;
}

template <class Field>
void take(const nb::dict& given, const char* name, Field& field) {
  if (given.contains(name))
    field = nb::cast<Field>(given[name]);
}

template <class Enum>
void take_enum(const nb::dict& given, const char* name, Enum& field) {
  auto number = static_cast<int>(field);
  take(given, name, number);
  field = static_cast<Enum>(number);
}

template <class Duration>
void take_time(const nb::dict& given, const char* name, Duration& field) {
  auto count = seconds{field}.count();
  take(given, name, count);
  field = std::chrono::duration_cast<Duration>(seconds{count});
}

/// roost/_options.py has checked the names and the types.
void make_options(task_options* place, const nb::dict& given) {
  task_options x;
  take(given, "cpus", x.cpus);
  take(given, "gpus", x.gpus);
  take(given, "memory", x.memory);
  take(given, "memory_max", x.memory_max);
  if (given.contains("time_limit"))
    take_time(given, "time_limit", x.time_limit.emplace());
  take(given, "retries", x.retries);
  take(given, "priority", x.priority);
  take(given, "workers", x.workers);
  take(given, "resources", x.resources);
  take(given, "allow_other_workers", x.allow_other_workers);
  take(given, "env", x.env);
  take(given, "environment", x.python_environment);
  take(given, "memory_profile", x.memory_profile);
  take(given, "gpu_memory", x.gpu_memory);
  if (given.contains("stall_limit"))
    take_time(given, "stall_limit", x.stall_limit.emplace());
  if (given.contains("grace"))
    take_time(given, "grace", x.grace.emplace());
  take(given, "name", x.name);
  take(given, "detached", x.detached);
  take_enum(given, "restart", x.restart);
  take_enum(given, "strategy", x.supervision.strategy);
  take(given, "restarts_max", x.supervision.restarts_max);
  take_time(given, "period", x.supervision.period);
  take_time(given, "backoff_first", x.supervision.backoff_first);
  take_time(given, "backoff_max", x.supervision.backoff_max);
  take(given, "mailbox", x.mailbox);
  take(given, "checkpoint_every", x.checkpoint_every);
  take(given, "max_concurrency", x.max_concurrency);
  take(given, "restart_on_exception", x.restart_on_exception);
  take_time(given, "shutdown_timeout", x.shutdown_timeout);
  spec_for({}, x);
  new (place) task_options{std::move(x)};
}

} // namespace

call_writer::call_writer(client_session& session, const nb::dict& kwargs)
    : session_{session}, kwargs_{kwargs} {
  if (kwargs.size() > 0)
    packed_kwargs_ = outgoing_value{session, futures_as::values}.pack(kwargs, "keywords");
}

std::unique_ptr<outgoing_value> call_writer::encode(nb::handle args) {
  auto value = std::make_unique<outgoing_value>(session_, futures_as::values);
  const auto parts = value->encoder.root().tuple(2);
  value->write(parts[0], args, "arguments");
  if (stored_)
    parts[1].input(stored_->id());
  else if (packed_kwargs_.is_valid())
    value->write_packed(parts[1], kwargs_, packed_kwargs_);
  return value;
}

wire::call call_writer::write(nb::handle args, std::vector<future_handle>& held) {
  if (++calls_ == 2 && packed_kwargs_.is_valid()) {
    shared_ = std::make_unique<outgoing_value>(session_, futures_as::values);
    shared_->write_packed(shared_->encoder.root(), kwargs_, packed_kwargs_);
    if (shared_->encoder.size() > wire::inline_bytes_max)
      stored_ = store(session_, shared_);
  }
  auto value = encode(args);
  if (value->futures.size() > futures_max)
    throw error{limit_exceeded{
        {}, "the futures in one task's arguments", futures_max, value->futures.size()}};
  wire::call call{.inputs = value->encoder.inputs()};
  if (stored_)
    for (const auto id : shared_->encoder.inputs())
      if (std::ranges::find(call.inputs, id) == call.inputs.end())
        call.inputs.push_back(id);
  if (value->encoder.size() <= wire::inline_bytes_max) {
    call.arguments = value->encoder.flatten();
    call.references = value->encoder.references();
  } else {
    const auto large = held.emplace_back(store(session_, value))->id();
    value_encoder stand_in;
    stand_in.root().input(large);
    call.arguments = stand_in.flatten();
    call.inputs.push_back(large);
  }
  std::ranges::move(value->futures, std::back_inserter(held));
  return call;
}

std::string call_writer::token(nb::handle args) {
  return digest(encode(args)->encoder);
}

wire::task_spec spec_of(connection& link, const sent_function& function,
                        const task_options& options) {
  auto spec = spec_for(function.name, options);
  spec.label = function.label.c_str();
  run_in(link.session()->port(), spec);
  spec.environment.group = function.worker_group;
  return spec;
}

void submit_paced(client_session& session, const wire::task_spec& spec,
                  std::vector<wire::call> calls, std::span<const future_handle> futures) {
  if (must_ask_for_room(session, calls, spec.outputs))
    run_interruptibly([kept = session.shared_from_this()] { await_room(*kept); });
  session.submit(spec, std::move(calls), futures);
}

prepared_call prepare_call(connection& link, sent_function& function, call_writer& arguments,
                           nb::handle args) {
  prepared_call one;
  one.call = arguments.write(args, one.held);
  for (const auto& each : function.held.get())
    one.call.references.push_back(each->id());
  one.future = link.session()->mint();
  one.call.id = one.future->id();
  return one;
}

ROOST_BINDING(module) {
  nb::class_<task_options>{module, "Options"}.def("__init__", &make_options);
  nb::class_<sent_function>{module, "Function"}
      .def_ro("label", &sent_function::label)
      .def_rw("yields", &sent_function::yields)
      .def("in_worker_group",
           [](sent_function& x, const std::string& name) {
             auto* copy = new sent_function{x.name, x.label, x.held.get()};
             copy->worker_group = name;
             return copy;
           })
      .def_prop_ro("object_bytes", [](sent_function& x) -> std::uint64_t {
        if (!x.name.starts_with(stored_prefix))
          return 0;
        const auto& stored = x.held.get().front()->outcome();
        return stored.stored_bytes + stored.value.size();
      });
  module.attr("auto_memory") = auto_memory;
  module.def("send_function", &send_function);
  module.def("submit", &submit_one);
  module.def("submit_outputs", &submit_outputs);
  module.def("submit_many", &submit_many);
  module.def("token", [](connection& link, const sent_function& function, const nb::tuple& args,
                         const nb::dict& kwargs) {
    const auto arguments = call_writer{*link.session(), kwargs}.token(args);
    value_encoder both;
    both.root().copying().text(function.name + arguments);
    return digest(both);
  });
}

} // namespace roost::python
