#include "actors/scheduler/waits/stall_watch.hpp"

#include "actors/scheduler/waits/planner.hpp"
#include "actors/scheduler/waits/reasons.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roost::scheduler {

namespace {

constexpr std::chrono::seconds look_interval{1};
/// Tasks may wait for what the scheduler cannot see, such as an actor that waits for a file from a
/// task that is held back. So a host where no wait has ended for this long takes one task more,
constexpr std::chrono::seconds stall_patience{2};
/// up to this many waiters beyond its slots.
constexpr std::uint32_t stalled_waiters_max = 128;
constexpr std::uint32_t sightings_before_warning = 10;

} // namespace

void stall_watch::wait_reported(const lease& held, const wire::waiting& report, time_point now) {
  has_news_ = true;
  if (!held.need->is_resident && report.lends_slot != held.held.lent)
    changed_at_[held.where->id()] = now;
}

void stall_watch::settle(time_point now) {
  const bool looks = now >= next_look_;
  if (std::exchange(has_news_, false) || looks)
    help_waiters();
  if (!looks)
    return;
  next_look_ = now + look_interval;
  probe_stalled_hosts(now);
  log_kept_out(now);
}

std::optional<time_point> stall_watch::deadline(bool has_other_ready) const {
  return !hosts_.hosts().empty() && (hosts_.has_backlog() || has_other_ready)
             ? std::optional{next_look_}
             : std::nullopt;
}

void stall_watch::help_waiters() {
  const auto is_full = [&](const auto& each) {
    const auto* held = hosts_.leases().find(each.second.report.lease);
    return held != nullptr && held->where->holds_back({.depth = held->need->depth});
  };
  if (std::ranges::none_of(waits_.waits(), is_full))
    return;
  for (auto& [waiter, wait] : waits_.waits()) {
    if (std::exchange(wait.has_had_help, true))
      continue;
    // Deeper tasks are held back only by waiters of their own depth, and get their turn as those
    // end. But tasks of any depth may wait for an actor, or for a lock.
    const auto* held = hosts_.leases().find(wait.report.lease);
    const bool is_for_all =
        held == nullptr || held->need->is_resident || !wait.report.locks.empty();
    let_through_inputs_of(waits_.follow(wait.report.awaited.front()).next,
                          is_for_all ? UINT32_MAX : held->need->depth);
  }
}

void stall_watch::let_through_inputs_of(object_id first, std::uint32_t depth_max) {
  for (std::vector<task*> open{graph_.find(first)}; !open.empty();) {
    auto* x = open.back();
    open.pop_back();
    if (x == nullptr || !x->from || x->state > task_state::ready || x->retry().is_awaited ||
        x->from->depth > depth_max)
      continue;
    hosts_.let_through(*x);
    open.insert(open.end(), x->inputs().begin(), x->inputs().end());
  }
}

void stall_watch::probe_stalled_hosts(time_point now) {
  std::erase_if(changed_at_, [&](const auto& x) {
    const auto* where = hosts_.find_host(x.first);
    return where == nullptr || where->waiters().count() == 0;
  });
  for (auto& [id, changed_at] : changed_at_) {
    const auto& where = *hosts_.find_host(id);
    if (now < changed_at + stall_patience ||
        (where.free_slots() == 0 && !where.shares_actors_slots()) ||
        where.waiters().count() >= where.offer().slots + stalled_waiters_max)
      continue;
    changed_at = now;
    for (const auto& [need, first, count] : hosts_.backlog()) {
      auto awaited = *need;
      awaited.is_awaited = true;
      if (where.holds_back(*need) && where.fits(awaited)) {
        hosts_.let_through(*first);
        break;
      }
    }
  }
}

void stall_watch::log_kept_out(time_point now) {
  const auto earlier = std::exchange(sightings_, {});
  auto ready = other_ready_();
  for (const auto& each : hosts_.backlog())
    ready.push_back(each.first);
  // A pool may bring a host, and a task that runs may end the waits.
  if (ready.empty() || hosts_.outlook)
    return;
  std::vector<const lease*> lasting;
  for (const auto& [id, each] : hosts_.leases()) {
    if (!each.need->is_resident && !each.held.lent)
      return;
    lasting.push_back(&each);
  }
  for (const auto* x : ready) {
    if (lasting.empty() || !planner::of(*x).is_kept_out(*x, lasting, hosts_))
      continue;
    const auto before = earlier.find(x->id);
    sightings_[x->id] = before != earlier.end() ? before->second + 1 : 1;
    if (sightings_[x->id] == sightings_before_warning)
      out_.warnings.push_back(
          fmt::format("task.kept_out: {} cannot start until an actor or a waiting task ends: {}",
                      title_of(*x), words_.explain(*x, now).reason));
  }
}

} // namespace roost::scheduler
