#include "actors/nanny/core/deadlines.hpp"

#include "actors/base/overloaded.hpp"
#include "actors/nanny/core/settings.hpp"

#include <roost/units.hpp>

namespace roost::nanny {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

namespace {

/// A worker that does not start its next task within this time is stopped or stuck, and is
/// replaced.
constexpr nanoseconds claim_patience = 5s;

/// A worker's queue is sized for 20 ms of work. The queued tasks go back to the scheduler when the
/// running task turns out long, or the queue has not moved as expected.
constexpr nanoseconds long_task = 25ms;
constexpr nanoseconds stale_queue = 100ms;

/// A nanny that ends lets an actor finish only a call that takes less than this in all.
constexpr nanoseconds hurried_call = 1s;

/// Says why, since whoever stopped the actor gets no error.
void cut_shutdown_short(worker_slot& place, nanoseconds allowed) {
  const auto& worker = place.worker;
  place.pass_output(
      {.id = worker.calls->incarnation(),
       .is_stderr = true,
       .bytes = "roost: actor " + to_string(place.lease.actor) +
                " was killed, since it had not ended within its shutdown_timeout of " +
                format_time(allowed) + '\n'});
  place.kill(worker.shutdown.reason.value_or(verdict{time_limit_exceeded{{}, allowed}}));
}

/// An actor's time limit applies to each of its calls.
std::optional<time_point> limit_actor_call(worker_slot& place, time_point now) {
  auto& worker = place.worker;
  if (!worker.calls || worker.posted.empty())
    return std::nullopt;
  const auto& calls = *worker.calls;
  std::optional<time_point> next;
  if (const auto limit = worker.posted.front().time_limit;
      limit > 0ns && calls.has_work() && !worker.unread_since) {
    next = worker.end_of(calls.running_since().value_or(now), limit);
    if (*next <= now)
      place.kill({time_limit_exceeded{{}, limit}});
  }
  if (worker.shutdown.is_hurried && worker.shutdown.reason && calls.has_work()) {
    const auto end = calls.running_since().value_or(now) + hurried_call;
    if (end <= now)
      place.kill(*worker.shutdown.reason);
    next = earliest(next, end);
  }
  return calls.posted() > 1 ? earliest(next, now + ring_interval) : next;
}

} // namespace

std::optional<time_point> enforce_deadlines(worker_slot& place, time_point now) {
  auto& worker = place.worker;
  if (worker.state == worker_state::killed)
    return std::nullopt;
  // What it was sent or has finished may lie unread, so no time counts.
  const auto deadline = worker.unread_since ? std::nullopt : worker.deadline;
  if (deadline && *deadline <= now) {
    if (worker.calls && worker.shutdown.has_begun) {
      cut_shutdown_short(place, worker.shutdown.timeout);
      return std::nullopt;
    }
    worker_crashed cut_off;
    cut_off.reason = "it closed or damaged its channel to the nanny, and was stopped";
    place.kill({cut_off});
    return std::nullopt;
  }
  auto next = deadline;

  const auto* running = worker.running();
  const auto started_at = running != nullptr
                              ? worker.tickets->started(running->ticket).value_or(board::start{}).at
                              : now;
  if (running == nullptr && !worker.posted.empty() && worker.may_be_read() &&
      worker.beside.empty()) {
    const auto overdue = std::max(worker.posted.front().since, worker.last_done) + claim_patience;
    if (now >= overdue) {
      place.hand_back(0, now);
      if (!place.leased)
        place.kill({cancelled{}, wire::blame::outside});
      return now;
    }
    next = earliest(next, overdue);
  }

  if (place.holds_actor())
    return earliest(next, limit_actor_call(place, now));
  if (running != nullptr && running->stopped_for) {
    next = earliest(next, running->kill_at);
    if (now >= running->kill_at && place.kill_running(running->ticket, *running->stopped_for, now))
      return std::nullopt;
  } else if (running != nullptr && running->time_limit > 0ns && !worker.unread_since) {
    if (now >= worker.end_of(started_at, running->time_limit) &&
        place.stop_running(running->ticket, {time_limit_exceeded{{}, running->time_limit}}, now))
      return enforce_deadlines(place, now);
    next = earliest(next, worker.end_of(started_at, worker.running()->time_limit));
  } else if (running == nullptr && !worker.posted.empty() &&
             worker.posted.front().time_limit > 0ns) {
    next = earliest(next, now + worker.posted.front().time_limit);
  }

  if (worker.posted.size() + place.pending.size() > 1) {
    const auto since = worker.posted.empty() ? place.pending_since : worker.posted.front().since;
    if (now - started_at > long_task || now - since > stale_queue)
      place.hand_back(1, now);
    next = earliest(next, now + (worker.may_be_read() ? ring_interval : stale_queue));
  }
  return next;
}

} // namespace roost::nanny
