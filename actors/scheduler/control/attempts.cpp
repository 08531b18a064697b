#include "actors/scheduler/control/attempts.hpp"

#include "actors/scheduler/graph/retry_policy.hpp"
#include "actors/scheduler/graph/stored_objects.hpp"

#include <fmt/format.h>

namespace roost::scheduler {

lease* attempts::lease_of(peer_id nanny, lease_id id) {
  auto* held = placement_.find_lease(id);
  return held != nullptr && held->where->id() == nanny ? held : nullptr;
}

void attempts::report(peer_id nanny, wire::report&& result, time_point now) {
  auto* held = lease_of(nanny, result.lease);
  auto* ran = graph_.find(result.id);
  if (held != nullptr && ran != nullptr && ran->lease == result.lease)
    end_run(*held, *ran, std::move(result), now);
  else
    for_each_stored(result, [&](object_id id) { graph_.add_holder(id, nanny); });
}

void attempts::returned(peer_id nanny, const wire::returned& tasks, time_point now) {
  if (auto* held = lease_of(nanny, tasks.lease); held != nullptr && tasks.answers_recall)
    held->recalling = false;
  for (const auto id : tasks.ids) {
    auto* held = lease_of(nanny, tasks.lease);
    auto* x = graph_.find(id);
    if (held != nullptr && x != nullptr && x->lease == tasks.lease)
      give_back(*held, *x, now);
  }
}

void attempts::give_back(lease& held, task& unstarted, time_point now) {
  placement_.remove(held, unstarted, {}, now);
  if (owners_.of(unstarted).returned(unstarted, now) == task_owner::next::fail ||
      unstarted.cancel_requested)
    graph_.fail(unstarted, unstarted.cancellation());
  else
    graph_.requeue(unstarted);
}

void attempts::end_run(lease& held, task& ran, wire::report&& result, time_point now) {
  overview_.ran(held, ran, result, now);
  const auto& where = *held.where;
  const auto worker = result.outcome.error || ran.cancel_requested ? held.worker() : std::string{};
  placement_.remove(held, ran, nanoseconds{result.duration_ns}, now);
  end_run(where, worker, ran, std::move(result), now);
}

void attempts::end_run(const host& where, const std::string& worker, task& ran,
                       wire::report&& result, time_point now) {
  const auto nanny = where.id();
  const nanoseconds duration{result.duration_ns};
  const bool started = result.blame != wire::blame::none;
  const bool drained = result.blame == wire::blame::drain;
  const auto earlier_peak_bytes = ran.usage.peak_bytes;
  ran.usage = {.attempts = ran.usage.attempts + (started && !drained ? 1U : 0U),
               .duration_ns = result.duration_ns,
               .peak_bytes = result.peak_bytes,
               .runs = ran.usage.runs + (started ? 1U : 0U)};
  locks_.run_ended(ran.id);
  auto failure = result.outcome.error;
  auto& owner = owners_.of(ran);
  if (ran.cancel_requested && !(failure && owner.fails_together())) {
    failure = ran.cancellation();
    for_each_stored(result, [&](object_id id) { out_.free(nanny, id); });
  }
  if (auto cleanup = ran.extras ? std::exchange(ran.extras->cleanup, {}) : "";
      failure && !cleanup.empty())
    on_cleanup({.tenant = ran.from->tenant,
                .id = ran.public_id(),
                .record = std::move(cleanup),
                .is_cleanup = true});
  if (result.blame == wire::blame::task)
    ran.from->estimate->add(duration);
  if (!failure) {
    ran.from->estimate->small_result_bytes = result.outcome.value.size();
    // A run that was killed may have shown a peak that sampling has missed in this one.
    if (auto_budgets::sizes(ran))
      budgets_.succeeded(ran, std::max(result.peak_bytes, earlier_peak_bytes));
    if (ran.extras)
      ran.extras->children = {};
    if (ran.from->spec.outputs > 0)
      return graph_.finish_outputs(ran, std::move(result.outputs), nanny);
    return graph_.finish(ran, std::move(result.outcome), nanny);
  }

  failure = failure.with_context({.task = ran.id,
                                  .function = ran.from->name(),
                                  .worker = worker,
                                  .host = where.offer().host,
                                  .attempts = ran.usage.attempts});
  ran.note(fmt::format("attempt {} on {}: {}", ran.usage.runs, worker, failure.kind()));
  for (const auto id : std::exchange(ran.extra().children, {}))
    if (auto* child = graph_.find(id))
      cancel(*child, "the task that submitted it has failed");
  // Blame it as a drain, so that the rerun with more room uses up no retry.
  if (result.blame == wire::blame::crowding && ran.retry().alone &&
      wait_for_room(ran.extra().retry, where.room_beside_waiters(), where.offer().memory))
    result.blame = wire::blame::drain;
  const auto budget_bytes = ran.retry().memory;
  if (owner.failed(ran, failure, result.blame, now) == task_owner::next::fail)
    return graph_.fail(ran, failure);
  if (auto_budgets::sizes(ran) && ran.retry().memory != budget_bytes)
    budgets_.outgrew(ran, result.budget_bytes);
  graph_.requeue(ran);
}

void attempts::abandon(const host& where, const std::string& why, time_point now) {
  std::vector<lease_id> broken;
  for (const auto& [id, each] : placement_.leases())
    if (each.where == &where)
      broken.push_back(id);
  for (const auto id : broken) {
    auto& held = *placement_.find_lease(id);
    while (held.tasks.size() > 1)
      give_back(held, *held.tasks.back().work, now);
    end_run(held, *held.tasks.front().work,
            {.outcome = {.error = host_lost{{}, why}}, .blame = wire::blame::outside}, now);
  }
}

void attempts::cancel(task& unwanted, const std::string& why) {
  if (recovery_)
    recovery_->cancel_later(unwanted.id, why);
  else
    cancel_now(unwanted, why);
}

void attempts::cancel_now(task& unwanted, const std::string& why) {
  if (auto* producer = unwanted.producer()) {
    cancel_now(*producer, why);
  } else if (unwanted.is_under_way()) {
    if (!unwanted.cancel_requested)
      unwanted.extra().cancel_reason = why;
    owners_.of(unwanted).stop(unwanted);
  } else if (unwanted.unfinished()) {
    graph_.fail(unwanted, cancelled{{}, why});
  }
}

} // namespace roost::scheduler
