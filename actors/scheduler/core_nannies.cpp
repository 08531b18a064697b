// How the scheduler handles nannies' messages.

#include "actors/scheduler/core.hpp"

#include "actors/base/overloaded.hpp"
#include "actors/scheduler/waits/deadlock.hpp"
#include "actors/scheduler/waits/reasons.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace roost::scheduler {

namespace {
/// How long a task must have waited before it can count as deadlocked: long enough for an outcome
/// that is on its way to have woken it.
constexpr auto deadlock_patience = std::chrono::milliseconds{500};
} // namespace

void core::from_nanny(peer_id nanny, wire::message&& message, time_point now) {
  if (auto* offer = std::get_if<wire::offer>(&message))
    return host_joined(nanny, *offer, now);
  auto* where = placement_.find_host(nanny);
  if (where == nullptr || (recovery_ && recovery_->replays(nanny, message, now)))
    return;
  std::visit(overloaded{
                 [&](wire::report& m) { report(nanny, std::move(m), now); },
                 [&](wire::returned& m) { returned(nanny, m, now); },
                 [&](wire::waiting& m) {
                   if (auto* held = lease_of(nanny, m.lease)) {
                     placement_.lend(*held, m.waits);
                     held->awaited = m.awaited;
                     held->awaited_since = now;
                     if (m.awaited && !deadlock_check_)
                       deadlock_check_ = now + deadlock_patience;
                   }
                 },
                 [&](wire::stored& m) { replication_.stored(nanny, m.id); },
                 [&](wire::actor_up& m) { actors_.came_up(m.incarnation, now); },
                 [&](wire::checkpoint& m) { actors_.keep_checkpoint(nanny, std::move(m)); },
                 [&](wire::answer& m) { pass_answer(nanny, std::move(m)); },
                 [&](wire::confirmed& m) { orders_.confirm(nanny, m.request); },
                 [&](wire::drain&) { drain(*where); },
                 [&](wire::load& m) { where->load = m; },
                 [&](wire::not_stored& m) { replication_.not_stored(nanny, m); },
                 [&](wire::notice& m) { overview_.noticed(where, m, now); },
                 [&](wire::output& m) {
                   overview_.printed(*where, graph_.find(m.id), m, placement_, now);
                   gangs_.relabel(m);
                   output_.pass_on(nanny, std::move(m));
                 },
                 [](auto&) {},
             },
             message);
}

/// A name belongs to the nanny that last started under it. One that only rejoins cannot take it
/// back.
void core::host_joined(peer_id nanny, const wire::offer& offer, time_point now) {
  const error superseded =
      access_denied{{}, fmt::format("another nanny has started under the name '{}'", offer.name)};
  const auto& hosts = placement_.hosts();
  const auto namesake = std::ranges::find(
      hosts, offer.name, [](const auto& x) -> const auto& { return x.second.offer().name; });
  if (namesake != hosts.end()) {
    const auto holder = namesake->first;
    if (offer.previous != 0 && offer.previous != holder)
      return out.dismissals.push_back({nanny, superseded});
    nanny_lost(holder, "it has started again", now);
    out.dismissals.push_back({holder, superseded});
  }
  out.send(nanny, wire::welcome{});
  add_host(nanny, offer, now);
}

void core::add_host(peer_id nanny, const wire::offer& offer, time_point now) {
  provision_.host_joined(placement_.add_host(nanny, offer, now), now);
  has_had_host_ = true;
  for (const auto client : std::exchange(unwelcomed_, {}))
    out.send(client, wire::welcome{});
}

void core::drain(host& leaving) {
  if (std::exchange(leaving.draining, true))
    return;
  leaving_.push_back(leaving.id());
  replication_.rescue_from(leaving.id());
}

/// Dismisses a draining nanny that runs nothing, and whose objects have been copied or have nowhere
/// to go. True if it dismissed one.
bool core::dismiss_drained(time_point now) {
  for (const auto nanny : leaving_)
    if (std::ranges::none_of(placement_.leases(),
                             [&](const auto& x) { return x.second.where->id() == nanny; }) &&
        !replication_.rescue_from(nanny) && !provision_.keeps(*placement_.find_host(nanny))) {
      out.dismissals.push_back({nanny, cancelled{{}, "it has been drained"}});
      nanny_lost(nanny, "it was drained, and no other nanny could take its objects", now);
      return true;
    }
  return false;
}

lease* core::lease_of(peer_id nanny, lease_id id) {
  auto* held = placement_.find_lease(id);
  return held != nullptr && held->where->id() == nanny ? held : nullptr;
}

void core::report(peer_id nanny, wire::report&& result, time_point now) {
  auto* held = lease_of(nanny, result.lease);
  auto* ran = graph_.find(result.id);
  if (held != nullptr && ran != nullptr && ran->lease == result.lease)
    end_run(*held, *ran, std::move(result), now);
  else if (result.outcome.stored_bytes > 0)
    graph_.add_holder(result.id, nanny);
}

