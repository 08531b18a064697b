#include "actors/scheduler/overview.hpp"

#include "actors/scheduler/reasons.hpp"

#include <algorithm>

namespace roost::scheduling {

namespace {
constexpr std::size_t failures_kept = 1000;
constexpr std::size_t failures_shown = 10;
constexpr std::size_t tasks_shown_a_state = 5;
} // namespace

void overview::record(const task& done) {
  const auto& cause = done.outcome.error;
  if (done.from && (done.from->actor || done.from->gang))
    return;
  if (done.from)
    ++(cause ? failed_ : finished_);
  // These come by the thousand, and would push out the failure behind them.
  if (!cause || cause.is<dependency_failed>() || cause.is<cancelled>())
    return;
  if (failures_.size() == failures_kept)
    failures_.pop_front();
  failures_.push_back({cause, done.extras ? done.extras->history : std::vector<std::string>{}});
}

wire::explained overview::recall(task_id id) const {
  for (const auto& [cause, history] : failures_)
    if (cause.context().task == id)
      return {.known = true,
              .function = cause.context().function,
              .state = "failed",
              .reason = cause.message(),
              .history = history};
  return {};
}

wire::status overview::status(const graph& tasks, const placement& hosts, time_point now) const {
  wire::status out{.finished = finished_, .failed = failed_};
  for (const auto& [id, where] : hosts.hosts())
    out.hosts.push_back(
        {where.offer(), where.load, where.busy_slots(), where.reserved_memory(), where.draining});
  std::ranges::sort(out.hosts, {}, [](const auto& x) { return x.offer.name; });

  std::map<std::string_view, std::vector<const task*>> by_state;
  for (const auto& [id, x] : tasks.tasks())
    if (x.unfinished() && !x.from->actor && !x.from->gang)
      by_state[name_of(x, hosts)].push_back(&x);
  for (const auto& [state, count] :
       {std::pair{"running", &out.running}, {"queued", &out.queued}, {"waiting", &out.waiting}}) {
    auto& all = by_state[state];
    *count = all.size();
    const auto shown = all.begin() + static_cast<long>(std::min(all.size(), tasks_shown_a_state));
    std::ranges::partial_sort(all, shown, {}, &task::order);
    std::for_each(all.begin(), shown, [&](const task* x) {
      auto told = explain(*x, hosts, now);
      out.oldest.push_back({x->id, told.function, told.state, told.reason});
    });
  }
  for (auto i = failures_.size() - std::min(failures_.size(), failures_shown); i < failures_.size();
       ++i)
    out.errors.push_back(failures_[i].cause);
  return out;
}

} // namespace roost::scheduling
