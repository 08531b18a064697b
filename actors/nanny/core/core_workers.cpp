// How the nanny starts, restarts and stops its workers.

#include "actors/nanny/core/core.hpp"

#include "actors/base/overloaded.hpp"

#include <roost/units.hpp>

#include <algorithm>

namespace roost::nanny {

using namespace std::chrono_literals;

namespace {

constexpr child_id the_worker = 1;
constexpr restart_policy worker_restarts{
    .restarts_max = 3, .period = 10min, .backoff_first = 50ms, .backoff_max = 1s};
constexpr auto start_patience = 60s;
constexpr auto exit_patience = 2s;
/// After a slot gives up starting a worker, tasks of the same environment fail at once with its
/// error for this long, instead of each waiting for another failed start.
constexpr auto broken_for = 5s;
/// A surplus worker stays this long, since nested tasks come in waves.
constexpr auto surplus_linger = 2s;
constexpr std::size_t lingering_max = 16;

bool available(const worker_slot& place) {
  return !place.leased && !place.retiring && place.worker.state != life::dying;
}

} // namespace

void core::warm_up(time_point now) {
  is_warm_ = true;
  const auto present = std::ranges::count_if(
      slots_, [](const worker_slot& x) { return !x.retiring && !x.holds_actor(); });
  for (auto slot = static_cast<std::uint32_t>(present); slot < config_.slots; ++slot)
    add_slot({.environment = config_.warm_environment}, 0, now).lease.slot = slot;
}

worker_slot& core::add_slot(worker_kind kind, peer_id tenant, time_point now) {
  auto& place = slots_.emplace_back(worker_slot{.kind = std::move(kind),
                                                .restarts = supervisor{worker_restarts},
                                                .lease = {.tenant = tenant},
                                                .idle_since = now});
  apply(place, place.restarts.add(the_worker, restart_type::permanent, now), now);
  return place;
}

result<worker_slot*> core::slot_for(const wire::lease& lease, time_point now) {
  worker_kind kind{lease.environment, std::max(lease.cpus, 1U),
                   lease.gang_gpus.empty() ? lease.gpus : lease.gang_gpus};
  const auto merit = [&](const worker_slot& x) {
    return std::pair{x.worker.state == life::up, x.lease.slot == lease.slot};
  };
  worker_slot* best = nullptr;
  for (auto& place : slots_)
    if (available(place) && place.kind == kind && !(lease.fresh && place.worker.used) &&
        (best == nullptr || merit(place) > merit(*best)))
      best = &place;
  if (best != nullptr)
    return best;
  std::erase_if(broken_, [&](const auto& x) { return x.second.until <= now; });
  if (const auto broken = broken_.find(lease.environment); broken != broken_.end())
    return broken->second.why;
  const auto actors =
      static_cast<std::size_t>(std::ranges::count_if(slots_, &worker_slot::holds_actor));
  if (lease.actor && actors >= actors_max)
    return limit_exceeded{{}, "the actors on one host", actors_max, actors + 1};
  if (const auto limit = config_.slots + extra_workers_max;
      !lease.actor && slots_.size() - actors >= limit)
    return limit_exceeded{
        {}, "the workers on one host, with those that wait for other tasks", limit, limit + 1};
  return &add_slot(std::move(kind), lease.tenant, now);
}

void core::apply(worker_slot& place, const supervisor_effects& orders, time_point now) {
  for (const auto& order : orders)
    std::visit(overloaded{
                   [&](const start_child&) {
                     place.worker = {.id = ++last_worker_, .state = life::starting};
                     out.emplace_back(spawn_worker{last_worker_, place.kind, place.lease.tenant});
                   },
                   [&](const stop_child&) { kill(place, {cancelled{}, wire::blame::outside}); },
                   [&](const escalate&) {
                     // A slot without a lease does not mark the environment as broken: its start
                     // may have failed only because the client that had the program has left.
                     if (place.leased)
                       broken_[place.kind.environment] = {place.start_failure, now + broken_for};
                     refuse_pending(place, place.start_failure, now);
                     place.retiring = true;
                   },
                   [](const auto&) {},
               },
               order);
}

void core::worker_launched(worker_id worker, board& shared, time_point now) {
  if (auto* place = slot_of_worker(worker)) {
    place->worker.shared = &shared;
    place->worker.deadline = now + start_patience;
  }
}

void core::worker_ready(worker_id worker, time_point now) {
  auto* place = slot_of_worker(worker);
  if (place == nullptr || place->worker.state != life::starting)
    return;
  place->worker.state = life::up;
  place->worker.was_ready = true;
  place->worker.deadline.reset();
  apply(*place, place->restarts.started(the_worker, now), now);
}

void core::worker_unreachable(worker_id worker, time_point now) {
  if (auto* place = slot_of_worker(worker))
    place->worker.deadline = earliest(place->worker.deadline, now + exit_patience);
}

void core::kill(worker_slot& place, verdict why) {
  if (place.worker.state == life::dying || place.worker.state == life::down)
    return;
  place.worker.state = life::dying;
  place.worker.killed_for = std::move(why);
  out.emplace_back(kill_worker{place.worker.id, place.worker.busy_since()});
}

/// Kills the worker if it is still running the task `accused`, and says whether it did. The worker
/// could finish that task and start another at any moment, so its queue is taken back first: no
/// other task can then be killed by mistake.
bool core::kill_running(worker_slot& place, board::ticket accused, verdict why, time_point now) {
  auto& posted = place.worker.posted;
  const auto found = std::ranges::find(posted, accused, &posted_task::ticket);
  if (found == posted.end())
    return false;
  hand_back(place, static_cast<std::size_t>(found - posted.begin()) + 1, false, now);
  if (posted.back().ticket != accused || !place.worker.shared->started(accused))
    return false;
  kill(place, std::move(why));
  return true;
}

void core::worker_gone(worker_id worker, const death& end, time_point now) {
  auto* place = slot_of_worker(worker);
  if (place == nullptr)
    return;
  auto& dead = place->worker;
  const auto verdict = dead.killed_for.value_or(verdict_on(end));
  if (dead.was_ready && place->leased)
    hand_back(*place, 0, false, now);
  if (dead.calls)
    dead.calls->close(verdict.cause.with_context(
        {.worker = config_.name + '/' + std::to_string(place->lease.slot)}));
  // The last task that the worker started is to blame. Earlier ones are still listed only if it
  // damaged the ring that held their outcomes.
  for (const auto& ran : dead.posted) {
    const auto start = dead.shared->started(ran.ticket);
    unpin(ran.pins);
    tell(wire::report{.lease = place->lease.id,
                      .id = ran.id,
                      .outcome = {.error = verdict.cause},
                      .blame = &ran == &dead.posted.back() ? verdict.blame : wire::blame::outside,
                      .duration_ns = start ? (now - start->at).count() : 0,
                      .peak_bytes = ran.peak_bytes,
                      .attempt = ran.attempt,
                      .budget_bytes = budget_of(place->lease)});
  }
  if (dead.client != 0)
    tell(wire::tunnel{.client = dead.client, .closed = true});
  store_requests_.worker_gone(worker);
  worker_deaths_ += place->retiring ? 0 : 1;

  const bool excused = dead.was_ready && (!dead.posted.empty() || !!dead.last_task ||
                                          dead.killed_for || came_from_outside(end));
  if (!excused)
    place->start_failure =
        dead.killed_for ? environment_failed{{},
                                             "the program did not reach roost::init within " +
                                                 format_time(start_patience),
                                             end.stderr_tail}
                        : start_failure(end);
  dead = {};
  end_lease_if_empty(*place, now);
  apply(*place,
        place->restarts.exited(the_worker, excused ? exit_kind::excused : exit_kind::abnormal, now),
        now);
}

void core::retire(worker_slot& place, time_point now) {
  if (!std::exchange(place.retiring, true))
    apply(place, place.restarts.stop(now), now);
}

std::optional<time_point> core::retire_surplus(time_point now) {
  if (slots_.size() <= config_.slots)
    return std::nullopt;
  std::vector<worker_slot*> idle;
  std::size_t present = 0;
  for (auto& place : slots_) {
    present += !place.retiring && !place.worker.waits && !place.holds_actor() ? 1 : 0;
    if (available(place))
      idle.push_back(&place);
  }
  std::ranges::stable_sort(idle, {}, &worker_slot::idle_since);
  for (auto* place : idle) {
    if (present <= config_.slots)
      break;
    if (present <= config_.slots + lingering_max && now < place->idle_since + surplus_linger)
      return place->idle_since + surplus_linger;
    retire(*place, now);
    --present;
  }
  return std::nullopt;
}

void core::evict_all(time_point now) {
  for (auto& place : slots_) {
    if (place.leased)
      hand_back(place, 0, false, now);
    if (place.leased)
      kill(place, {host_lost{{}, "its nanny was drained"}, wire::blame::drain});
  }
}

wire::load core::load() const {
  wire::load sum{.worker_deaths = worker_deaths_};
  for (const auto& place : slots_)
    if (place.worker.state == life::up) {
      ++sum.workers;
      sum.memory_used += place.worker.memory_bytes;
    }
  return sum;
}

void core::shut_down(time_point now) {
  for (auto& place : slots_) {
    if (place.leased)
      hand_back(place, 0, false, now);
    // The scheduler gets no more reports, but an actor's callers can still be told the cause.
    if (place.worker.calls)
      kill(place,
           {host_lost{{}, "its nanny has ended or lost the scheduler"}, wire::blame::outside});
    retire(place, now);
  }
}

} // namespace roost::nanny