void core::returned(peer_id nanny, const wire::returned& tasks, time_point now) {
  if (auto* held = lease_of(nanny, tasks.lease); held != nullptr && tasks.answers_recall)
    held->recalling = false;
  for (const auto id : tasks.ids) {
    auto* held = lease_of(nanny, tasks.lease);
    auto* x = graph_.find(id);
    if (held != nullptr && x != nullptr && x->lease == tasks.lease)
      give_back(*held, *x, now);
  }
}

void core::give_back(lease& held, task& unstarted, time_point now) {
  placement_.remove(held, unstarted, {}, now);
  if (owners_.of(unstarted).returned(unstarted, now) == task_owner::next::fail ||
      unstarted.cancel_requested)
    graph_.fail(unstarted, unstarted.cancellation());
  else
    graph_.requeue(unstarted);
}

void core::end_run(lease& held, task& ran, wire::report&& result, time_point now) {
  overview_.ran(held, ran, result, now);
  const auto& where = *held.where;
  const auto worker = result.outcome.error || ran.cancel_requested ? held.worker() : std::string{};
  placement_.remove(held, ran, nanoseconds{result.duration_ns}, now);
  end_run(where, worker, ran, std::move(result), now);
}

void core::end_run(const host& where, const std::string& worker, task& ran, wire::report&& result,
                   time_point now) {
  const auto nanny = where.id();
  const nanoseconds duration{result.duration_ns};
  const bool started = result.blame != wire::blame::none;
  const bool drained = result.blame == wire::blame::drain;
  ran.usage = {.attempts = ran.usage.attempts + (started && !drained ? 1U : 0U),
               .duration_ns = result.duration_ns,
               .peak_bytes = result.peak_bytes,
               .runs = ran.usage.runs + (started ? 1U : 0U)};
  locks_.run_ended(ran.id);
  auto failure = result.outcome.error;
  auto& owner = owners_.of(ran);
  if (ran.cancel_requested && !(failure && owner.fails_together())) {
    failure = ran.cancellation();
    if (result.outcome.stored_bytes > 0)
      out.free(nanny, ran.id);
  }
  if (result.blame == wire::blame::task)
    ran.from->estimate->add(duration);
  if (!failure) {
    if (ran.extras)
      ran.extras->children = {};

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
  if (owner.failed(ran, failure, result.blame, now) == task_owner::next::run_again)
    graph_.requeue(ran);
  else
    graph_.fail(ran, failure);
}

void core::nanny_lost(peer_id nanny, const std::string& why, time_point now) {
  const auto* where = placement_.find_host(nanny);
  if (where == nullptr)
    return;
  last_loss_ = fmt::format("nanny '{}' was lost: {}", where->offer().name, why);
  provision_.host_left(*where, why, now);
  std::vector<lease_id> broken;
  for (const auto& [id, each] : placement_.leases())
    if (each.where == where)
      broken.push_back(id);
  for (const auto id : broken) {
    auto& held = *placement_.find_lease(id);
    while (held.tasks.size() > 1)
      give_back(held, *held.tasks.back().work, now);
    end_run(held, *held.tasks.front().work,
            {.outcome = {.error = host_lost{{}, last_loss_}}, .blame = wire::blame::outside}, now);
  }
  placement_.remove_host(nanny);
  orders_.keep_only([&](peer_id each) { return each != nanny; });
  std::erase(leaving_, nanny);
  replication_.host_lost(nanny);
  for (auto* x : graph_.select([](const task& each) { return !each.holders.empty(); }))
    graph_.remove_holder(*x, nanny, last_loss_);
  if (config_.single_host)
    for (auto* x : graph_.select([](const task& each) { return !each.available(); }))
      if (x->unfinished() || x->state == task_state::placing)
        graph_.fail(*x, host_lost{{}, last_loss_});
}

std::optional<time_point> core::break_deadlock(time_point now) {
  if (!deadlock_check_ || now < *deadlock_check_)
    return deadlock_check_;
  for (auto* doomed : find_deadlock(graph_, placement_, now - deadlock_patience))
    if (doomed->state == task_state::ready)
      graph_.fail(*doomed, held_by_waiters(demand::of(*doomed->from, doomed->retry()), placement_));
  deadlock_check_.reset();
  if (std::ranges::any_of(placement_.leases(), [](const auto& x) { return !!x.second.awaited; }))
    deadlock_check_ = now + deadlock_patience;
  return deadlock_check_;
}

/// Forwards the answer to an actor call. The answer also becomes an object if it is stored or
/// refers to other objects, since the scheduler must then count references.
void core::pass_answer(peer_id nanny, wire::answer&& reply) {
  reply.published = reply.outcome.stored_bytes > 0 || !reply.outcome.references.empty();
  if (reply.published) {
    if (graph_.put({reply.id, reply.outcome, nanny}, true) == nullptr &&
        reply.outcome.stored_bytes > 0)
      graph_.add_holder(reply.id, nanny);
    if (!callers_.contains(reply.id.origin))
      graph_.release(reply.id.origin, reply.id);
  }
  const auto to = reply.to;
  out.send(to, std::move(reply));
}

} // namespace roost::scheduler
