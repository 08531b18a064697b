#include "actors/nanny/core/slot_table.hpp"

#include "actors/base/overloaded.hpp"

#include <roost/units.hpp>

#include <stdexcept>

namespace roost::nanny {

using namespace std::chrono_literals;

namespace {

constexpr child_id the_worker = 1;
constexpr restart_policy worker_restarts{
    .restarts_max = 3, .period = 10min, .backoff_first = 50ms, .backoff_max = 1s};
/// After a slot gives up starting a worker, tasks of the same environment fail at once with its
/// error for this long, instead of each waiting for another failed start.
constexpr auto broken_for = 5s;

/// The builder of an environment gives up after an hour, and says more than this deadline could.
std::chrono::minutes patience_for(const worker_kind& kind) {
  return must_be_built(kind.environment) ? 1h + launch_patience : launch_patience;
}
/// A surplus worker stays this long, since nested tasks come in waves, and clients take turns.
constexpr auto surplus_linger = 2s;
constexpr std::size_t lingering_max = 128;

/// Whether `other` has run tasks on a GPU that `place` is to have, and has no more use for it.
bool has_held_gpu_of(const worker_slot& other, const worker_slot& place) {
  return &other != &place && other.worker.used && !other.leased &&
         std::ranges::find_first_of(other.kind.gpus, place.kind.gpus) != other.kind.gpus.end();
}

} // namespace

worker_slot* slot_table::of_worker(worker_id worker) {
  return find([&](const worker_slot& x) {
    return x.worker.id == worker && x.worker.state != worker_state::down;
  });
}

worker_slot* slot_table::of_lease(std::uint64_t lease) {
  return find([&](const worker_slot& x) { return x.leased && x.lease.id == lease; });
}

worker_slot* slot_table::of_client(peer_id client) {
  return find([&](const worker_slot& x) { return x.worker.client == client; });
}

worker_slot* slot_table::of_incarnation(task_id actor) {
  return find([&](const worker_slot& x) {
    return x.worker.calls && x.worker.calls->incarnation() == actor;
  });
}

void slot_table::warm_up(time_point now) {
  is_warm_ = true;
  refill(now);
}

void slot_table::refill(time_point now) {
  if (!is_warm_)
    return;
  const auto present = std::ranges::count_if(
      slots_, [](const worker_slot& x) { return !x.retiring && !x.holds_actor(); });
  for (auto slot = static_cast<std::uint32_t>(present); slot < config_.slots; ++slot)
    add({.environment = config_.warm_environment}, 0, now).lease.slot = slot;
}

worker_slot& slot_table::add(worker_kind kind, peer_id tenant, time_point now) {
  auto& place = slots_.emplace_back(out_, store_, std::move(kind), supervisor{worker_restarts});
  place.lease.tenant = tenant;
  place.idle_since = now;
  apply(place, place.restarts.add(the_worker, restart_type::permanent, now), now);
  return place;
}

result<worker_slot*> slot_table::bind(wire::lease lease, time_point now) {
  auto found = slot_for(lease, now);
  if (!found.ok())
    return found;
  auto& place = *found.value();
  place.lease = std::move(lease);
  place.leased = true;
  // Libraries keep their GPU memory until the process ends.
  if (!place.kind.gpus.empty())
    for (auto& other : slots_)
      if (has_held_gpu_of(other, place))
        retire(other, now);
  return found;
}

bool slot_table::waits_for_gpus(const worker_slot& place) const {
  return !place.kind.gpus.empty() && std::ranges::any_of(slots_, [&](const worker_slot& other) {
    return has_held_gpu_of(other, place) && other.worker.is_ending();
  });
}

result<worker_slot*> slot_table::slot_for(const wire::lease& lease, time_point now) {
  worker_kind kind{lease.environment, std::max(lease.cpus, 1U),
                   lease.gang_gpus.empty() ? lease.gpus : lease.gang_gpus};
  const auto merit = [&](const worker_slot& x) {
    return std::pair{x.worker.state == worker_state::up, x.lease.slot == lease.slot};
  };
  worker_slot* best = nullptr;
  for (auto& place : slots_)
    if (place.is_available() && place.kind == kind && !(lease.fresh && place.worker.used) &&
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
      !lease.actor && slots_.size() - actors >= limit) {
    // Workers that have no task make way, so that only those with one count against the limit.
    auto* idle = find([](const worker_slot& x) {
      return !x.leased && x.worker.state != worker_state::killed &&
             x.worker.state != worker_state::down;
    });
    if (idle == nullptr && std::ranges::count_if(slots_, &worker_slot::leased) - actors >= limit)
      return limit_exceeded{
          {}, "the workers on one host, with those that wait for other tasks", limit, limit + 1};
    if (idle != nullptr) {
      idle->kill({cancelled{}, wire::blame::outside});
      retire(*idle, now);
    }
  }
  return &add(std::move(kind), lease.tenant, now);
}

void slot_table::apply(worker_slot& place, const supervisor_effects& orders, time_point now) {
  for (const auto& order : orders)
    std::visit(overloaded{
                   [&](const start_child&) {
                     place.worker = {.id = ++last_worker_,
                                     .state = worker_state::starting,
                                     .deadline = now + patience_for(place.kind)};
                     out_.emplace_back(spawn_worker{last_worker_, place.kind, place.lease.tenant});
                   },
                   [&](const stop_child&) { place.stop_worker(now); },
                   [&](const escalate&) {
                     // A slot without a lease does not mark the environment as broken: its start
                     // may have failed only because the client that had the program has left.
                     if (place.leased)
                       broken_[place.kind.environment] = {place.start_failure, now + broken_for};
                     place.refuse_pending(place.start_failure, now);
                     place.retiring = true;
                   },
                   [](const auto&) {},
               },
               order);
}

void slot_table::worker_ready(worker_slot& place, time_point now) {
  if (place.worker.state != worker_state::starting)
    return;
  place.worker.state = worker_state::up;
  place.worker.was_ready = true;
  place.worker.deadline.reset();
  apply(place, place.restarts.started(the_worker, now), now);
}

void slot_table::worker_gone(worker_slot& place, const death& end, time_point now) {
  const auto& dead = place.worker;
  if (dead.was_ready && place.leased)
    place.hand_back(0, now);
  deaths_ += place.retiring ? 0 : 1;
  const bool excused = dead.was_ready && (!dead.posted.empty() || !!dead.last_task ||
                                          dead.killed_for || came_from_outside(end));
  // Another try would take as long, and the environment may serve well once it has arrived.
  const bool is_overdue = dead.killed_for && dead.tickets == nullptr && !place.retiring;
  if (is_overdue)
    place.refuse_pending(
        environment_failed{{},
                           "its worker was not there after " +
                               format_time(patience_for(place.kind)) +
                               ": fetching the program, or importing its libraries, did not end"},
        now);
  if (!excused)
    place.start_failure = dead.killed_for
                              ? environment_failed{{},
                                                   "the program did not reach roost::init within " +
                                                       format_time(start_patience),
                                                   end.stderr_tail}
                              : start_failure(end);
  // It may have died before it was killed: as the member that makes its gang stop the others, or
  // with a crash whose stack was still being read when a deadline passed.
  const auto killed = dead.killed_for.value_or(verdict{});
  const bool is_for_deadline =
      killed.blame == wire::blame::task &&
      (killed.cause.is<worker_crashed>() || killed.cause.is<time_limit_exceeded>());
  const bool died_first = end.was_dying && (killed.cause.is<cancelled>() || is_for_deadline);
  place.report_death(
      with_stack(died_first ? verdict_on(end) : dead.killed_for.value_or(verdict_on(end)), end),
      config_.name + '/' + std::to_string(place.lease.slot), now);
  if (is_overdue)
    retire(place, now);
  apply(place,
        place.restarts.exited(the_worker, excused ? exit_kind::excused : exit_kind::abnormal, now),
        now);
  if (!end.met_limit)
    return;
  // The host's limit says nothing of the environment, and the next start may find room.
  broken_.erase(place.kind.environment);
  if (place.leased)
    retire_an_idle_worker(now);
}

void slot_table::retire_an_idle_worker(time_point now) {
  if (auto* idle = find([](const worker_slot& x) {
        return x.is_available() && x.worker.state == worker_state::up;
      }))
    retire(*idle, now);
}

void slot_table::retire(worker_slot& place, time_point now) {
  if (!std::exchange(place.retiring, true))
    apply(place, place.restarts.stop(now), now);
}

std::optional<time_point> slot_table::settle(time_point now) {
  auto next = retire_surplus(now);
  for (auto& place : slots_) {
    if (const auto restart = place.restarts.deadline(); restart && *restart <= now)
      apply(place, place.restarts.tick(now), now);
    next = earliest(next, place.restarts.deadline());
  }
  return next;
}

void slot_table::collect() {
  slots_.remove_if(
      [](const worker_slot& x) { return x.retiring && x.worker.state == worker_state::down; });
}

std::optional<time_point> slot_table::retire_surplus(time_point now) {
  if (slots_.size() <= config_.slots)
    return std::nullopt;
  std::vector<worker_slot*> idle;
  std::size_t present = 0;
  for (auto& place : slots_) {
    present += !place.retiring && !place.worker.wait.lends_slot && !place.holds_actor() ? 1 : 0;
    if (place.is_available())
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

void slot_table::validate() const {
  for (const auto& place : slots_) {
    place.validate();
    if (place.leased && std::ranges::count_if(slots_, [&](const worker_slot& other) {
                          return other.leased && other.lease.id == place.lease.id;
                        }) != 1)
      throw std::logic_error{"a lease has two slots"};
  }
}

} // namespace roost::nanny
