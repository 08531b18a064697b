#include "actors/nanny/core/core.hpp"

#include "actors/base/overloaded.hpp"
#include "actors/nanny/core/deadlines.hpp"

namespace roost::nanny {

namespace {
/// How long a worker that has lost its channel gets to exit by itself, and so show why.
constexpr std::chrono::seconds exit_patience{2};
/// A nanny that wakes this much too late has been stopped, most likely with all its workers.
constexpr std::chrono::milliseconds pause_min{200};
} // namespace

void core::warm_up(time_point now) {
  slots_.warm_up(now);
}

void core::from_scheduler(wire::message&& message, time_point now) {
  std::visit(overloaded{
                 [&](wire::assign& m) { assign(std::move(m), now); },
                 [&](wire::recall& m) {
                   if (auto* place = slots_.of_lease(m.lease))
                     place->hand_back(m.keep, now, true);
                   else
                     tell(wire::returned{.lease = m.lease, .answers_recall = true});
                 },
                 [&](wire::stop& m) {
                   if (auto* place = slots_.of_lease(m.lease))
                     place->cancel(m, now);
                 },
                 [&](wire::preload& m) { preload(std::move(m), now); },
                 [&](wire::restart& m) {
                   restart(now);
                   unconfirmed_order_ = m.request;
                 },
                 [&](wire::resize& m) {
                   config_.slots = m.slots;
                   slots_.warm_up(now);
                   unconfirmed_order_ = m.request;
                 },
                 [&](wire::checkpoint& m) {
                   if (auto* place = slots_.of_incarnation(m.incarnation))
                     place->worker.calls->checkpoint_confirmed();
                 },
                 [&](wire::replicate& m) { store_requests_.replicate(std::move(m.source)); },
                 [&](wire::free& m) {
                   for (const auto id : m.ids)
                     out.emplace_back(free_object{id});
                 },
                 [&](wire::output_credit& m) {
                   if (auto* place = slots_.of_worker(m.worker))
                     place->worker.output_owed_bytes -=
                         std::min(m.bytes, place->worker.output_owed_bytes);
                 },
                 [&](wire::tunnel& m) {
                   if (auto* place = slots_.of_client(m.client); place != nullptr && m.closed)
                     worker_unreachable(place->worker.id, now);
                   else if (place != nullptr)
                     out.emplace_back(to_worker{place->worker.id, std::move(m)});
                 },
                 [](auto&) {}, // The role and the store deal with the others.
             },
             message);
}

void core::assign(wire::assign&& batch, time_point now) {
  const auto lease = batch.lease.id;
  auto* place = slots_.of_lease(lease);
  if (place != nullptr && (place->worker.wait.lends_slot || place->worker.is_ending())) {
    wire::returned back{.lease = lease};
    for (const auto& each : batch.tasks)
      back.ids.push_back(each.id);
    return tell(std::move(back));
  }
  if (place == nullptr) {
    const auto found = slots_.bind(std::move(batch.lease), now);
    if (!found.ok()) {
      for (const auto& each : batch.tasks)
        tell(wire::report{lease, each.id, {.error = found.error()}, wire::blame::none});
      return;
    }
    place = found.value();
    place->default_budget_bytes = memory_.default_budget_of(place->lease);
  }
  place->accept(std::move(batch), now);
}

/// Workers that have run nothing are replaced by forks that have the modules, so that one process
/// imports them instead of each.
void core::preload(wire::preload&& wanted, time_point now) {
  const auto client = wanted.environment.client;
  const bool has_modules = !wanted.modules.empty();
  out.emplace_back(preload_modules{std::move(wanted)});
  if (has_modules)
    retire_unused(client, now);
}

void core::retire_unused(peer_id client, time_point now) {
  for (auto& place : slots_)
    if (place.is_available() && !place.worker.used && place.kind.environment.client == client)
      slots_.retire(place, now);
  slots_.refill(now);
}

void core::replace_stale(worker_slot& place, wire::stale_import&& news, time_point now) {
  out.emplace_back(preload_modules{
      {.environment = place.kind.environment, .differing = std::move(news.variables)}});
  if (!news.waits)
    return;
  worker_crashed replaced;
  replaced.reason = "it was replaced, since its template had imported a module before the task set "
                    "a variable for that module";
  const verdict why{replaced, wire::blame::drain};
  if (const auto* running = place.worker.running())
    place.kill_running(running->ticket, why, now);
  place.kill(why);
  retire_unused(place.kind.environment.client, now);
}

void core::restart(time_point now) {
  for (auto& place : slots_) {
    if (place.leased)
      place.hand_back(0, now);
    slots_.retire(place, now);
  }
  out.emplace_back(drop_templates{});
  slots_.refill(now);
}

void core::invoke(reply_path back, wire::invoke&& calls) {
  if (auto* place = slots_.of_incarnation(calls.incarnation))
    return place->worker.calls->add(back, std::move(calls.calls));
  if (calls.is_side_call)
    for (auto& place : slots_)
      if (running_on(place.worker.id) == calls.incarnation)
        return place.worker.beside.add(out, place.worker.id, back, std::move(calls));
  return_calls(out, back, calls);
}

void core::answer(wire::answer&& reply) {
  if (const auto* caller = slots_.of_client(reply.id.origin))
    out.emplace_back(to_worker{caller->worker.id, std::move(reply)});
}

void core::peer_gone(const wire::peer_gone& gone) {
  // No other client can use the Python workers of one that has left.
  for (auto& each : slots_)
    each.has_lost_its_client |= !gone.route_only && each.kind.environment.client == gone.peer;
  for (const auto& each : slots_)
    if (each.worker.client != 0)
      out.emplace_back(to_worker{each.worker.id, gone});
}

void core::shut_down(time_point now, bool gives_grace) {
  for (auto& place : slots_) {
    if (place.leased)
      place.hand_back(0, now);
    // The scheduler gets no more reports, but an actor's callers can still be told the cause.
    const verdict why{host_lost{{}, "its nanny has ended or lost the scheduler"},
                      wire::blame::outside};
    place.worker.shutdown.is_hurried = true;
    if (is_shut_down_ && place.retiring)
      place.kill(why);
    else if (place.worker.calls)
      place.stop_actor(why, now);
    else if (const auto* running = place.worker.running(); running != nullptr && gives_grace)
      place.stop_running(running->ticket, why, now, exit_grace);
    else if (running != nullptr && running->stopped_for)
      place.kill(why);
    slots_.retire(place, now);
  }
  is_shut_down_ = true;
  out.emplace_back(drop_templates{});
}

void core::evict_all(time_point now) {
  for (auto& place : slots_) {
    if (place.leased)
      place.hand_back(0, now);
    place.worker.shutdown.is_hurried = true;
    if (place.worker.calls)
      place.stop_actor(drained(), now);
    else if (const auto* running = place.worker.running())
      place.stop_running(running->ticket, drained(), now);
  }
}

void core::worker_launched(worker_id worker, ticket_board& tickets, time_point now) {
  if (auto* place = slots_.of_worker(worker)) {
    place->worker.tickets = &tickets;
    place->worker.deadline = now + start_patience;
  }
}

void core::worker_ready(worker_id worker, time_point now) {
  if (auto* place = slots_.of_worker(worker))
    slots_.worker_ready(*place, now);
}

void core::from_worker(worker_id worker, wire::message&& message, time_point now) {
  auto* place = slots_.of_worker(worker);
  if (place == nullptr)
    return;
  auto& calls = place->worker.calls;
  std::visit(overloaded{
                 [&](wire::done& m) {
                   if (calls) {
                     place->worker.shutdown.outcome = std::move(m);
                     return place->actor_ending(now);
                   }
                   const bool is_last = m.retires || place->lease.actor;
                   place->task_done(std::move(m), now);
                   if (is_last)
                     slots_.retire(*place, now);
                   // A retiring worker was kept only until this task ended.
                   if (place->retiring && place->worker.state == worker_state::up)
                     place->stop_worker(now);
                 },
                 [&](wire::output& m) { place->pass_output(std::move(m)); },
                 [&](wire::waiting& m) { place->task_waits(std::move(m), now); },
                 [&](wire::tunnel& m) {
                   place->worker.client = m.client;
                   tell(std::move(m));
                 },
                 [&](wire::preload& m) {
                   m.environment = place->kind.environment;
                   out.emplace_back(preload_modules{std::move(m)});
                 },
                 [&](wire::stale_import& m) { replace_stale(*place, std::move(m), now); },
                 [&](wire::reserve& m) { store_requests_.reserve(worker, m); },
                 [&](wire::keep& m) { store_requests_.keep(worker, m.request, m.id); },
                 [&](wire::pin& m) { store_requests_.pin(worker, std::move(m)); },
                 [&](wire::unpin& m) { store_requests_.unpin(worker, m.request); },
                 [&](wire::invoke& m) { out.emplace_back(to_callee{std::move(m)}); },
                 [&](wire::actor_up& m) {
                   if (!place->holds_actor())
                     return;
                   calls.emplace(out, place->lease.actor, m.incarnation, worker,
                                 *place->worker.tickets);
                   place->worker.shutdown.timeout = std::chrono::nanoseconds{m.shutdown_ns};
                   tell(m);
                 },
                 [&](wire::actor_ending&) { place->actor_ending(now); },
                 [&](wire::own_call& m) {
                   if (calls)
                     calls->add_own(m.id);
                 },
                 [&](wire::answer& m) {
                   if (calls)
                     return calls->answered(std::move(m));
                   place->worker.beside.answered(out, std::move(m));
                   place->worker.last_done = now;
                 },
                 [&](wire::checkpoint& m) {
                   if (calls)
                     calls->checkpoint(std::move(m));
                 },
                 [](auto&) {}, // No other is in this conversation.
             },
             message);
}

void core::worker_printed(worker_id worker, bool is_stderr, std::string bytes) {
  auto* place = slots_.of_worker(worker);
  // Output from before the first task is dropped: every worker of the program would repeat it.
  if (place == nullptr || !place->worker.used)
    return;
  const auto* running = place->worker.running();
  place->pass_output({.id = running != nullptr ? running->id : place->worker.last_task,
                      .attempt = running != nullptr ? running->attempt : 0,
                      .is_stderr = is_stderr,
                      .bytes = std::move(bytes)});
}

void core::worker_unreachable(worker_id worker, time_point now) {
  if (auto* place = slots_.of_worker(worker))
    place->worker.deadline = earliest(place->worker.deadline, now + exit_patience);
}

void core::worker_gone(worker_id worker, const death& end, time_point now) {
  auto* place = slots_.of_worker(worker);
  if (place == nullptr)
    return;
  if (auto outcome = std::exchange(place->worker.shutdown.outcome, {})) {
    place->task_done(std::move(*outcome), now);
    slots_.retire(*place, now);
  }
  // A batch system sends its signal to the workers too, and a task may die of being told to stop.
  auto& dead = place->worker;
  if (const auto* running = dead.running(); !dead.killed_for && running != nullptr) {
    if (running->stopped_for)
      dead.killed_for = running->stopped_for;
    else if (is_draining_ && came_from_outside(end) && !end.kernel_was_short)
      dead.killed_for = drained();
  }
  slots_.worker_gone(*place, end, now);
}

void core::memory_measured(worker_id worker, std::uint64_t bytes, const shared_usage& others,
                           time_point now) {
  if (auto* place = slots_.of_worker(worker))
    memory_.measured(*place, bytes, others, now);
}

void core::gpu_measured(worker_id worker, task_id task, std::uint64_t bytes, time_point now) {
  auto* place = slots_.of_worker(worker);
  if (place == nullptr || !task || running_on(worker) != task || place->lease.gpu_memory == 0 ||
      bytes <= place->lease.gpu_memory)
    return;
  // Libraries keep the GPU memory of a worker's earlier tasks.
  place->kill_running(place->worker.running()->ticket,
                      {gpu_memory_exceeded{{}, place->lease.gpu_memory, bytes},
                       place->worker.last_task ? wire::blame::leftover : wire::blame::task},
                      now);
}

bool core::worker_stopped(worker_id worker, int process) {
  auto* place = slots_.of_worker(worker);
  return place != nullptr && place->worker.is_running() &&
         std::exchange(place->worker.stopped_process, process) != process && process != 0;
}

void core::reserved(store_ticket ticket, const result<wire::location>& place) {
  store_requests_.reserved(ticket, place);
}

void core::pinned(store_ticket ticket, const std::vector<wire::location>& places) {
  if (store_requests_.pinned(ticket, places))
    return;
  for (auto& each : slots_)
    if (each.inputs_pinned(ticket, places))
      return;
}

void core::pin_failed(store_ticket ticket, const pin_failure& why, time_point now) {
  tell(wire::not_stored{why.id, why.failed, why.cause});
  if (store_requests_.pin_failed(ticket, why))
    return;
  for (auto& each : slots_)
    if (each.inputs_failed(ticket, why, now))
      return;
}

/// Time counts against no limit while a worker is held back by a reader, or the host is paused.
void core::excuse_lost_time(time_point now) {
  const auto paused_since = due_ && now > *due_ + pause_min ? due_ : std::nullopt;
  for (auto& place : slots_) {
    auto& worker = place.worker;
    if (const auto since = worker.unread_since ? worker.unread_since : paused_since)
      worker.excuse(*since, now);
    const bool is_read = is_shut_down_ || (worker.may_be_read() && !worker.wait.is_excused);
    worker.unread_since = is_read ? std::nullopt : std::optional{now};
  }
}

std::optional<time_point> core::settle(time_point now) {
  excuse_lost_time(now);
  auto next = slots_.settle(now);
  for (auto& place : slots_) {
    auto& worker = place.worker;
    if (place.has_lost_its_client && !place.leased)
      slots_.retire(place, now);
    if (worker.state == worker_state::up) {
      if (!place.pending.empty() && !worker.wait.lends_slot && !slots_.waits_for_gpus(place) &&
          place.post_pending(now))
        memory_.plan_measurement(place, now);
      if (worker.calls && !worker.shutdown.has_begun)
        worker.calls->post();
      if (is_draining_)
        place.announce_drain();
    }
    next = earliest(next, memory_.settle(place, now));
    next = earliest(next, enforce_deadlines(place, now));
    next = earliest(next, holdups_.settle(place, now));
  }
  slots_.collect();
  if (unconfirmed_order_ != 0 && std::ranges::none_of(slots_, &worker_slot::retiring))
    tell(wire::confirmed{std::exchange(unconfirmed_order_, 0)});
  due_ = next ? std::optional{std::max(*next, now)} : next;
  return next;
}

bool core::may_read(worker_id worker) {
  const auto* place = slots_.of_worker(worker);
  // Once the nanny is ending, nobody will acknowledge output.
  return place == nullptr || is_shut_down_ || place->worker.may_be_read();
}

task_id core::running_on(worker_id worker) {
  auto* place = slots_.of_worker(worker);
  const auto* running = place != nullptr && place->worker.state == worker_state::up
                            ? place->worker.running()
                            : nullptr;
  return running != nullptr ? running->id : task_id{};
}

wire::load core::load() const {
  wire::load sum{.worker_deaths = slots_.deaths()};
  for (const auto& place : slots_)
    if (place.worker.state == worker_state::up) {
      ++sum.workers;
      sum.memory_used += place.worker.memory_bytes;
    }
  return sum;
}

void core::describe(wire::resume& state) {
  for (auto& place : slots_) {
    place.worker.output_owed_bytes = 0;
    place.is_holdup_told = false;
    place.describe(state);
  }
}

bool core::idle() const {
  return store_requests_.empty() && std::ranges::none_of(slots_, &worker_slot::leased);
}

void core::validate() const {
  slots_.validate();
}

} // namespace roost::nanny
