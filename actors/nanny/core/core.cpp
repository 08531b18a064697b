// A task's path through the nanny. Starting and stopping workers is in core_workers.cpp, and memory
// and time limits are in core_limits.cpp.

#include "actors/nanny/core/core.hpp"

#include "actors/base/overloaded.hpp"
#include "messages/wire/limits.hpp"

#include <algorithm>
#include <stdexcept>

namespace roost::nanny {

namespace {
constexpr std::uint64_t output_owed_bytes_max = 2 << 20;
} // namespace

worker_slot* core::slot_of_worker(worker_id worker) {
  const auto found = std::ranges::find_if(slots_, [&](const worker_slot& x) {
    return x.worker.id == worker && x.worker.state != life::down;
  });
  return found == slots_.end() ? nullptr : &*found;
}

worker_slot* core::slot_of_lease(std::uint64_t lease) {
  const auto found = std::ranges::find_if(
      slots_, [&](const worker_slot& x) { return x.leased && x.lease.id == lease; });
  return found == slots_.end() ? nullptr : &*found;
}

void core::from_scheduler(wire::message&& message, time_point now) {
  std::visit(overloaded{
                 [&](wire::assign& m) { assign(std::move(m), now); },
                 [&](wire::recall& m) {
                   if (auto* place = slot_of_lease(m.lease))
                     hand_back(*place, m.keep, true, now);
                   else
                     tell(wire::returned{.lease = m.lease, .answers_recall = true});
                 },
                 [&](wire::restart& m) { restart(m, now); },
                 [&](wire::resize& m) { resize(m, now); },
                 [&](wire::stop& m) { stop(m, now); },
                 [&](wire::checkpoint& m) {
                   if (auto* place = slot_of_life(m.incarnation))
                     place->worker.calls->checkpoint_confirmed();
                 },
                 [&](wire::replicate& m) { store_requests_.replicate(std::move(m.source)); },
                 [&](wire::free& m) {
                   for (const auto id : m.ids)
                     out.emplace_back(free_object{id});
                 },
                 [&](wire::output_credit& m) {
                   if (auto* place = slot_of_worker(m.worker))
                     place->worker.output_owed_bytes -=
                         std::min(m.bytes, place->worker.output_owed_bytes);
                 },
                 [&](wire::tunnel& m) {
                   for (const auto& each : slots_)
                     if (each.worker.client == m.client)
                       return void(out.emplace_back(to_worker{each.worker.id, std::move(m)}));
                 },
                 [](auto&) {},
             },
             message);
}

void core::assign(wire::assign&& batch, time_point now) {
  auto* place = slot_of_lease(batch.lease.id);
  if (place != nullptr && (place->worker.waits || place->worker.state == life::dying)) {
    wire::returned back{.lease = batch.lease.id};
    for (const auto& each : batch.tasks)
      back.ids.push_back(each.id);
    return tell(std::move(back));
  }
  if (place == nullptr) {
    const auto found = slot_for(batch.lease, now);
    if (!found.ok()) {
      for (const auto& each : batch.tasks)
        tell(wire::report{batch.lease.id, each.id, {.error = found.error()}, wire::blame::none});
      return;
    }
    place = found.value();
    place->lease = std::move(batch.lease);
    place->leased = true;
  }
  if (place->pending.empty())
    place->pending_since = now;
  for (auto& work : batch.tasks) {
    std::vector<wire::source> sources;
    for (auto& input : work.inputs)
      if (input.size > 0)
        sources.push_back({input.id, input.size, std::exchange(input.holders, {})});
    const auto pins = sources.empty() ? 0 : store_requests_.next_ticket();
    place->pending.push_back({std::move(work), batch.function,
                              std::chrono::nanoseconds{batch.time_limit_ns}, pins, pins == 0});
    if (pins != 0)
      out.emplace_back(pin_objects{pins, std::move(sources)});
  }
}

void core::post_pending(worker_slot& place, time_point now) {
  auto& worker = place.worker;
  wire::assign* open = nullptr;
  std::size_t open_bytes = 0;
  for (; !place.pending.empty() && place.pending.front().has_inputs; place.pending.pop_front()) {
    const auto ticket = worker.next_ticket(++last_serial_);
    if (!ticket)
      break;
    auto& next = place.pending.front();
    if (open == nullptr || open->function != next.function ||
        open_bytes > wire::message_bytes_target) {
      auto& added = out.emplace_back(
          to_worker{worker.id, wire::assign{.lease = place.lease, .function = next.function}});
      open = &std::get<wire::assign>(std::get<to_worker>(added).message);
      open->lease.memory = budget_of(place.lease);
      open_bytes = 0;
    }
    worker.shared->post(*ticket);
    worker.posted.push_back(
        {*ticket, next.work.id, next.work.attempt, next.time_limit, next.pins, now});
    next.work.ticket = *ticket;
    open_bytes += wire::weight(next.work);
    open->tasks.push_back(std::move(next.work));
  }
  if (open != nullptr) {
    worker.used = worker.active = true;
    plan_measurement(place, now);
  }
}

void core::unpin(store_ticket pins) {
  if (pins != 0)
    out.emplace_back(unpin_objects{pins});
}

void core::hand_back(worker_slot& place, std::size_t keep, bool answers_recall, time_point now) {
  wire::returned back{.lease = place.lease.id, .answers_recall = answers_recall};
  while (!place.pending.empty() && place.pending.size() + place.worker.posted.size() > keep) {
    back.ids.push_back(place.pending.back().work.id);
    unpin(place.pending.back().pins);
    place.pending.pop_back();
  }
  for (const auto& each : place.worker.take_back(keep)) {
    back.ids.push_back(each.id);
    unpin(each.pins);
  }
  if (answers_recall || !back.ids.empty())
    tell(std::move(back));
  end_lease_if_empty(place, now);
}

void core::stop(const wire::stop& order, time_point now) {
  auto* place = slot_of_lease(order.lease);
  if (place == nullptr)
    return;
  auto& posted = place->worker.posted;
  const auto sent = std::ranges::find(posted, order.id, &posted_task::id);
  const auto held = std::ranges::find(place->pending, order.id, [](auto& x) { return x.work.id; });
  if (sent == posted.end() && held == place->pending.end())
    return;
  const auto ticket = sent == posted.end() ? 0 : sent->ticket;
  const auto ahead = static_cast<std::size_t>(
      (sent - posted.begin()) + (sent == posted.end() ? held - place->pending.begin() : 0));
  hand_back(*place, ahead, false, now);
  if (ticket != 0)
    kill_running(*place, ticket, {cancelled{}}, now);
}

void core::refuse_pending(worker_slot& place, const error& why, time_point now) {
  for (const auto& each : std::exchange(place.pending, {})) {
    unpin(each.pins);
    tell(wire::report{place.lease.id, each.work.id, {.error = why}, wire::blame::none});
  }
  end_lease_if_empty(place, now);
}

void core::end_lease_if_empty(worker_slot& place, time_point now) {
  if (place.leased && place.pending.empty() && place.worker.posted.empty()) {
    place.leased = false;
    place.idle_since = now;
  }
}

void core::from_worker(worker_id worker, wire::message&& message, time_point now) {
  auto* place = slot_of_worker(worker);
  if (place == nullptr || from_actor(*place, message))
    return;
  std::visit(overloaded{
                 [&](wire::done& m) { done(*place, std::move(m), now); },
                 [&](wire::output& m) { pass_output(*place, std::move(m)); },
                 [&](wire::waiting& m) {
                   if (place->worker.posted.empty())
                     return;
                   place->worker.waits = m.waits;
                   place->worker.awaited = m.awaited;
                   hand_back(*place, 1, false, now);
                   m.lease = place->lease.id;
                   tell(m);
                 },
                 [&](wire::tunnel& m) {
                   place->worker.client = m.client;
                   tell(std::move(m));
                 },
                 [&](wire::reserve& m) { store_requests_.reserve(worker, m); },
                 [&](wire::keep& m) { store_requests_.keep(worker, m.request, m.id); },
                 [&](wire::pin& m) { store_requests_.pin(worker, std::move(m)); },
                 [&](wire::unpin& m) { store_requests_.unpin(worker, m.request); },
                 [](auto&) {},
             },
             message);
}

void core::done(worker_slot& place, wire::done&& result, time_point now) {
  auto& worker = place.worker;
  if (worker.posted.empty() || worker.posted.front().ticket != result.ticket)
    return;
  const auto ran = worker.posted.front();
  worker.posted.pop_front();
  worker.retire_ticket(ran.ticket);
  worker.last_task = ran.id;
  worker.last_done = now;
  if (worker.calls)
    std::exchange(worker.calls, {})->close(result.outcome.error);
  worker.memory_bytes = 0;
  worker.active = true;
  if (std::exchange(worker.waits, false))
    tell(wire::waiting{.lease = place.lease.id});
  if (result.outcome.stored_bytes > 0)
    store_requests_.keep(worker.id, result.reservation, ran.id);
  unpin(ran.pins);
  tell(wire::report{
      .lease = place.lease.id,
      .id = ran.id,
      .outcome = std::move(result.outcome),
      .blame = wire::blame::task,
      .duration_ns = result.duration_ns,
      .peak_bytes = std::max(result.peak_bytes, ran.peak_bytes),
      .attempt = ran.attempt,
      .budget_bytes = budget_of(place.lease),
      .age_ns = result.ended_ns > 0
                    ? std::max<std::int64_t>(now.time_since_epoch().count() - result.ended_ns, 0)
                    : 0});
  if (result.retires)
    hand_back(place, 0, false, now);
  end_lease_if_empty(place, now);
  if (place.lease.actor || result.retires)
    retire(place, now);
}

void core::worker_printed(worker_id worker, bool is_stderr, std::string bytes) {
  auto* place = slot_of_worker(worker);
  // Output from before the first task is dropped: every worker of the program would repeat it.
  if (place == nullptr || !place->worker.used)
    return;
  const auto* running = place->worker.running();
  pass_output(*place, {.id = running != nullptr ? running->id : place->worker.last_task,
                       .attempt = running != nullptr ? running->attempt : 0,
                       .is_stderr = is_stderr,
                       .bytes = std::move(bytes)});
}

void core::pass_output(worker_slot& place, wire::output&& piece) {
  piece.tenant = place.lease.tenant;
  piece.worker = place.worker.id;
  place.worker.output_owed_bytes += piece.bytes.size();
  tell(std::move(piece));
}

bool core::may_read(worker_id worker) {
  const auto* place = slot_of_worker(worker);
  return place == nullptr || place->worker.output_owed_bytes < output_owed_bytes_max;
}

void core::reserved(store_ticket ticket, const result<wire::location>& place) {
  store_requests_.reserved(ticket, place);
}

void core::pinned(store_ticket ticket, const std::vector<wire::location>& places) {
  if (store_requests_.pinned(ticket, places))
    return;
  for (auto& each : slots_) {
    const auto found = std::ranges::find(each.pending, ticket, &pending_task::pins);
    if (found == each.pending.end())
      continue;
    auto place = places.begin();
    for (auto& input : found->work.inputs)
      if (input.size > 0) {
        input.path = place->path;
        input.in_arena = place->in_arena;
        input.offset = place++->offset;
      }
    found->has_inputs = true;
    return;
  }
}

void core::pin_failed(store_ticket ticket, const pin_failure& why, time_point now) {
  tell(wire::not_stored{why.id, why.failed, why.cause});
  if (store_requests_.pin_failed(ticket, why))
    return;
  for (auto& each : slots_) {
    const auto found = std::ranges::find(each.pending, ticket, &pending_task::pins);
    if (found == each.pending.end())
      continue;
    if (why.failed.empty())
      tell(wire::report{each.lease.id, found->work.id, {.error = why.cause}, wire::blame::none});
    else
      tell(wire::returned{.lease = each.lease.id, .ids = {found->work.id}});
    each.pending.erase(found);
    return end_lease_if_empty(each, now);
  }
}

std::optional<time_point> core::settle(time_point now) {
  auto next = retire_surplus(now);
  for (auto& place : slots_) {
    if (const auto restart = place.restarts.deadline(); restart && *restart <= now)
      apply(place, place.restarts.tick(now), now);
    if (place.worker.state == life::up && !place.worker.waits)
      post_pending(place, now);
    next = earliest(earliest(next, watch(place, now)), place.restarts.deadline());
  }
  slots_.remove_if([](const worker_slot& x) { return x.retiring && x.worker.state == life::down; });
  confirm_orders();
  return next;
}

void core::describe(wire::resume& state) {
  for (auto& place : slots_) {
    place.worker.output_owed_bytes = 0;
    if (!place.leased)
      continue;
    const auto lease = state.leases.emplace_back(place.lease).id;
    for (const auto& each : place.worker.posted)
      state.tasks.push_back({lease, each.id, each.attempt});
    for (const auto& each : place.pending)
      state.tasks.push_back({lease, each.work.id, each.work.attempt});
    if (place.worker.waits)
      state.waits.push_back({lease, true, place.worker.awaited});
  }
}

bool core::idle() const {
  return store_requests_.empty() && std::ranges::none_of(slots_, &worker_slot::leased);
}

void core::validate() const {
  for (const auto& place : slots_) {
    place.restarts.validate();
    const auto& worker = place.worker;
    if (place.leased == (place.pending.empty() && worker.posted.empty()))
      throw std::logic_error{"a slot's lease does not match its tasks"};
    if (worker.posted.size() + worker.free_cells.size() != worker.cells_used)
      throw std::logic_error{"a board's cells are not all accounted for"};
    if (place.leased && std::ranges::count_if(slots_, [&](const worker_slot& other) {
                          return other.leased && other.lease.id == place.lease.id;
                        }) != 1)
      throw std::logic_error{"a lease has two slots"};
  }
}

} // namespace roost::nanny
