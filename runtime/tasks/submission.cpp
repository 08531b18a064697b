#include "runtime/tasks/submission.hpp"

#include "actors/client/pacing.hpp"
#include "messages/wire/limits.hpp"
#include "runtime/tasks/registry.hpp"

#include <fmt/format.h>

#include <cmath>
#include <csignal>

namespace roost {

namespace {

constexpr std::size_t env_bytes_max = 64 << 10;
constexpr std::size_t batch_calls_max = 256;
constexpr std::size_t inputs_max = 2'000'000;
constexpr seconds time_limit_max = std::chrono::years{100};

error fault_in(const task_options& options) {
  const auto invalid = [](std::string_view option, auto value, std::string_view rule) {
    return invalid_request{{},
                           fmt::format("the option {} is {}, and must be {}", option, value, rule)};
  };
  if (options.cpus < 0)
    return invalid("cpus", options.cpus, "0 or more");
  if (const auto gpus = options.gpus; !(gpus >= 0 && gpus <= INT32_MAX &&
                                        (gpus == std::floor(gpus) || (gpus >= 0.001 && gpus < 1))))
    return invalid("gpus", gpus, "a whole number, or a share of one GPU from 0.001 on");
  if (options.retries < 0)
    return invalid("retries", options.retries, "0 or more");
  for (const auto& [name, limit] :
       {std::pair{"time_limit", options.time_limit}, {"stall_limit", options.stall_limit}})
    if (limit && !(limit->count() > 0 && limit->count() <= time_limit_max.count()))
      return invalid(name, limit->count(),
                     "more than 0 seconds and at most 100 years; for no limit, leave it out");
  if (options.grace && !(options.grace->count() >= 0 && *options.grace <= std::chrono::days{1}))
    return invalid("grace", options.grace->count(), "from 0 seconds to a day");
  if (options.stop_signal < 0 || options.stop_signal >= NSIG)
    return invalid("stop_signal", options.stop_signal, "the number of a signal");
  if (options.memory_max > 0 && options.memory_max < options.memory &&
      options.memory != auto_memory)
    return invalid("memory_max", format_size(options.memory_max),
                   "at least memory, which is " + format_size(options.memory));
  for (const auto& [name, amount] : options.resources)
    if (!std::isfinite(amount) || amount < 0)
      return invalid("resources['" + name + "']", amount, "0 or more");
  // These messages never show a value, which may be a secret.
  std::size_t env_bytes = 0;
  for (const auto& [name, value] : options.env) {
    if (name.empty() || name.find_first_of(std::string_view{"=,\0", 3}) != std::string::npos)
      return invalid_request{{}, "a name in the option env is empty, or holds '=', ',' or a NUL"};
    if (value.find('\0') != std::string::npos)
      return invalid_request{{}, "the value of " + name + " in the option env holds a NUL"};
    if (name == "CUDA_VISIBLE_DEVICES")
      return invalid_request{
          {}, "Roost sets CUDA_VISIBLE_DEVICES to the task's own GPUs; use the option gpus"};
    env_bytes += name.size() + value.size();
  }
  if (env_bytes > env_bytes_max)
    return limit_exceeded{{}, "the bytes of the option env", env_bytes_max, env_bytes};
  return {};
}

std::int64_t limit_ns(std::optional<seconds> limit) {
  return std::chrono::ceil<std::chrono::nanoseconds>(limit.value_or(seconds{0})).count();
}

} // namespace

wire::task_spec spec_for(std::string function, const task_options& options) {
  if (const auto fault = fault_in(options))
    throw error{fault};
  wire::task_spec spec{.function = std::move(function),
                       .cpus = static_cast<std::uint32_t>(options.cpus),
                       .gpus = static_cast<std::uint32_t>(std::ceil(options.gpus)),
                       .memory = options.memory == auto_memory ? 0 : options.memory,
                       .memory_max = options.memory_max,
                       .time_limit_ns = limit_ns(options.time_limit),
                       .retries = static_cast<std::uint32_t>(options.retries),
                       .priority = options.priority,
                       .workers = options.workers,
                       .allow_other_workers = options.allow_other_workers,
                       .gang = {.stall_limit_ns = limit_ns(options.stall_limit)},
                       .learns_memory = options.memory == auto_memory,
                       .profiles_memory = options.memory_profile,
                       .gpu_memory = options.gpu_memory,
                       // In the spec, 0 stands for the default.
                       .grace_ns = options.grace ? limit_ns(options.grace) + 1 : 0,
                       .stop_signal = static_cast<std::uint32_t>(options.stop_signal)};
  // The least share keeps it off a GPU that another task has for itself.
  if (options.gpus == 0 && options.gpu_memory > 0)
    spec.gpus = spec.gpu_share = 1;
  else if (options.gpus < 1) // Rounded down, so that three thirds fit.
    spec.gpu_share = static_cast<std::uint32_t>(options.gpus * wire::whole_gpu + 1e-6);
  for (const auto& [name, amount] : options.resources)
    spec.resources.push_back({name, amount});
  for (const auto& [name, value] : options.env)
    spec.environment.variables.push_back(fmt::format("{}={}", name, value));
  spec.environment.program = options.python_environment;
  return spec;
}

void run_in(client_port& port, wire::task_spec& spec) {
  auto workers = port.environment();
  if (const auto& wanted = spec.environment.program; !wanted.empty() && wanted != workers.program) {
    if (workers.python.version.empty() || !port.offer_environment(wanted))
      throw error{invalid_request{{},
                                  "only a Python client can give an environment, and not a task; "
                                  "what a task submits runs in the task's own"}};
    workers.program = wanted;
  }
  if (!workers.variables.empty()) {
    // A task's own variables go on to the tasks that it submits, unless they set the same.
    auto& all = spec.environment.variables;
    const auto name_of = [](std::string_view each) { return each.substr(0, each.find('=')); };
    for (auto& each : workers.variables)
      if (std::ranges::find(all, name_of(each), name_of) == all.end())
        all.push_back(std::move(each));
    std::ranges::sort(all, {}, name_of);
  }
  workers.variables = std::move(spec.environment.variables);
  spec.environment = std::move(workers);
}

wire::task_spec spec_for(client_session& to, detail::erased_function function,
                         const task_options& options) {
  const auto* task = detail::find_task(function);
  if (task == nullptr)
    throw error{invalid_request{{},
                                "this function is not registered as a task; write "
                                "ROOST_TASK(name); after it, at namespace scope"}};
  if (options.memory_profile)
    throw error{invalid_request{{}, "the option memory_profile is only for Python's tasks"}};
  auto spec = spec_for(task->name, options);
  run_in(to.port(), spec);
  return spec;
}

void set_outputs(wire::task_spec& spec, std::size_t count) {
  if (count == 0)
    throw error{invalid_request{{}, "a task needs at least one output"}};
  if (count > wire::outputs_max)
    throw error{limit_exceeded{{}, "the outputs of one task", wire::outputs_max, count}};
  spec.outputs = static_cast<std::uint32_t>(count);
}

encoded_arguments encode_arguments(client_session& session,
                                   const std::function<void(value_writer)>& write) {
  value_encoder arguments;
  write(arguments.root());
  if (const auto count = arguments.inputs().size() + arguments.references().size();
      count > inputs_max)
    throw error{limit_exceeded{{}, "the futures in one task's arguments", inputs_max, count}};
  encoded_arguments out{.call = {.inputs = arguments.inputs()}};
  if (arguments.size() <= wire::inline_bytes_max) {
    out.call.arguments = arguments.flatten();
    out.call.references = arguments.references();
    return out;
  }
  out.large = session.put(arguments);
  if (out.large->outcome().error)
    throw error{out.large->outcome().error};
  value_encoder stand_in;
  stand_in.root().input(out.large->id());
  out.call.arguments = stand_in.flatten();
  out.call.inputs.push_back(out.large->id());
  return out;
}

call_batch::call_batch(client_session& to, std::string function, const task_options& options)
    : call_batch{to, [&] { return spec_for(std::move(function), options); }} {}

call_batch::call_batch(client_session& to, const std::function<wire::task_spec()>& spec)
    : session_{to} {
  try {
    spec_ = spec();
  } catch (const error& failure) {
    refusal_ = failure;
  }
}

future_handle call_batch::add(const std::function<void(value_writer)>& write_arguments,
                              std::function<void(const wire::output&)> on_output,
                              std::function<void(wire::event)> on_event) {
  if (refusal_)
    return session_.put(refusal_);
  encoded_arguments arguments;
  try {
    arguments = encode_arguments(session_, write_arguments);
  } catch (const error& failure) {
    return session_.put(failure);
  }
  auto future = session_.mint();
  future->handle_with({std::move(on_output), std::move(on_event)});
  auto& call = arguments.call;
  call.id = future->id();
  // A call that names futures is sent at once, since they may be released as soon as this returns.
  const bool urgent = !call.inputs.empty() || !call.references.empty();
  if (calls_.size() == 4) // Probably a map, so more will follow.
    calls_.reserve(batch_calls_max);
  calls_.push_back(std::move(call));
  futures_.push_back(future);
  if (urgent || calls_.size() == batch_calls_max)
    flush();
  return future;
}

void call_batch::flush() {
  if (must_ask_for_room(session_, calls_))
    await_room(session_);
  if (!calls_.empty())
    session_.submit(spec_, std::exchange(calls_, {}), futures_);
  futures_.clear();
}

future_handle
detail::submission_of_outputs::add(const std::function<void(value_writer)>& write_arguments) {
  wire::task_spec spec;
  set_outputs(spec, count); // This one is thrown, since there might be no future to hold it.
  try {
    spec = spec_for(to, function, options);
    set_outputs(spec, count);
    auto arguments = encode_arguments(to, write_arguments);
    if (must_ask_for_room(to, {&arguments.call, 1}, count))
      await_room(to);
    outputs = to.mint_outputs(arguments.call, count);
    to.submit(spec, {std::move(arguments.call)}, outputs);
  } catch (const error& failure) {
    outputs.assign(count, to.put(failure));
  }
  return nullptr;
}

class detail::submission::parts : public call_batch {
  using call_batch::call_batch;
};

detail::submission::submission(client_session& to, erased_function function,
                               const task_options& options)
    : parts_{std::make_unique<parts>(to, [&] { return spec_for(to, function, options); })} {}

detail::submission::~submission() {
  parts_->flush();
}

future_handle detail::submission::add(const std::function<void(value_writer)>& write_arguments) {
  return parts_->add(write_arguments);
}

} // namespace roost
