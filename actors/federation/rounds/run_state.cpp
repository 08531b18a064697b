#include "actors/federation/rounds/run_state.hpp"

#include "actors/base/log.hpp"
#include "actors/federation/checks.hpp"
#include "actors/federation/conversions.hpp"
#include "actors/federation/differences.hpp"
#include "actors/federation/privacy/secure_link.hpp"
#include "actors/federation/records/keys.hpp"
#include "actors/federation/rounds/options.hpp"
#include "actors/federation/rounds/results.hpp"
#include "actors/federation/rounds/roster.hpp"
#include "actors/federation/storage/safetensors.hpp"
#include "actors/federation/strategies/scaffold.hpp"

#include <algorithm>

namespace roost::fl {

namespace {

/// In buffered rounds, a node that is further behind gets the newest model instead.
constexpr std::uint32_t staleness_max = 100;

/// An update in any encoding is no larger than the model, but for its header.
std::uint64_t header_allowance(const tensors& model) {
  std::uint64_t bytes = 4096;
  for (const auto& [name, values] : model)
    bytes += 256 + 6 * name.size();
  return bytes;
}

/// A resumed run does not fall back to defaults that protect it less.
link_options with_past(link_options options) {
  if (options.directory.empty())
    return options;
  const path root = options.directory;
  if (options.model.empty() && names_in(root / "history").empty())
    refuse("there is no run to resume in {}, and no initial model", options.directory);
  const auto last = read_record<wire::fl_open_round>(root / "open-round");
  if (last && options.quorum == 0 && options.min_nodes <= 1 && options.buffer_size == 0)
    options.quorum = last->quorum;
  if (last && !options.strategy)
    if (const auto history = link_folder{root}.read_history(); history.size() > 1)
      if (const auto& used = history.back().strategy; !used.empty() && used != "FedAvg")
        refuse("the run in {} has the strategy {}; give that again, or FedAvg to change it",
               options.directory, used);
  return options;
}

/// What a round's updates depend on. If it changes, those that are stored do not count.
std::string settings_of_round(const link_options& options) {
  return fmt::format("{} {}{}", options.strategy->description(), to_json(options.config),
                     options.secure_aggregation ? " with secure aggregation" : "");
}

std::uint64_t seed_for(const link_options& options, const wire::fl_task& task) {
  return (options.seed << 33) + (std::uint64_t{task.round} << 1) + (task.evaluate ? 1 : 0);
}

} // namespace

run_state::run_state(link_options options)
    : round_protocol{with_past(std::move(options))}, history_{folder_.read_history()},
      ledger_{folder_.root() / "ledger", options_.privacy, history_.size() > 1},
      open_{read_record<wire::fl_open_round>(folder_.root() / "open-round")
                .value_or(wire::fl_open_round{})},
      model_{std::exchange(options_.model, {})} {
  if (const auto& privacy = options_.privacy; privacy && privacy->max_epsilon)
    if (const auto least =
            epsilon_after(1, privacy->noise_multiplier, privacy->delta, options_.fraction_train);
        least > *privacy->max_epsilon)
      refuse("one round alone spends an epsilon of {:.3g}, and max_epsilon is {}; raise it or "
             "noise_multiplier",
             least, *privacy->max_epsilon);
  if (!history_.empty())
    resume();
  audit_.write("started", summary_of(options_));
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
  if (resumes_ && open_.round == 0) // Version 1 did not record who had connected.
    open_.members = invited_nodes(folder_.root());
  if (open_.secure && !options_.secure_aggregation)
    refuse("the run in {} has secure aggregation, and cannot go on without it", options_.directory);
  log::info("link", "link.resuming after round {} in {}", last.round, options_.directory);
}

settings run_state::config(std::uint32_t round) const {
  return users_code("configure", [&] {
    auto values = options_.configure ? options_.configure(round) : settings{};
    values.insert(options_.config.begin(), options_.config.end());
    options_.strategy->configure(values);
    return values;
  });
}

void run_state::start_new_round() {
  const auto& last = history_.back();
  auto pending = std::move(open_.pending);
  std::erase_if(pending, [&](const wire::fl_assignment& each) {
    return options_.buffer_size == 0 || last.round - each.work.task.round >= staleness_max ||
           std::ranges::count(last.training.nodes, each.node, &node_result::node) > 0;
  });
  open_ = {.round = last.round + 1,
           .members = std::move(open_.members),
           .away = std::move(open_.away),
           .pending = std::move(pending)};
}

bool run_state::begin_round(const node_set& connected) {
  const auto& last = history_.back();
  const auto wanted = settings_of_round(options_);
  const auto& privacy = options_.privacy;
  const bool is_new = open_.round <= last.round;
  const bool is_new_attempt = is_new || open_.settings != wanted;
  if (!open_.settings.empty() && open_.settings != wanted)
    log::warn("link", "from round {} on the run has {}, in place of {}", last.round + 1, wanted,
              open_.settings);
  if (is_new) {
    note_attendance(open_, last.training.nodes);
    note_attendance(open_, last.evaluation.nodes);
    start_new_round();
  }
  note_connections(open_, connected);
  // A node that adds its own noise gains nothing from a sample that the link knows.
  if (is_new && privacy && !privacy->at_node && !options_.secure_aggregation &&
      options_.fraction_train < 1)
    draw_secret_sample(open_, invited_nodes(folder_.root()), options_.fraction_train);
  if (privacy && privacy->max_epsilon && (is_new_attempt || !privacy->at_node))
    if (const auto next = ledger_.epsilon_with(open_.round, sampling_rate());
        next > *privacy->max_epsilon) {
      ending_ = fmt::format("round {} would take epsilon from {:.4g} to {:.4g}, past max_epsilon",
                            open_.round, ledger_.epsilon(), next);
      log::warn("link", "the run ends: {}", ending_);
      return false;
    }
  if (!is_new_attempt)
    return true;
  open_.config = to_wire(config(open_.round));
  if (privacy && privacy->at_node)
    ledger_.spend(open_.round, 1);
  open_.attempt += is_new ? 0 : 1;
  open_.settings = wanted;
  open_.quorum = options_.quorum;
  open_.secure = options_.secure_aggregation;
  open_.step = open_.secure ? wire::fl_step::keys : wire::fl_step::work;
  open_.ring.clear();
  open_.so_far.clear();
  std::erase_if(open_.pending,
                [&](const auto& each) { return each.work.task.round == open_.round; });
  if (options_.buffer_size > 0) {
    const auto work = work_for({run_.id, open_.round, false, {}, open_.attempt});
    for (const auto& node : open_.members)
      if (std::ranges::count(open_.pending, node, &wire::fl_assignment::node) == 0)
        open_.pending.push_back({node, work});
  }
  store_open_round();
  return true;
}

void run_state::abandon_attempt() {
  open_.settings.clear();
  store_open_round();
}

wire::fl_work run_state::work_for(const wire::fl_task& task) {
  const auto& last = history_.back();
  if (sent_.of != last.model_hash) {
    const auto file = folder_.checkpoint(last.round);
    sent_ = {last.model_hash,
             with_controls(model_, options_.strategy->controls(model_)),
             file,
             {last.model_hash, mapped_file{file}.bytes().size()}};
    if (sent_.contents.size() > model_.size()) {
      sent_.file = folder_.root() / "sent.safetensors";
      sent_.identity = write_tensors(sent_.file, sent_.contents);
    }
  }
  wire::fl_work work{.task = task,
                     .model_bytes = sent_.identity.bytes,
                     .config = task.evaluate ? to_wire(config(task.round)) : open_.config,
                     .compression = static_cast<std::uint32_t>(options_.compression),
                     .secure = options_.secure_aggregation,
                     .round_size = static_cast<std::uint32_t>(open_.ring.size())};
  work.task.model_hash = sent_.identity.hash;
  if (const auto& privacy = options_.privacy)
    work.privacy = {last.privacy ? last.privacy->next_clip : privacy->clip,
                    privacy->noise_multiplier, privacy->at_node,
                    privacy->target_quantile.has_value()};
  return work;
}

void run_state::plan_pending(phase_plan& plan) {
  const auto& counted = history_.back().training.nodes;
  for (const auto& [node, work] : open_.pending) {
    if (options_.buffer_size == 0 ||
        (plan.work.task.evaluate && std::ranges::count(counted, node, &node_result::node) > 0))
      continue;
    plan.own_work[node] = work;
    plan.models[work.task.model_hash] = folder_.checkpoint(work.task.round - 1);
  }
}

void run_state::plan_training(phase_plan& plan) {
  plan.quorum = options_.quorum;
  if (options_.buffer_size > 0)
    plan.closes = closing::at_quorum;
  if (open_.secure)
    plan.update_bytes_max = 8 * count_elements(model_) + header_allowance({});
  if (open_.secure && open_.step != wire::fl_step::keys) {
    const secure_round steps{open_};
    for (auto& [node, peers] : steps.requests()) {
      plan.roster.push_back(node);
      plan.own_work.emplace(node, plan.work).first->second.peers = std::move(peers);
    }
    plan.quorum =
        std::max(steps.threshold(), open_.step == wire::fl_step::unmask ? 0 : plan.quorum);
  } else if (open_.sampling_rate > 0) {
    // A round that depended on the size of its sample would give that size away.
    plan.roster = open_.sample;
    plan.quorum = std::min(plan.quorum, plan.roster.size());
  } else {
    choose_roster(plan, open_, invited_nodes(folder_.root()), options_.fraction_train,
                  seed_for(options_, plan.work.task));
  }
}

void run_state::plan_evaluation(phase_plan& plan) {
  auto candidates = invited_nodes(folder_.root());
  const auto& trained = history_.back().training.nodes;
  // Who missed the training would only make the evaluation wait too.
  std::erase_if(candidates, [&](const std::string& node) {
    const auto found = std::ranges::find(trained, node, &node_result::node);
    return plan.own_work.contains(node) ||
           (found != trained.end() && !found->absence.empty() &&
            (!found->failure || found->failure.is<access_denied>()));
  });
  choose_roster(plan, open_, candidates, options_.fraction_evaluate,
                seed_for(options_, plan.work.task));
  plan.quorum = std::min<std::size_t>(1, plan.roster.size() - plan.absent.size());
}

std::optional<phase_plan> run_state::open_phase(const node_set& connected) {
  if (history_.empty())
    advance_to({}, model_);
  opened_ = opened_.value_or(std::chrono::steady_clock::now());
  const auto& last = history_.back();
  if (last.complete && (last.round >= options_.rounds || !begin_round(connected))) {
    folder_.clear_inboxes();
    audit_.write("finished", {{"round", std::int64_t{last.round}}, {"reason", ending_}});
    return std::nullopt;
  }
  if (!last.complete) {
    note_attendance(open_, last.training.nodes);
    note_connections(open_, connected);
  }
  phase_plan plan{
      .work = work_for(
          last.complete ? wire::fl_task{run_.id, open_.round, false, {}, open_.attempt, open_.step}
                        : wire::fl_task{run_.id, last.round, true}),
      .update_bytes_max = sent_.identity.bytes + header_allowance(sent_.contents),
      .models = {{sent_.identity.hash, sent_.file}},
      .wait_min = options_.liveness,
      .slowest_answer = slowest_answer(history_)};
  plan_pending(plan);
  folder_.open_inboxes(plan, options_.buffer_size > 0 ? plan_ : plan);
  if (last.complete)
    plan_training(plan);
  else
    plan_evaluation(plan);
  auto asked = plan.roster;
  std::erase_if(asked, [&](const auto& node) { return plan.work_of(node).task != plan.work.task; });
  audit_.write("asked", asked, plan.work);
  return plan_ = std::move(plan);
}

} // namespace roost::fl
