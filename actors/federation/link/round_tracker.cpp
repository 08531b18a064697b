#include "actors/federation/link/round_tracker.hpp"

#include "actors/federation/checks.hpp"
#include "actors/federation/conversions.hpp"
#include "actors/federation/tasks.hpp"

#include <roost/units.hpp>

#include <algorithm>
#include <cmath>

namespace roost::fl {

namespace {

/// A late node gets this many times as long as the slowest answer took.
constexpr double patience_factor = 3;

/// A node's error as the link keeps it: under the node's name, and of a bounded size.
error reported(const std::string& node, const error& failure) {
  if (encode_error(failure).size() > round_tracker::failure_bytes_max)
    return task_failed{{.host = node},
                       std::string{failure.kind().substr(0, 100)},
                       failure.message().substr(0, round_tracker::failure_bytes_max / 4)};
  auto context = failure.context();
  context.host = node;
  return failure.with_context(std::move(context));
}

} // namespace

round_tracker::round_tracker(phase_plan plan, std::optional<time_point> deadline)
    : plan_{std::move(plan)}, deadline_{deadline} {
  for (const auto& node : plan_.roster)
    members_[node].is_awaited = !plan_.absent.contains(node);
  for (const auto& [node, work] : plan_.own_work)
    members_.try_emplace(node, member{.is_on_roster = false});
  for (auto& [node, who] : members_)
    if (const auto found = plan_.stored.find(node); found != plan_.stored.end()) {
      who.at = stage::done;
      who.outcome = found->second;
    } else if (const auto part = plan_.partial.find(node); part != plan_.partial.end()) {
      who.arrived = part->second;
    }
}

void round_tracker::take_over(const round_tracker& previous) {
  for (auto& [node, who] : members_)
    if (const auto before = previous.members_.find(node);
        before != previous.members_.end() &&
        previous.plan_.work_of(node).task == plan_.work_of(node).task) {
      who.is_on_roster = std::exchange(who, before->second).is_on_roster;
    }
}

void round_tracker::note_time(time_point now) {
  for (auto& [node, who] : members_) {
    who.asked = who.asked.value_or(now);
    if (who.at == stage::done && !who.took) {
      who.took = now - *who.asked;
      plan_.slowest_answer = std::max(plan_.slowest_answer, *who.took);
    }
  }
  if (!is_decided())
    late_from_.reset();
  else if (!late_from_ || has_moved_)
    late_from_ = now;
  has_moved_ = false;
}

std::size_t round_tracker::count(stage at) const {
  return static_cast<std::size_t>(std::ranges::count_if(members_, [&](const auto& each) {
    return each.second.is_on_roster && each.second.at == at;
  }));
}

/// Whether waiting can no longer make the difference between a quorum and none. An evaluation
/// changes no model, so it also gives up on nodes that are not connected.
bool round_tracker::is_decided() const {
  return count(stage::done) >= plan_.quorum ||
         plan_.roster.size() - count(stage::failed) < plan_.quorum ||
         (plan_.work.task.evaluate && std::ranges::none_of(
                                          members_,
                                          [](const auto& each) {
                                            return each.second.is_on_roster &&
                                                   each.second.connected &&
                                                   each.second.at < stage::done;
                                          }));
}

std::optional<time_point> round_tracker::deadline() const {
  if (deadline_ || !late_from_ || plan_.wait_min == seconds{0})
    return deadline_;
  return *late_from_ + std::chrono::ceil<std::chrono::nanoseconds>(
                           std::max(plan_.wait_min, patience_factor * plan_.slowest_answer));
}

bool round_tracker::is_connected(const std::string& node) const {
  const auto found = members_.find(node);
  return found != members_.end() && found->second.connected;
}

void round_tracker::delivered(const std::string& node, std::uint64_t model_bytes) {
  if (auto* who = open_member(node); who != nullptr && model_bytes > who->downloaded) {
    who->downloaded = model_bytes;
    has_moved_ = true;
  }
}

round_tracker::member* round_tracker::open_member(const std::string& node) {
  const auto found = members_.find(node);
  return found != members_.end() && found->second.at < stage::committing ? &found->second : nullptr;
}

void round_tracker::order(const std::string& node, wire::fl_duty duty) {
  const auto& own = plan_.work_of(node);
  const auto work = duty == wire::fl_duty::work ? own : wire::fl_work{.task = own.task};
  effects_.emplace_back(tell{node, wire::fl_order{duty, work}});
}

void round_tracker::connected(const std::string& node) {
  const auto found = members_.find(node);
  if (found == members_.end())
    return order(node, wire::fl_duty::rest);
  auto& who = found->second;
  if (who.is_revoked && !who.in_commit) {
    who = {.is_on_roster = who.is_on_roster};
    effects_.emplace_back(discard{node});
  }
  who.connected = who.is_awaited = true;
  who.need_told = false;
  order(node, who.at < stage::done ? wire::fl_duty::work : wire::fl_duty::rest);
}

void round_tracker::disconnected(const std::string& node) {
  if (const auto found = members_.find(node); found != members_.end())
    found->second.connected = false;
}

void round_tracker::revoked(const std::string& node) {
  const auto found = members_.find(node);
  if (found != members_.end() && !std::exchange(found->second.is_revoked, true))
    fail(node, found->second, access_denied{{}, "the key of node " + node + " has been revoked"});
}

void round_tracker::on(const std::string& node, const wire::fl_holding& holding) {
  auto* who = open_member(node);
  const auto& work = plan_.work_of(node);
  if (who == nullptr || holding.task != work.task)
    return;
  who->model_bytes = std::min(holding.model_bytes, work.model_bytes);
  who->at = who->model_bytes < work.model_bytes ? stage::downloading : stage::working;
}

std::string round_tracker::fault_in(const wire::fl_outcome& outcome) const {
  if (auto fault =
          report_fault(outcome.num_examples, from_wire(outcome.metrics), texts_in(outcome.metrics));
      !fault.empty())
    return fault;
  if (!std::isfinite(outcome.clip_vote))
    return "its vote on the clip is NaN or infinite";
  if (!has_update(outcome.task))
    return {};
  if (!is_hash(outcome.update_hash) || outcome.update_bytes == 0)
    return "it has no tensors";
  if (outcome.update_bytes > plan_.update_bytes_max)
    return fmt::format("it has {} bytes, and an update of this model has at most {}",
                       outcome.update_bytes, plan_.update_bytes_max);
  return {};
}

void round_tracker::on(const std::string& node, const wire::fl_offer& offer) {
  auto* who = open_member(node);
  const auto& outcome = offer.outcome;
  if (who == nullptr || outcome.task != plan_.work_of(node).task)
    return;
  if (outcome.failure)
    return fail(node, *who, reported(node, without_objects(outcome.failure)));
  if (const auto fault = fault_in(outcome); !fault.empty())
    return fail(node, *who, rejection(node, fault));
  who->outcome = {.task = outcome.task,
                  .num_examples = outcome.num_examples,
                  .metrics = to_wire(from_wire(outcome.metrics), texts_in(outcome.metrics)),
                  .clip_vote = outcome.clip_vote};
  if (outcome.task.step != wire::fl_step::work)
    who->outcome.peers = outcome.peers;
  if (!has_update(outcome.task))
    return begin_commit(node, *who);
  who->outcome.update_hash = outcome.update_hash;
  who->outcome.update_bytes = outcome.update_bytes;
  if (who->arrived.hash != outcome.update_hash || who->arrived.bytes > outcome.update_bytes) {
    effects_.emplace_back(discard{node});
    who->arrived = {outcome.update_hash, 0};
    who->need_told = false;
  }
  ask_for_update(node, *who);
}

void round_tracker::ask_for_update(const std::string& node, member& who) {
  who.at = stage::uploading;
  if (!std::exchange(who.need_told, true))
    effects_.emplace_back(tell{node, wire::fl_need{who.arrived.hash, who.arrived.bytes}});
}

bool round_tracker::admit(const std::string& node, const wire::fl_chunk& chunk, std::size_t bytes) {
  auto* who = open_member(node);
  if (who == nullptr || who->at != stage::uploading || chunk.hash != who->arrived.hash ||
      chunk.offset != who->arrived.bytes)
    return false;
  if (bytes > who->outcome.update_bytes - who->arrived.bytes) {
    fail(node, *who, rejection(node, "it is longer than was announced"));
    return false;
  }
  who->arrived.bytes += bytes;
  has_moved_ = has_moved_ || who->arrived.bytes > who->uploaded;
  who->uploaded = std::max(who->uploaded, who->arrived.bytes);
  return true;
}

void round_tracker::on(const std::string& node, const wire::fl_commit& request) {
  auto* who = open_member(node);
  if (who == nullptr || who->at != stage::uploading || request.update_hash != who->arrived.hash)
    return;
  if (who->arrived.bytes == who->outcome.update_bytes)
    begin_commit(node, *who);
  else
    fail(node, *who, rejection(node, "it is shorter than was announced"));
}

void round_tracker::begin_commit(const std::string& node, member& who) {
  who.at = stage::committing;
  who.in_commit = true;
  effects_.emplace_back(commit{node, who.outcome});
}

void round_tracker::stored(const std::string& node) {
  auto& who = members_.at(node);
  who.in_commit = false;
  if (who.at != stage::committing)
    return;
  who.at = stage::done;
  order(node, wire::fl_duty::rest);
}

void round_tracker::damaged(const std::string& node) {
  auto& who = members_.at(node);
  if (who.at != stage::committing || ++who.damaged_uploads == damaged_uploads_max)
    return rejected(node, rejection(node, fmt::format("{} times, its bytes did not match its hash",
                                                      damaged_uploads_max)));
  who.in_commit = who.need_told = false;
  who.arrived.bytes = 0;
  effects_.emplace_back(discard{node});
  ask_for_update(node, who);
}

void round_tracker::rejected(const std::string& node, const error& why) {
  auto& who = members_.at(node);
  who.in_commit = false;
  if (who.at == stage::committing)
    fail(node, who, why);
}

void round_tracker::fail(const std::string& node, member& who, const error& why) {
  // What is stored, or is being stored, goes with the rest of the round.
  if (!who.in_commit && who.at != stage::done)
    effects_.emplace_back(discard{node});
  who.at = stage::failed;
  who.outcome = {.failure = why};
  order(node, wire::fl_duty::rest);
}

bool round_tracker::may_close(time_point now) const {
  if (plan_.closes == closing::at_any_answer)
    return count(stage::done) + count(stage::failed) > 0;
  if (plan_.closes == closing::at_quorum && count(stage::done) >= plan_.quorum)
    return true;
  const auto end = deadline();
  const bool overdue = end && *end <= now;
  const bool decided = is_decided();
  return std::ranges::all_of(members_, [&](const auto& each) {
    const member& who = each.second;
    return !who.is_on_roster ||
           (!who.in_commit && (overdue || who.at >= stage::done || (decided && !who.is_awaited)));
  });
}

std::string round_tracker::absence(const member& who) const {
  const auto* gone = who.connected ? "" : ", and not connected";
  switch (who.at) {
  case stage::asked:
    return who.connected ? "silent since it was asked" : "not connected";
  case stage::downloading:
    return fmt::format("still downloading the model, with {} of {}{}", format_size(who.model_bytes),
                       format_size(plan_.work.model_bytes), gone);
  case stage::working:
    return fmt::format("still {}{}", plan_.work.task.evaluate ? "evaluating" : "training", gone);
  case stage::uploading:
  case stage::committing:
    return fmt::format("still uploading, with {} of {}{}", format_size(who.arrived.bytes),
                       format_size(who.outcome.update_bytes), gone);
  case stage::failed:
    return fmt::format("{}: {}", who.outcome.failure.kind(), who.outcome.failure.message());
  case stage::done:
    break;
  }
  return {};
}

std::vector<node_result> round_tracker::results() const {
  std::vector<node_result> all;
  for (const auto& [node, who] : members_)
    if (who.is_on_roster && who.at == stage::done)
      all.push_back({.node = node,
                     .num_examples = who.outcome.num_examples,
                     .metrics = from_wire(who.outcome.metrics),
                     .update_bytes = who.outcome.update_bytes,
                     .texts = texts_in(who.outcome.metrics),
                     .duration = who.took.value_or(seconds{0})});
    else if (who.is_on_roster)
      all.push_back({.node = node, .absence = absence(who), .failure = who.outcome.failure});
  return all;
}

node_progress round_tracker::progress(const std::string& node) const {
  constexpr std::array names{"asked",      "downloading", "working", "uploading",
                             "committing", "done",        "failed"};
  const auto found = members_.find(node);
  if (found == members_.end())
    return {.node = node, .stage = "idle"};
  const auto& who = found->second;
  node_progress made{node, who.connected, names.at(static_cast<std::size_t>(who.at))};
  if (who.at == stage::downloading)
    std::tie(made.bytes, made.bytes_total) =
        std::pair{who.model_bytes, plan_.work_of(node).model_bytes};
  else if (who.at == stage::uploading)
    std::tie(made.bytes, made.bytes_total) = std::pair{who.arrived.bytes, who.outcome.update_bytes};
  return made;
}

} // namespace roost::fl
