#include "tests/simulation/workload.hpp"

#include "actors/scheduler/graph/retry_policy.hpp"
#include "messages/wire/limits.hpp"

#include <algorithm>

namespace roost::simulation {

using namespace std::chrono_literals;

constexpr std::uint64_t outputs_max = 3;
constexpr std::size_t splitters_max = 4;

std::uint64_t compute(task_id id, const std::vector<std::uint64_t>& inputs) {
  auto value = id.number;
  for (const auto input : inputs)
    value = value * 1'000'003 + input;
  return value;
}

void workload::start(std::size_t tasks, task_odds odds) {
  odds_ = odds;
  unsubmitted_ = tasks;
  nanoseconds when{0};
  for (std::size_t i = 0; i < tasks; ++i) {
    when += time_.one_in(10) ? time_.up_to(20ms) : 0ns;
    time_.after(when, [this] {
      --unsubmitted_;
      time_.one_in(odds_.is_shuffle) ? submit_shuffle() : submit_one();
    });
  }
}

script workload::any_script() {
  script task{.spec = {.function = time_.one_in(3) ? "g" : "f", .cpus = time_.one_in(15) ? 2U : 1U},
              .takes = time_.up_to(time_.one_in(odds_.is_long) ? 200ms : 300us),
              .large = time_.one_in(3)};
  task.spec.priority = time_.one_in(10) ? 1 : 0;
  task.spec.retries = time_.one_in(10) ? 2 : 0;
  task.spec.memory = time_.one_in(10) ? (300 + time_.below(400)) * mebibyte : 0;
  task.spec.outputs = time_.one_in(odds_.has_outputs) ? 1 + time_.below(outputs_max) : 0;
  if (time_.one_in(12))
    task.does = static_cast<conduct>(1 + time_.below(4));
  if (task.does == conduct::overruns)
    task.spec.time_limit_ns = nanoseconds{30ms}.count();

  for (auto wanted = scripts_.empty() ? 0 : time_.below(3); wanted > 0; --wanted) {
    const task_id input{client, 1 + time_.below(scripts_.size())};
    if (script_of(input).held && std::ranges::find(task.inputs, input) == task.inputs.end())
      task.inputs.push_back(input);
  }
  return task;
}

task_id workload::submit(script task) {
  const task_id id{client, scripts_.size() + 1};
  std::vector<std::uint64_t> values;
  std::ranges::transform(task.inputs, std::back_inserter(values),
                         [this](task_id input) { return script_of(input).right_value; });
  task.id = id;
  task.right_value = compute(id, values);
  send_(wire::submit{.spec = task.spec, .calls = {{.id = id, .inputs = task.inputs}}});
  scripts_.push_back(std::move(task));
  if (script_of(id).spec.outputs > 0)
    add_outputs(id);
  return id;
}

void workload::submit_one() {
  const auto id = submit(any_script());
  if (time_.one_in(odds_.is_cancelled))
    time_.after(time_.up_to(50ms), [this, id] {
      script_of(id).cancelled = true;
      const auto known = script_of(id).spec.outputs > 0 ? wire::output_id(id, 0) : id;
      if (!script_of(known).outcome)
        send_(wire::cancel{{known}});
    });
}

/// Each splitter has a block for each merger. The client releases the blocks at once, as it does
/// those of a data frame, so only the mergers keep them and a lost one must be made again.
void workload::submit_shuffle() {
  std::vector<std::vector<task_id>> blocks_of_merger(2 + time_.below(outputs_max - 1));
  for (auto splitters = 2 + time_.below(splitters_max - 1); splitters > 0; --splitters) {
    auto splitter = any_script();
    splitter.spec.outputs = blocks_of_merger.size();
    const auto id = submit(std::move(splitter));
    for (std::size_t i = 0; i < blocks_of_merger.size(); ++i)
      blocks_of_merger[i].push_back(wire::output_id(id, i));
  }
  for (const auto& blocks : blocks_of_merger) {
    auto merger = any_script();
    merger.inputs = blocks;
    submit(std::move(merger));
    for (const auto block : blocks) {
      script_of(block).is_awaited = false;
      release(block);
    }
  }
}

void workload::add_outputs(task_id id) {
  auto& task = script_of(id);
  task.held = false;
  task.is_awaited = false;
  for (std::size_t i = 0; i < task.spec.outputs; ++i)
    scripts_.push_back({.large = !time_.one_in(3),
                        .right_value = compute(wire::output_id(id, i), {task.right_value}),
                        .output_of = id});
}

void workload::receive(const wire::message& message) {
  const auto* finished = std::get_if<wire::finished>(&message);
  if (finished == nullptr)
    return;
  auto& task = script_of(finished->id);
  if (task.outcome) {
    require(task.outcome->outcome.stored_bytes > 0, "a second outcome, with no loss to explain it");
    return;
  }
  task.outcome = *finished;
  if (time_.one_in(2))
    time_.after(time_.up_to(50ms), [this, id = finished->id] { release(id); });
}

bool workload::finished() const {
  return unsubmitted_ == 0 &&
         std::ranges::all_of(scripts_, [](const script& x) { return x.outcome || !x.is_awaited; });
}

void workload::release(task_id id) {
  if (std::exchange(script_of(id).held, false))
    send_(wire::release{{id}});
}

void workload::release_all() {
  for (std::uint64_t number = 1; number <= scripts_.size(); ++number)
    release({client, number});
}

bool workload::justified(const script& task, const error& failure, bool hosts_were_lost) const {
  if (const auto* upstream = failure.get_if<dependency_failed>())
    return !task.inputs.empty() && justified(scripts_.at(upstream->cause.context().task.number - 1),
                                             upstream->cause, hosts_were_lost);
  if (failure.is<cancelled>())
    return task.cancelled;
  if (failure.is<host_lost>() || failure.is<data_lost>())
    return hosts_were_lost;
  if (failure.is<worker_crashed>())
    return task.does == conduct::crashes || task.blows > scheduler::outside_reruns_max ||
           (hosts_were_lost && task.blows > 0);
  return (task.does == conduct::throws && failure.is<task_failed>()) ||
         (task.does == conduct::hogs && failure.is<memory_budget_exceeded>()) ||
         (task.does == conduct::overruns && failure.is<time_limit_exceeded>());
}

void workload::check(bool hosts_were_lost) const {
  for (const auto& object : scripts_) {
    if (!object.is_awaited)
      continue;
    const auto& task = object.output_of ? scripts_.at(object.output_of.number - 1) : object;
    const auto finished = object.outcome.value_or(wire::finished{});
    const auto name = "task " + std::to_string(finished.id.number);
    if (const auto& failure = finished.outcome.error)
      require(justified(task, failure, hosts_were_lost), name + " got " + failure.message());
    else
      require(task.does == conduct::returns &&
                  (object.large || finished.outcome.value == std::to_string(object.right_value)),
              name + " has the wrong value");
    if (hosts_were_lost)
      continue;
    const bool may_retry = task.does != conduct::returns && task.does != conduct::hogs;
    require(task.runs <= 1 + task.blows + (may_retry ? task.spec.retries : 0),
            name + " ran too often");
    require(finished.usage.attempts == task.runs, name + " has the wrong count of attempts");
  }
}

} // namespace roost::simulation
