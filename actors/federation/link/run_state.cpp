#include "actors/federation/link/run_state.hpp"

#include "actors/base/log.hpp"
#include "actors/federation/checks.hpp"
#include "actors/federation/conversions.hpp"
#include "actors/federation/link/keys.hpp"
#include "actors/federation/storage/safetensors.hpp"
#include "actors/federation/strategies/sampling.hpp"
#include "actors/os/network/sockets.hpp"
#include "actors/os/process.hpp"

#include <algorithm>

namespace roost::fl {

namespace {

using clock = std::chrono::steady_clock;

link_options checked(link_options options) {
  constexpr seconds time_max = std::chrono::years{10};
  if (options.directory.empty())
    refuse("a link needs a directory of its own");
  if (!(options.fraction_train > 0 && options.fraction_train <= 1))
    refuse("fraction_train is {}, and must be over 0 and at most 1", options.fraction_train);
  if (!(options.fraction_evaluate >= 0 && options.fraction_evaluate <= 1))
    refuse("fraction_evaluate is {}, and must be between 0 and 1", options.fraction_evaluate);
  if (options.quorum == 0)
    refuse("the quorum must be 1 or more");
  if (!(options.deadline.count() >= 0 && options.deadline.count() <= time_max.count()))
    refuse("the deadline must be between 0, for none, and 10 years");
  if (!(options.liveness.count() >= 0.01 && options.liveness.count() <= time_max.count()))
    refuse("the liveness timeout must be between 10ms and 10 years");
  if (const auto fault = tensor_fault(options.model, options.model); !fault.empty())
    refuse("in the initial model, {}", fault);
  try {
    if (!options.listen.empty())
      os::split_address(options.listen);
  } catch (const std::invalid_argument& fault) {
    refuse("cannot listen: {}", fault.what());
  }
  if (!options.strategy)
    options.strategy = make_strategy("FedAvg");
  options.directory = std::filesystem::absolute(options.directory);
  if (options.model.empty() && names_in(options.directory + "/history").empty())
    refuse("there is no run to resume in {}, and no initial model", options.directory);
  return options;
}

/// An update in any encoding is no larger than the model, but for its header.
std::uint64_t header_allowance(const tensors& model) {
  std::uint64_t bytes = 4096;
  for (const auto& [name, values] : model)
    bytes += 256 + 6 * name.size();
  return bytes;
}

std::vector<update> reports_in(const std::vector<node_result>& nodes) {
  std::vector<update> reports;
  for (const auto& each : nodes)
    if (each.absence.empty())
      reports.push_back({{}, each.num_examples, each.metrics, each.node});
  return reports;
}

} // namespace

run_state::run_state(link_options options)
    : options_{checked(std::move(options))}, folder_{options_.directory},
      lock_{lock_folder(options_.directory, "link")},
      run_{folder_.read_run().value_or(wire::fl_run{.id = os::random_number() | 1})},
      history_{folder_.read_history()} {
  folder_.prepare();
  model_ = std::exchange(options_.model, {});
  if (!history_.empty())
    resume();
}

void run_state::resume() {
  const auto& last = history_.back();
  const auto file = folder_.checkpoint(last.round);
  if (identify(file).hash != last.model_hash)
    throw error{storage_failed{{}, file.string() + " is not the model that its round recorded"}};
  auto found = read_tensors(file);
  if (const auto fault = layout_fault(found.contents, model_); !model_.empty() && !fault.empty())
    refuse("{} holds a run of another model: in the one given, {}. Choose another directory",
           options_.directory, fault);
  model_ = std::move(found.contents);
  if (const auto owner = found.notes.find("state_of"); owner != found.notes.end()) {
    if (owner->second != options_.strategy->name())
      refuse("{} holds a run of the strategy {}, whose state {} cannot take up; choose that "
             "strategy, or another directory",
             options_.directory, owner->second, options_.strategy->name());
    options_.strategy->state = load(folder_.strategy_state(last.round));
  }
  resumes_ = last.round > 0 || !names_in(folder_.root() / "inbox").empty();
  log::info("link", "link.resuming after round {} in {}", last.round, options_.directory);
}

std::string run_state::listen_address() const {
  if (options_.listen.empty())
    return run_.listen.empty() ? "127.0.0.1:0" : run_.listen;
  const auto wanted = os::split_address(options_.listen);
  const bool as_before = wanted.port == 0 && !run_.listen.empty() &&
                         os::split_address(run_.listen).host == wanted.host;
  return as_before ? run_.listen : options_.listen;
}

void run_state::remember(const std::vector<std::string>& addresses) {
  run_.listen = os::join_address(
      {os::split_address(listen_address()).host, os::split_address(addresses.at(0)).port});
  run_.addresses = addresses;
  folder_.write_run(run_);
}

void run_state::advance_to(round_result next, const tensors& model) {
  const auto& method = *options_.strategy;
  metadata notes{{"round", std::to_string(next.round)}};
  if (!method.state.empty()) {
    write_tensors(folder_.strategy_state(next.round), method.state);
    notes["state_of"] = method.name();
  }
  next.model_hash = write_tensors(folder_.checkpoint(next.round), model, notes).hash;
  if (next.round > 0)
    next.training.duration = clock::now() - opened_;
  auto stored = load(folder_.checkpoint(next.round));
  if (options_.evaluate)
    next.central =
        users_code("the link's evaluate", [&] { return options_.evaluate(next.round, stored); });
  next.complete = next.round == 0 || options_.fraction_evaluate == 0;
  model_ = std::move(stored);
  record(next);
  folder_.tidy(next.round, options_.keep_checkpoints);
}

void run_state::record(const round_result& result) {
  folder_.write_round(result);
  history_.resize(result.round);
  history_.push_back(result);
  if (result.complete && options_.on_round)
    users_code("on_round", [&] { options_.on_round(result); });
}

std::vector<std::string> run_state::roster(const phase_plan& plan) const {
  const auto& task = plan.work.task;
  auto nodes = invited_nodes(folder_.root());
  // Who missed the training would only make the evaluation wait too.
  if (task.evaluate)
    for (const auto& each : history_.back().training.nodes)
      if (!each.absence.empty() && !each.failure)
        std::erase(nodes, each.node);
  const auto seed =
      (options_.seed << 33) + (std::uint64_t{task.round} << 1) + (task.evaluate ? 1 : 0);
  nodes = task.evaluate ? sample(nodes, options_.fraction_evaluate, 0, seed)
                        : sample(nodes, options_.fraction_train, options_.quorum, seed);
  // The invitations may have changed since these were sampled.
  for (const auto& [node, outcome] : plan.stored)
    if (std::ranges::find(nodes, node) == nodes.end())
      nodes.push_back(node);
  return nodes;
}

settings run_state::config(std::uint32_t round) const {
  return users_code("configure", [&] {
    auto values = options_.configure ? options_.configure(round) : settings{};
    values.insert(options_.config.begin(), options_.config.end());
    options_.strategy->configure(values);
    return values;
  });
}

std::optional<phase_plan> run_state::open_phase() {
  if (history_.empty())
    advance_to({}, model_);
  opened_ = clock::now();
  const auto& last = history_.back();
  if (last.complete && last.round >= options_.rounds) {
    folder_.clear_inboxes();
    return std::nullopt;
  }
  const auto round = last.complete ? last.round + 1 : last.round;
  const auto model_bytes = mapped_file{folder_.checkpoint(last.round)}.bytes().size();
  phase_plan plan{.work = {.task = {run_.id, round, !last.complete, last.model_hash},
                           .model_bytes = model_bytes,
                           .config = to_wire(config(round)),
                           .compression = static_cast<std::uint32_t>(options_.compression)},
                  .update_bytes_max = model_bytes + header_allowance(model_)};
  folder_.open_inbox(plan);
  plan.roster = roster(plan);
  return plan;
}

void run_state::close_phase(const wire::fl_task& task, std::vector<node_result> nodes) {
  for (const auto& each : nodes)
    if (!each.absence.empty())
      log::warn("link", "round {} {} without node {}: {}", task.round,
                task.evaluate ? "evaluates" : "trains", each.node, each.absence);
  if (!task.evaluate)
    return aggregate(task, {.nodes = std::move(nodes)});
  auto last = history_.back();
  last.evaluation.metrics = mean_metrics(reports_in(nodes));
  last.evaluation.nodes = std::move(nodes);
  last.evaluation.duration = clock::now() - opened_;
  last.complete = true;
  record(last);
}

void run_state::aggregate(const wire::fl_task& task, phase_result training) {
  auto updates = reports_in(training.nodes);
  if (updates.size() < options_.quorum) {
    quorum_not_met failure;
    for (const auto& each : training.nodes)
      if (!each.absence.empty())
        failure.missing.push_back({each.node, each.absence});
    for (auto asked = training.nodes.size(); asked < options_.quorum; ++asked)
      failure.missing.push_back({"another node", "too few are invited"});
    throw error{failure};
  }
  // Kept, these would fail every later try at the round.
  if (std::ranges::all_of(updates, [](const auto& each) { return each.num_examples == 0; }))
    folder_.clear_inboxes();
  else
    for (auto& each : updates)
      each.model = folder_.stored_update(task, each.node);
  auto before = options_.strategy->state;
  const auto next = aggregate_valid(*options_.strategy, model_, updates);
  training.metrics = mean_metrics(updates);
  try {
    advance_to({.round = task.round, .training = std::move(training)}, next);
  } catch (...) {
    // The caller may try the round again with the same strategy object.
    if (history_.back().round < task.round)
      options_.strategy->state = std::move(before);
    throw;
  }
}

} // namespace roost::fl
