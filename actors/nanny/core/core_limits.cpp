// How the nanny enforces tasks' memory budgets and time limits.

#include "actors/nanny/core/core.hpp"

#include "actors/base/overloaded.hpp"

#include <roost/units.hpp>

#include <algorithm>
#include <numeric>

namespace roost::nanny {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

namespace {

/// No process touches new memory faster, so a worker need not be measured before it could have used
/// its headroom at this rate.
constexpr std::uint64_t growth_bytes_per_ns = 20;
constexpr nanoseconds measure_interval_min = 1ms;
constexpr nanoseconds measure_interval_max = 50ms;

/// Idle workers are measured too, since threads or processes that a task left behind can grow.
constexpr nanoseconds measure_interval_idle = 1s;
/// A worker that does not start its next task within this time is stopped or stuck, and is
/// replaced.
constexpr nanoseconds claim_patience = 5s;

/// A worker's queue is sized for 20 ms of work. The queued tasks go back to the scheduler when the
/// running task turns out long, or the queue has not moved as expected.
constexpr nanoseconds long_task = 25ms;
constexpr nanoseconds stale_queue = 100ms;

std::uint64_t workers_bytes(const std::list<worker_slot>& worker_slots) {
  return std::accumulate(worker_slots.begin(), worker_slots.end(), std::uint64_t{0},
                         [](auto sum, const worker_slot& x) {
                           return sum + (x.worker.state == life::up ? x.worker.memory_bytes : 0);
                         });
}

std::uint64_t headroom(std::uint64_t limit, std::uint64_t used) {
  return limit - std::min(limit, used);
}

/// What to stop on a host that is short of memory; null if nothing is worth stopping. A task loses
/// only time, and an actor its state. So an actor goes only if the tasks hold next to nothing and
/// the actors do not.
worker_slot* choose_victim(std::vector<worker_slot*> tasks, const std::vector<worker_slot*>& actors,
                           std::uint64_t host_memory) {
  const auto bytes_of = [](const worker_slot* x) { return x->worker.memory_bytes; };
  const auto hold_much = [&](const std::vector<worker_slot*>& all) {
    return std::transform_reduce(all.begin(), all.end(), std::uint64_t{0}, std::plus{}, bytes_of) >
           std::min<std::uint64_t>(host_memory / 20, 256 << 20);
  };
  if (!hold_much(tasks) && hold_much(actors))
    return std::ranges::max(actors, {}, bytes_of);
  if (tasks.empty())
    return nullptr;
  // Among the tasks that would free much memory, the newest has the least work to lose.
  const auto most = bytes_of(std::ranges::max(tasks, {}, bytes_of));
  std::erase_if(tasks, [&](const worker_slot* x) { return bytes_of(x) < most / 2; });
  return std::ranges::max(tasks, {}, [](worker_slot* x) { return x->worker.busy_since(); });
}

} // namespace

std::uint64_t core::budget_of(const wire::lease& lease) const {
  if (lease.memory > 0)
    return lease.memory;
  if (config_.default_budget > 0)
    return std::min(config_.default_budget, config_.host_memory);
  return config_.host_memory / shares_ * std::clamp(lease.cpus, 1U, shares_);
}

void core::plan_measurement(worker_slot& place, time_point now) {
  const auto room = std::min(headroom(budget_of(place.lease), place.worker.memory_bytes),
                             headroom(config_.host_memory, workers_bytes(slots_) + store_bytes_));
  const nanoseconds safe{room / growth_bytes_per_ns};
  place.worker.measure_at = earliest(
      place.worker.measure_at, now + std::clamp(safe, measure_interval_min, measure_interval_max));
}

void core::memory_measured(worker_id worker, std::uint64_t bytes, const store_pressure& store,
                           time_point now) {
  auto* place = slot_of_worker(worker);
  if (place == nullptr || place->worker.state != life::up)
    return;
  auto& measured = place->worker;
  measured.memory_bytes = bytes;
  store_bytes_ = store.resident_bytes;
  // A measurement counts against a task only if the task was running both before and after it.
  if (auto* running = measured.running();
      running != nullptr && running->ticket == measured.measured_ticket) {
    running->peak_bytes = std::max(running->peak_bytes, bytes);
    if (const auto budget = budget_of(place->lease); bytes > budget) {
      const auto start = measured.shared->started(running->ticket).value_or(board::start{});
      kill_running(*place, running->ticket, verdict_on_breach(budget, bytes, start.left_bytes),
                   now);
    }
  }
  if (!place->leased && bytes > budget_of(place->lease))
    kill(*place, {cancelled{}, wire::blame::outside});
  relieve_host(store, now);
  if (std::exchange(measured.active, false) || !measured.posted.empty())
    plan_measurement(*place, now);
  else
    measured.measure_at = now + measure_interval_idle;
}

/// Frees memory when the host is over its limit, by spilling objects or else stopping a worker.
/// Default budgets reserve nothing, so together they can outgrow the host.
void core::relieve_host(const store_pressure& store, time_point now) {
  const auto used = workers_bytes(slots_) + store.resident_bytes;
  if (used <= config_.host_memory || store.spill(used - config_.host_memory))
    return;
  std::vector<worker_slot*> tasks;
  std::vector<worker_slot*> actors;
  std::size_t running = 0;
  for (auto& place : slots_) {
    if (place.worker.state != life::up)
      continue;
    if (!place.leased && place.worker.memory_bytes > config_.host_memory / 20)
      return retire(place, now);
    if (place.worker.running() == nullptr || place.worker.waits)
      continue;
    ++running;
    if (place.lease.memory == 0)
      (place.holds_actor() ? actors : tasks).push_back(&place);
  }
  auto* victim = choose_victim(tasks, actors, config_.host_memory);
  if (victim == nullptr || running < 2)
    return;
  worker_crashed stopped;
  stopped.reason = "stopped within its budget because the host ran short: " + format_size(used) +
                   " of " + format_size(config_.host_memory) + " were in use";
  kill_running(*victim, victim->worker.running()->ticket, {stopped, wire::blame::crowding}, now);
}

std::optional<time_point> core::watch(worker_slot& place, time_point now) {
  auto& worker = place.worker;
  if (worker.state == life::dying)
    return std::nullopt;
  if (worker.deadline && *worker.deadline <= now) {
    worker_crashed cut_off;
    cut_off.reason = "it closed or damaged its channel to the nanny, and was stopped";
    kill(place, {cut_off});
    return std::nullopt;
  }
  auto next = worker.deadline;

  const auto* running = worker.running();
  const auto started_at = running != nullptr
                              ? worker.shared->started(running->ticket).value_or(board::start{}).at
                              : now;
  if (worker.measure_at && *worker.measure_at <= now) {
    worker.measure_at.reset();
    const auto ticket = running != nullptr ? running->ticket : 0;
    const bool new_task = std::exchange(worker.measured_ticket, ticket) != ticket;
    out.emplace_back(measure_worker{worker.id, budget_of(place.lease), new_task});
  }
  next = earliest(next, worker.measure_at);

  if (running == nullptr && !worker.posted.empty() && may_read(worker.id)) {
    const auto overdue = std::max(worker.posted.front().since, worker.last_done) + claim_patience;
    if (now >= overdue) {
      hand_back(place, 0, false, now);
      if (!place.leased)
        kill(place, {cancelled{}, wire::blame::outside});
      return now;
    }
    next = earliest(next, overdue);
  }

  if (place.holds_actor())
    return earliest(next, tend_actor(place, now));
  if (running != nullptr && running->time_limit > 0ns) {
    if (now >= started_at + running->time_limit &&
        kill_running(place, running->ticket, {time_limit_exceeded{{}, running->time_limit}}, now))
      return std::nullopt;
    next = earliest(next, started_at + worker.running()->time_limit);
  } else if (running == nullptr && !worker.posted.empty() &&
             worker.posted.front().time_limit > 0ns) {
    next = earliest(next, now + worker.posted.front().time_limit);
  }

  if (worker.posted.size() + place.pending.size() > 1) {
    const auto since = worker.posted.empty() ? place.pending_since : worker.posted.front().since;
    if (now - started_at > long_task || now - since > stale_queue)
      hand_back(place, 1, false, now);
    next = earliest(next, now + (may_read(worker.id) ? ring_interval : stale_queue));
  }
  return next;
}

} // namespace roost::nanny
