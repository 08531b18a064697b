#include "actors/scheduler/waits/deadlock.hpp"

#include "actors/scheduler/placement/gang_plan.hpp"

#include <algorithm>
#include <unordered_set>

namespace roost::scheduler {

namespace {

struct waiter {
  const lease* held;
  std::vector<task*> needs;
};

/// The ready tasks that must run before `awaited` can finish; none if any part of that is under
/// way.
std::vector<task*> ready_ancestors(task* awaited, graph& tasks, const placement& hosts) {
  std::vector<task*> found;
  std::vector<task*> open{awaited};
  std::unordered_set<const task*> seen;
  while (!open.empty()) {
    auto* x = open.back();
    open.pop_back();
    if (x == nullptr || x->state == task_state::placing || x->state == task_state::promised ||
        x->is_running_gang())
      return {};
    if (!seen.insert(x).second)
      continue;
    if (x->state == task_state::ready)
      found.push_back(x);
    else if (x->state == task_state::assigned)
      open.push_back(tasks.find(hosts.leases().at(x->lease).awaited));
    else if (x->state == task_state::waiting)
      open.insert(open.end(), x->inputs().begin(), x->inputs().end());
  }
  return found;
}

/// Whether it would not fit even if every task but the waiters had ended.
bool is_doomed(const task& x, const std::vector<waiter>& waiters, const placement& hosts) {
  if (x.from->is_gang()) {
    const auto waits = [&](const lease& held) {
      return std::ranges::count(waiters, &held, &waiter::held) > 0;
    };
    return plan_gang(x, hosts_with(hosts, waits)).empty() &&
           !plan_gang(x, hosts_with(hosts)).empty();
  }
  const auto need = demand::of(*x.from, x.retry());
  bool fits_somewhere = false;
  for (const auto& [id, where] : hosts.hosts()) {
    if (!where.could_fit(need))
      continue;
    fits_somewhere = true;
    host emptied{id, where.offer()};
    for (const auto& each : waiters)
      if (each.held->where == &where) {
        auto held = emptied.take(*each.held->need);
        emptied.lend(held, true);
      }
    if (emptied.fits(need))
      return false;
  }
  return fits_somewhere;
}

} // namespace

std::vector<task*> find_deadlock(graph& tasks, const placement& hosts, time_point before) {
  std::vector<waiter> waiters;
  for (const auto& [id, held] : hosts.leases()) {
    const auto& need = *held.need;
    if (held.awaited && held.awaited_since <= before &&
        (need.memory > 0 || need.gpus > 0 || !need.resources.empty()))
      waiters.push_back({&held, ready_ancestors(tasks.find(held.awaited), tasks, hosts)});
  }
  // A waiter that can be served will end and free what it holds, which may serve another.
  for (auto count = waiters.size() + 1; count != waiters.size();) {
    count = waiters.size();
    const auto stuck = waiters;
    for (auto& each : waiters)
      std::erase_if(each.needs, [&](const task* x) { return !is_doomed(*x, stuck, hosts); });
    std::erase_if(waiters, [](const waiter& x) { return x.needs.empty(); });
  }
  return waiters.empty() ? std::vector<task*>{} : waiters.back().needs;
}

} // namespace roost::scheduler
