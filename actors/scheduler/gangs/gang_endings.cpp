#include "actors/scheduler/gangs/gangs.hpp"

#include "actors/base/overloaded.hpp"
#include "actors/scheduler/graph/retry_policy.hpp"

#include <roost/value_writer.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

namespace roost::scheduler {

using namespace std::chrono_literals;

namespace {

/// After a failure that may only be a consequence, the other members get this long to report the
/// real cause.
constexpr nanoseconds grace = 250ms;
/// A member that has said that it fails gets this long to report how, and one that writes a
/// checkpoint to finish that.
constexpr nanoseconds report_patience = 60s;
constexpr std::uint32_t regroupings_max = 10;
/// Free restarts after kills and lost hosts: between two checkpoints, and in all.
constexpr std::uint32_t free_restarts_max = 10;
constexpr std::uint32_t free_runs_max = 1000;

/// A command's worker outlives it, and so blames it even for these.
bool was_killed(const error& cause) {
  const auto* crash = cause.get_if<worker_crashed>();
  return crash != nullptr && (crash->signal == SIGKILL || crash->signal == SIGTERM);
}

} // namespace

void gangs::cancel(task& gang) {
  gang.cancel_requested = true;
  graph_.touch(gang);
  stop_members(runs_.at(gang.id), false, {});
}

/// A function that throws keeps its sockets open until all others have ended, so no later failure
/// can be its consequence. A command's are closed already.
void gangs::failing(const wire::failing& news, time_point now) {
  const auto [its, member] = find(news.member);
  if (its == nullptr || member->failure_order != 0)
    return;
  member->failure_order = ++its->failures;
  member->failing_since = now;
  member->awaits_release = news.request;
  its->stop_at = earliest(its->stop_at, news.request != 0 ? now : now + grace);
}

void gangs::release_failing(run& failing) {
  if (std::ranges::all_of(failing.members,
                          [](const auto& x) { return x.ended || x.failure_order != 0; }))
    for (auto& each : failing.members)
      if (const auto request = std::exchange(each.awaits_release, 0))
        out_.send(each.client, wire::confirmed{request});
}

void gangs::regroup(task_id id) {
  if (const auto found = members_.find(id); found != members_.end())
    runs_.at(found->second.gang).members[found->second.rank].regroups = true;
}

void gangs::member_failed(task_id id, const error& failure, wire::blame blame, time_point now) {
  const auto [gang, rank] = members_.at(id);
  auto& failing = runs_.at(gang);
  const bool regroup = failing.members[rank].regroups || !failure;
  // A member that was returned unstarted because it was told to stop is no cause of failure.
  if (!failure && graph_.find(id)->cancel_requested)
    return;
  const auto order = failing.members[rank].failure_order;
  const bool may_be_provoked =
      order != 0 || (failing.first && failing.first->weight > standing::stopped);
  accuse(failing,
         {.weight = regroup ? standing::certain : standing_of(failure, may_be_provoked),
          .rank = rank,
          .cause = failure ? failure
                           : data_lost{{}, "its nanny left, or could not fetch one of its inputs"},
          .blame = blame,
          .regroup = regroup,
          .order = order},
         now);
}

void gangs::accuse(run& failing, suspect next, time_point now) {
  failing.stop_at = earliest(failing.stop_at, next.weight == standing::certain ? now : now + grace);
  next.order = next.order != 0 ? next.order : ++failing.failures;
  if (!failing.first || next.weight > failing.first->weight ||
      (next.weight == failing.first->weight && next.order < failing.first->order))
    failing.first = std::move(next);
}

void gangs::finished(const task& done) {
  if (!done.from || !done.from->part_of)
    return;
  const auto found = members_.find(done.id);
  if (found == members_.end())
    return;
  const auto [gang, rank] = found->second;
  auto& its = runs_.at(gang);
  // Count each member once: it finishes a second time if its result is lost with its host.
  its.ended += std::exchange(its.members[rank].ended, true) ? 0 : 1;
  if (done.outcome().error && !its.first)
    accuse(its, {.rank = rank, .cause = done.outcome().error}, {});
}

void gangs::stop_members(run& failing, bool spares_failing, time_point now) {
  failing.stop_at.reset();
  for (const auto& each : failing.members) {
    auto& x = *graph_.find(each.id);
    if (x.state != task_state::assigned)
      continue;
    // The checkpoint that it writes may be the last chance to keep the work.
    const bool is_busy = each.failure_order != 0 || each.is_writing;
    const auto since =
        each.failure_order != 0 ? each.failing_since : each.last_advance.value_or(now);
    if (const auto due = since + report_patience; spares_failing && is_busy && now < due)
      failing.stop_at = earliest(failing.stop_at, due);
    else
      hosts_.stop(x);
  }
}

void gangs::conclude(time_point now) {
  for (auto next = runs_.begin(); next != runs_.end();) {
    auto& [id, each] = *next;
    if (each.ended < each.members.size()) {
      // Until all have joined, no member can have made another fail, so there is no need to wait.
      if (each.stop_at && (*each.stop_at <= now || each.joined < each.members.size()))
        stop_members(each, !each.first || each.first->weight != standing::certain, now);
      if (each.failures > 0)
        release_failing(each);
      if (each.is_calling)
        conclude_call(each);
      ++next;
      continue;
    }
    auto over = runs_.extract(next++);
    if (auto* gang = graph_.find(over.key()); gang != nullptr && gang->unfinished())
      end(*gang, over.mapped());
    for (const auto& one : over.mapped().members) {
      members_.erase(one.id);
      graph_.release(gang_members, one.id);
    }
  }
  for (auto each = checkpoints_.begin(); each != checkpoints_.end();)
    if (const auto* gang = graph_.find(each->first); gang != nullptr && gang->unfinished()) {
      ++each;
    } else {
      each->second.drop_all();
      each = checkpoints_.erase(each);
    }
}

void gangs::end(task& gang, run& over) {
  if (const auto kept = checkpoints_.find(gang.id); kept != checkpoints_.end())
    kept->second.drop_incomplete();
  gang.extra().parts.clear();
  gang.usage = {.attempts = gang.usage.attempts + 1, .runs = over.attempt};
  for (const auto& each : over.members) {
    const auto& used = graph_.find(each.id)->usage;
    gang.usage.duration_ns = std::max(gang.usage.duration_ns, used.duration_ns);
    gang.usage.peak_bytes = std::max(gang.usage.peak_bytes, used.peak_bytes);
  }
  if (gang.cancel_requested)
    return graph_.fail(gang, gang.cancellation());
  if (over.first) {
    const auto& first = *over.first;
    const auto* planned =
        first.blame == wire::blame::drain ? first.cause.get_if<cancelled>() : nullptr;
    gang.note(planned != nullptr ? fmt::format("attempt {}: {}", over.attempt, planned->reason)
                                 : fmt::format("attempt {}: rank {}: {}", over.attempt, first.rank,
                                               first.cause.kind()));
    if (!restarts(gang, over, first))
      return graph_.fail(gang, gang_failed{{}, first.rank, first.cause});
    if (!first.regroup)
      announce_restart(gang, over, first);
    return graph_.requeue(gang);
  }
  value_encoder results;
  const auto items = results.root().list(over.members.size());
  for (std::size_t rank = 0; rank < over.members.size(); ++rank)
    items[rank].input(over.members[rank].id);
  graph_.finish(gang, {.value = results.flatten(), .references = results.inputs()}, 0);
}

bool gangs::restarts(task& gang, const run& over, const suspect& first) {
  auto& record = gang.extra().retry;
  const auto& spec = gang.from->spec;
  if (over.has_checkpointed)
    record.outside_failures = record.regroupings = 0;
  if (first.regroup || first.blame == wire::blame::drain) {
    gang.usage.attempts -= over.has_checkpointed ? 0 : 1;
    record.fresh = record.fresh || first.regroup;
    return !first.regroup ||
           (++record.regroupings <= regroupings_max && over.attempt < free_runs_max);
  }
  const auto kept = checkpoints_.find(gang.id);
  const bool can_resume = spec.gang.size_max > 0 || !spec.gang.checkpoint_directory.empty() ||
                          (kept != checkpoints_.end() && kept->second.has_any());
  const bool is_outside = first.blame == wire::blame::outside;
  if (can_resume && (is_outside || was_killed(first.cause)) && over.attempt < free_runs_max &&
      ++record.outside_failures <= free_restarts_max)
    return true;
  // Any other gang uses up a retry for an outside failure, since it must start from the beginning.
  if (is_outside || first.cause.is<stalled>())
    return ++record.own_failures <= spec.retries;
  return run_again(record, spec, first.cause, first.blame, hosts_.most_memory_for(*gang.from));
}

void gangs::announce_restart(const task& gang, run& over, const suspect& first) {
  const auto* planned = first.cause.get_if<cancelled>();
  const auto told = first.cause.message();
  const auto why = planned != nullptr ? planned->reason
                                      : fmt::format("rank {} failed: {}", first.rank,
                                                    told.substr(0, told.find('\n')));
  const auto kept = checkpoints_.find(gang.id);
  const bool resumes = kept != checkpoints_.end() && !kept->second.latest().empty();
  wire::output piece{.tenant = gang.from->tenant, .id = gang.id, .attempt = over.attempt};
  if (piece.bytes = over.streams[0].end_line(); !piece.bytes.empty())
    services_.announce(wire::output{piece});
  // As part of the next run, so that a client which keeps only the last run's output has it.
  piece.attempt = over.attempt + 1;
  piece.is_stderr = true;
  piece.bytes = fmt::format("{}roost: the gang starts again{}, because {}\n",
                            over.streams[1].end_line(), resumes ? " from its checkpoint" : "", why);
  services_.announce(std::move(piece));
}

} // namespace roost::scheduler
