#include "actors/scheduler/waits/wait_graph.hpp"

namespace roost::scheduler {

void wait_graph::report(object_id waiter, wire::waiting&& report, time_point now) {
  // A nanny repeats a report when its own additions change.
  const auto* earlier = wait_of(waiter);
  const bool is_repeated = earlier != nullptr && earlier->report.number == report.number;
  const auto since = is_repeated ? earlier->since : now;
  const bool is_broken = is_repeated && earlier->is_broken;
  forget(waiter);
  if (report.awaited.empty())
    return;
  for (const auto* ids : {&report.mailbox, &report.locks})
    for (const auto id : *ids)
      keepers_[id] = waiter;
  waits_[waiter] = {std::move(report), since, is_broken};
}

void wait_graph::forget(object_id waiter) {
  const auto gone = waits_.extract(waiter);
  if (!gone)
    return;
  for (const auto* ids : {&gone.mapped().report.mailbox, &gone.mapped().report.locks})
    for (const auto id : *ids)
      // A call that a dead actor had not started may be in its successor's mailbox by now.
      if (const auto found = keepers_.find(id); found != keepers_.end() && found->second == waiter)
        keepers_.erase(found);
}

void wait_graph::held_up(wire::holdup&& news) {
  std::erase_if(holdups_, [&](const auto& x) { return !hosts_.leases().find(x.first); });
  if (news.reason.empty())
    holdups_.erase(news.lease);
  else
    holdups_[news.lease] = std::move(news.reason);
}

void wait_graph::forget_ended() {
  for (auto each = waits_.begin(); each != waits_.end();)
    if (const auto waiter = each++->first; wait_of(waiter) == nullptr)
      forget(waiter);
}

const wait_graph::wait* wait_graph::wait_of(object_id waiter) const {
  const auto found = waits_.find(waiter);
  if (found == waits_.end())
    return nullptr;
  const auto* x = graph_.find(waiter);
  const auto lease = found->second.report.lease;
  return lease == 0 || (x != nullptr && x->lease == lease) ? &found->second : nullptr;
}

std::string wait_graph::holdup_of(lease_id lease) const {
  const auto found = holdups_.find(lease);
  return found != holdups_.end() ? found->second : "";
}

object_id wait_graph::keeper_of(object_id id) const {
  const auto found = keepers_.find(id);
  return found != keepers_.end() && wait_of(found->second) != nullptr ? found->second : object_id{};
}

/// Reports come by different ways and at different times. So a call is certain to be unanswered
/// only if its actor's own report lists it, or the actor has yet to take any.
wait_graph::link wait_graph::follow(const wire::awaited& what) const {
  if (what.object)
    return {what.object, true};
  if (const auto actor = keeper_of(what.first_call))
    return {actor, true};
  const auto actor = facts_of(what.actor);
  return {actor.incarnation,
          actor.is_starting && !what.first_call && what.kind != wire::wait_kind::death};
}

wait_graph::link wait_graph::follow(const locks::blocker& ahead) const {
  const auto& claim = *ahead.claim;
  if (!ahead.held_since)
    return {claim.id, !claim.has_timeout};
  if (const auto keeper = keeper_of(claim.id))
    return {keeper, true};
  return {claim.task ? claim.task : waiter_of(claim.id.origin), false};
}

wait_graph::link wait_graph::follow(const task& promised) const {
  if (locks_.is_claim(promised.id))
    return {};
  if (const auto actor = keeper_of(promised.id))
    return {actor, true};
  const auto actor = facts_of(promised.extras ? promised.extras->callee : object_id{});
  return {actor.incarnation, actor.is_starting && !actor.has_restarted};
}

} // namespace roost::scheduler
