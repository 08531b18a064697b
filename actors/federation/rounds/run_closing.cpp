// How `run_state` takes a phase's answers, and makes the next model of them.

#include "actors/federation/rounds/run_state.hpp"

#include "actors/base/log.hpp"
#include "actors/federation/checks.hpp"
#include "actors/federation/conversions.hpp"
#include "actors/federation/numbers.hpp"
#include "actors/federation/privacy/secure_link.hpp"
#include "actors/federation/records/documents.hpp"
#include "actors/federation/rounds/results.hpp"
#include "actors/federation/rounds/roster.hpp"
#include "actors/federation/storage/safetensors.hpp"
#include "actors/federation/tasks.hpp"

#include <algorithm>

namespace roost::fl {

namespace {

void add_masked(const array& masked, std::span<std::uint64_t> sum) {
  std::vector<std::uint64_t> block;
  for_each_block(sum.size(), [&](std::size_t first, std::size_t count) {
    block.resize(count);
    masked.copy_out(first, std::as_writable_bytes(std::span{block}));
    for (std::size_t i = 0; i < count; ++i)
      sum[first + i] += block[i];
  });
}

} // namespace

bool run_state::commit(const std::string& node, const wire::fl_receipt& answer) {
  const auto& task = answer.outcome.task;
  if (task != plan_.work_of(node).task) // Its buffered work has been given up meanwhile.
    return false;
  auto like = sent_.contents;
  if (open_.secure && !task.evaluate) {
    if (const auto fault = secure_round{open_}.fault_in(node, answer.outcome.peers); !fault.empty())
      throw rejection(node, fault);
    like = masked_layout(model_);
  } else if (task.model_hash != sent_.identity.hash) {
    like = load(folder_.checkpoint(task.round - 1));
  }
  audit_.write("received", node, answer.outcome);
  return folder_.commit(node, answer, &like);
}

/// Those who never connected, and in buffered rounds those who work on, have missed nothing.
void run_state::leave_out_strangers(std::vector<node_result>& nodes) const {
  std::erase_if(nodes, [&](const node_result& each) {
    return !each.absence.empty() && !each.failure &&
           (plan_.closes == closing::at_quorum ||
            (!is_member(open_, each.node) && each.absence == "not connected"));
  });
}

void run_state::close_phase(std::vector<node_result> nodes) {
  const auto& task = plan_.work.task;
  const bool has_quorum = task.evaluate || counted_in(nodes).size() >= plan_.quorum;
  if (has_quorum)
    leave_out_strangers(nodes);
  for (const auto& each : nodes)
    if (!each.absence.empty()) {
      log::warn("link", "round {} {} without node {}: {}", task.round,
                task.evaluate ? "evaluates" : "trains", each.node, each.absence);
      audit_.write("left out", {{"round", std::int64_t{task.round}},
                                {"task", name_of(task)},
                                {"node", each.node},
                                {"reason", each.absence}});
    }
  if (open_.secure && !task.evaluate)
    return close_secure_step(std::move(nodes));
  if (!has_quorum)
    throw too_few(nodes, plan_.quorum);
  if (!task.evaluate)
    return close_training(std::move(nodes));
  auto last = history_.back();
  last.evaluation.metrics = combine_metrics(counted_in(nodes), options_);
  last.evaluation.nodes = std::move(nodes);
  last.evaluation.duration = std::chrono::steady_clock::now() - opened_.value();
  last.complete = true;
  record(last);
}

std::vector<update> run_state::stored_updates(std::vector<node_result>& nodes) const {
  std::vector<update> updates;
  for (auto& each : nodes) {
    if (!each.absence.empty())
      continue;
    const auto& task = plan_.work_of(each.node).task;
    auto trained = folder_.stored_update(task, each.node);
    each.staleness = open_.round - task.round;
    if (each.staleness > 0)
      trained = rebased(model_, load(folder_.checkpoint(task.round - 1)), trained, each.staleness);
    updates.push_back({std::move(trained), options_.privacy ? 1 : each.num_examples, each.metrics,
                       each.node, each.texts});
  }
  return updates;
}

void run_state::close_training(std::vector<node_result> nodes) {
  auto updates = stored_updates(nodes);
  const auto& privacy = plan_.work.privacy;
  const auto discard = [&](const std::string& node) {
    folder_.discard(plan_.work_of(node).task, node);
  };
  if (privacy.clip > 0 && !privacy.at_node) {
    ledger_.spend(open_.round, sampling_rate());
    auto [mean, vote] = add_with_noise(
        model_, updates, privacy,
        open_.sampling_rate > 0 ? open_.expected_size : static_cast<double>(updates.size()));
    combine({.nodes = nodes}, {{std::move(mean)}}, vote);
  } else {
    const auto outliers = reject_outliers(model_, options_.outlier_factor, updates, nodes);
    // Kept, these updates would fail every later try at the round.
    if (updates.size() < plan_.quorum) {
      if (privacy.at_node)
        abandon_attempt(); // The ledger has to count the updates that replace them.
      std::ranges::for_each(outliers, discard);
      throw too_few(nodes, plan_.quorum);
    }
    if (std::ranges::all_of(updates, [](const auto& each) { return each.num_examples == 0; }))
      for (const auto& each : updates)
        discard(each.node);
    double vote = 0;
    if (privacy.adaptive)
      for (const auto& each : updates)
        vote += folder_.stored_outcome(plan_.work_of(each.node).task, each.node).clip_vote /
                static_cast<double>(updates.size());
    combine({.nodes = nodes}, std::move(updates), vote);
  }
  if (options_.buffer_size > 0) // Their inboxes may stay for the sake of slower nodes.
    for (const auto& each : nodes)
      discard(each.node);
}

void run_state::close_secure_step(std::vector<node_result> nodes) {
  const auto& task = plan_.work.task;
  const auto sum_file = folder_.root() / "masked-sum.safetensors";
  secure_round steps{open_};
  secure_round::answers answers;
  for (const auto& each : counted_in(nodes))
    answers[each.node] = folder_.stored_outcome(task, each.node).peers;
  auto so_far = open_.so_far.empty() ? round_result{} : parse_round(open_.so_far, sum_file);
  auto& ended = so_far.training.nodes;
  if (task.step != wire::fl_step::unmask)
    for (auto& each : nodes)
      if (!each.absence.empty() || has_update(task))
        ended.push_back(each);
  std::ranges::sort(ended, {}, &node_result::node);
  if (answers.size() < plan_.quorum) {
    abandon_attempt(); // Who has dropped out cannot come back into it.
    throw too_few(task.step == wire::fl_step::unmask ? nodes : ended, 0);
  }
  if (has_update(task)) {
    auto sum = masked_layout(model_);
    for (const auto& [node, unused] : answers)
      add_masked(folder_.stored_update(task, node).at(masked_name),
                 sum[masked_name].edit<std::uint64_t>());
    write_tensors(sum_file, sum);
  }
  if (task.step != wire::fl_step::unmask) {
    steps.advance(answers);
    open_.so_far = to_json(so_far);
    return store_open_round();
  }
  auto sum = load(sum_file);
  const auto words = sum[masked_name].edit<std::uint64_t>();
  if (options_.privacy && !options_.privacy->at_node)
    ledger_.spend(open_.round, 1);
  decoded_sum decoded;
  try {
    decoded = decode_sum(model_, words, steps.unmask(answers, words), plan_.work.privacy);
  } catch (const error&) {
    abandon_attempt();
    throw;
  }
  combine(std::move(so_far.training), {{std::move(decoded.mean.model), decoded.weight}},
          decoded.mean.vote);
  on_disk([&] { std::filesystem::remove(sum_file); });
}

void run_state::combine(phase_result training, std::vector<update> updates, double mean_vote) {
  auto& method = *options_.strategy;
  auto before = method.state;
  round_result next{.round = open_.round,
                    .training = std::move(training),
                    .strategy = method.description(),
                    .config = from_wire(open_.config),
                    .secure_aggregation = open_.secure};
  if (const auto& privacy = options_.privacy) {
    const auto clip = plan_.work.privacy.clip;
    next.privacy = {ledger_.epsilon(), privacy->delta, clip,
                    privacy->target_quantile ? next_clip(clip, mean_vote, *privacy->target_quantile)
                                             : clip};
  }
  const auto model = aggregate_valid(method, model_, updates);
  try {
    // A strategy may have left updates out. A mean of several has no node's name.
    auto counted = counted_in(next.training.nodes);
    std::erase_if(counted, [&](const node_result& each) {
      return std::ranges::none_of(updates,
                                  [&](auto& x) { return x.node.empty() || x.node == each.node; });
    });
    next.training.metrics = combine_metrics(counted, options_);
    advance_to(std::move(next), model);
  } catch (...) {
    // The caller may try the round again with the same strategy object.
    if (history_.back().round < open_.round)
      method.state = std::move(before);
    throw;
  }
}

void run_state::advance_to(round_result next, const tensors& model) {
  const auto& method = *options_.strategy;
  metadata notes{{"round", std::to_string(next.round)}};
  if (!method.state.empty()) {
    write_tensors(folder_.strategy_state(next.round), method.state);
    notes["state_of"] = method.name();
  }
  next.model_hash = write_tensors(folder_.checkpoint(next.round), model, notes).hash;
  if (opened_)
    next.training.duration = std::chrono::steady_clock::now() - *opened_;
  auto stored = load(folder_.checkpoint(next.round));
  if (options_.evaluate)
    next.central =
        users_code("the link's evaluate", [&] { return options_.evaluate(next.round, stored); });
  next.complete = next.round == 0 || options_.fraction_evaluate == 0;
  model_ = std::move(stored);
  settings facts{{"round", std::int64_t{next.round}}, {"xxh128", next.model_hash}};
  if (next.privacy)
    facts["epsilon"] = next.privacy->epsilon;
  audit_.write("model", facts);
  record(next);
  std::set<std::uint32_t> in_use;
  for (const auto& each : open_.pending)
    in_use.insert(each.work.task.round - 1);
  folder_.tidy(next.round, options_.keep_checkpoints, in_use);
}

void run_state::record(const round_result& result) {
  folder_.write_round(result);
  history_.resize(result.round);
  history_.push_back(result);
  opened_.reset();
  if (result.complete && options_.on_round)
    users_code("on_round", [&] { options_.on_round(result); });
}

} // namespace roost::fl
