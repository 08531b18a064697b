#include "actors/scheduler/waits/deadlock.hpp"

#include "actors/scheduler/waits/reasons.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roost::scheduler {

namespace {

constexpr nanoseconds search_interval = std::chrono::milliseconds{200};
/// After a circle, since a task that goes on often runs into the next.
constexpr nanoseconds search_interval_min = std::chrono::milliseconds{5};
/// The pause for each step of a search, which keeps searching to a small share of the time.
constexpr nanoseconds pause_a_step = std::chrono::microseconds{3};
constexpr std::size_t members_named_max = 256;

} // namespace

std::optional<time_point> deadlock_watch::settle(time_point now) {
  if (waits_.waits().empty())
    return std::nullopt;
  if (now < next_search_)
    return next_search_;
  waits_.forget_ended();
  circle_search search{graph_, hosts_, waits_, may_add_host_, now};
  interval_ = std::min(interval_, search_interval / 2) * 2;
  for (auto members = search.next_circle(); !members.empty(); members = search.next_circle()) {
    if (!let_one_through(members, search))
      break_circle(members, search, now);
    interval_ = search_interval_min;
  }
  for (const auto& [id, why] : std::exchange(refusals_, {}))
    if (auto* x = graph_.find(id); x->state == task_state::ready)
      graph_.fail(*x, why);
  next_search_ =
      now + std::max(interval_, pause_a_step * static_cast<std::int64_t>(search.steps()));
  return next_search_;
}

bool deadlock_watch::let_one_through(const std::vector<object_id>& members, circle_search& search) {
  for (const auto id : members) {
    auto* x = graph_.find(id);
    if (x == nullptr || x->state != task_state::ready || x->has_running_parts())
      continue;
    const auto need = demand::of(*x->from, x->retry());
    if (std::ranges::any_of(hosts_.hosts(),
                            [&](const auto& each) { return each.second.holds_back(need); })) {
      hosts_.let_through(*x);
      search.clear(id);
      return true;
    }
  }
  return false;
}

/// A task that cannot start has nothing to lose, so it fails first. An actor would lose all its
/// later calls. Otherwise the oldest wait fails: it is the nearest to whoever began it all.
void deadlock_watch::break_circle(const std::vector<object_id>& members, circle_search& search,
                                  time_point now) {
  std::vector<std::string> lines;
  std::vector<const task*> unstarted;
  object_id oldest;
  for (const auto id : members) {
    const auto* x = graph_.find(id);
    const auto* wait = waits_.wait_of(id);
    if (wait != nullptr && (!oldest || wait->since < waits_.wait_of(oldest)->since))
      oldest = id;
    if (x != nullptr && x->state == task_state::ready && !x->has_running_parts() &&
        !x->from->traits.is_resident)
      unstarted.push_back(x);
  }
  // Only those of one parent are refused, since what that releases may be enough for the rest.
  const auto parent =
      unstarted.empty() ? task_id{} : std::ranges::max(unstarted, {}, &task::order)->from->parent;
  std::erase_if(unstarted, [&](const task* x) { return x->from->parent != parent; });
  std::ranges::sort(unstarted, {}, &task::id);
  for (const auto id : members) {
    if (std::ranges::binary_search(unstarted, id, {}, &task::id))
      continue; // It is the subject of its error, and no holder.
    if (lines.size() == members_named_max) {
      lines.emplace_back("and more");
      break;
    }
    if (auto line = words_.describe_member(id, now); !line.empty())
      lines.push_back(std::move(line));
  }

  if (!unstarted.empty()) {
    for (const auto* x : unstarted) {
      refusals_.emplace_back(x->id,
                             held_by_waiters(demand::of(*x->from, x->retry()), hosts_, lines));
      search.clear(x->id);
    }
    return;
  }
  if (!oldest) // Tasks cannot be each other's inputs, so this is only for safety.
    return search.clear(members.front());
  auto& wait = waits_.waits().at(oldest);
  const auto& report = wait.report;
  out_.send(report.client, wire::deadlocked{report.number, report.awaited.front().future,
                                            deadlock{{}, std::move(lines)}});
  wait.is_broken = true;
  search.clear(oldest);
}

} // namespace roost::scheduler
