// Running gangs' checkpoints, and the restarts at which gangs move and grow.

#include "actors/scheduler/gangs/gangs.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roost::scheduler {

using namespace std::chrono_literals;

namespace {

/// Room that comes and goes between two tasks is not worth a restart.
constexpr nanoseconds room_age_min = 1s;
/// A member that is further ahead than this has surely been left alone with its checkpoints.
constexpr std::uint64_t checkpoint_lead_max = 16;

} // namespace

gang_checkpoints& gangs::checkpoints_of(task_id gang) {
  return checkpoints_.try_emplace(gang, graph_, copies_).first->second;
}

void gangs::advance(const wire::advance& news, time_point now) {
  const auto [its, member] = find(news.member);
  if (its == nullptr)
    return;
  member->last_advance = now;
  if (news.checkpoint != 0 && std::exchange(member->is_writing, news.is_writing) && its->stop_at)
    its->stop_at = now;
  const auto [id, rank] = members_.at(news.member);
  const auto* gang = graph_.find(id);
  if (news.checkpoint <= member->checkpoints || gang == nullptr || !gang->unfinished())
    return;
  member->checkpoints = news.checkpoint;
  if (!news.state) {
    checkpoints_of(id).add_external();
    return checkpoint_completed(*gang, *its, now);
  }
  if (checkpoints_of(id).add(news.checkpoint, rank, its->members.size(), news.state))
    return checkpoint_completed(*gang, *its, now);
  if (news.checkpoint != checkpoint_lead_max + 1)
    return;
  const auto idle = std::ranges::find(its->members, 0U, &gang_member_state::checkpoints);
  if (idle != its->members.end() && !its->has_checkpointed)
    accuse(*its,
           {.weight = standing::certain,
            .rank = rank,
            .cause =
                invalid_request{
                    {},
                    fmt::format(
                        "rank {} has made {} checkpoints and rank {} none, so none counts; every "
                        "member must make each one, with no state if rank 0's serves for it",
                        rank, news.checkpoint, idle - its->members.begin())}},
           now);
}

std::size_t gangs::size_after_restart(const task& gang) const {
  return plan_gang(gang,
                   hosts_with(hosts_, [&](const lease& x) { return x.need->part_of != gang.id; }))
      .size();
}

bool gangs::is_draining(const run& working) const {
  return std::ranges::any_of(working.members, [&](const auto& each) {
    const auto* where = hosts_.find_host(each.host);
    return where != nullptr && where->draining;
  });
}

bool gangs::can_grow(const task& gang, const run& working) const {
  return working.members.size() < gang.from->spec.gang.size_max && waiting_.empty() &&
         size_after_restart(gang) > working.members.size();
}

void gangs::review_size(const task& gang, run& working, time_point now) {
  using enum checkpoint_reason;
  working.has_room_since =
      can_grow(gang, working) ? std::optional{working.has_room_since.value_or(now)} : std::nullopt;
  const bool has_room = working.has_room_since && now >= *working.has_room_since + room_age_min;
  const auto reason = is_draining(working) ? drain : has_room ? growth : none;
  if (std::exchange(working.must_call_again, false) ||
      (reason > working.called_for && !working.is_calling)) {
    working.called_for = reason;
    call_for_checkpoint(working);
  }
}

/// Members must all see `should_checkpoint` turn true at the same step, or their states would not
/// fit together. So each first says how often it has read it, and reads no further until it hears
/// which reading is the first that none has made.
void gangs::call_for_checkpoint(run& working) {
  working.is_calling = true;
  ++working.call_round;
  for (auto& each : working.members) {
    each.readings.reset();
    if (!each.ended)
      out_.send(each.client, wire::checkpoint_call{each.id, working.call_round});
  }
}

void gangs::take_readings(const wire::readings& answer) {
  if (const auto [its, member] = find(answer.member);
      its != nullptr && answer.round == its->call_round)
    member->readings = answer.count;
}

void gangs::conclude_call(run& working) {
  std::uint64_t most = 0;
  for (const auto& each : working.members) {
    if (!each.ended && !each.readings)
      return;
    most = std::max(most, each.readings.value_or(0));
  }
  working.is_calling = false;
  for (const auto& each : working.members)
    if (!each.ended)
      out_.send(each.client, wire::checkpoint_call{each.id, working.call_round, most + 1});
}

void gangs::checkpoint_completed(const task& gang, run& working, time_point now) {
  using enum checkpoint_reason;
  working.has_checkpointed = true;
  if (working.called_for == none || !working.is_working() || working.ended > 0)
    return;
  const auto size = size_after_restart(gang);
  const bool moves = working.called_for == drain && size > 0;
  if (!moves && !(working.called_for == growth && can_grow(gang, working))) {
    // With nowhere to go, a gang works on until its host stops it.
    working.called_for = working.called_for == drain ? drain : none;
    return;
  }
  accuse(working,
         {.weight = standing::certain,
          .cause = cancelled{{},
                             moves ? std::string{"one of its hosts is draining"}
                                   : fmt::format("there is room for {} members", size)},
          .blame = wire::blame::drain},
         now);
}

std::vector<waiting_group> gangs::growing() const {
  std::vector<waiting_group> all;
  for (const auto& [id, each] : runs_)
    if (const auto* gang = graph_.find(id);
        gang != nullptr && gang->unfinished() && each.has_checkpointed) {
      const auto& shape = gang->from->spec.gang;
      if (const auto size = static_cast<std::uint32_t>(each.members.size()); size < shape.size_max)
        all.push_back({gang, member_demand(*gang), shape.size_max - size, shape.one_per_host});
    }
  return all;
}

} // namespace roost::scheduler
