#include "actors/nanny/core/worker_slot.hpp"

#include "actors/base/overloaded.hpp"
#include "actors/nanny/core/settings.hpp"
#include "messages/wire/limits.hpp"

#include <algorithm>
#include <stdexcept>

namespace roost::nanny {

std::uint64_t worker_slot::budget_bytes() {
  if (const auto* task = worker.running())
    return task->budget_bytes;
  return worker.posted.empty() ? last_budget_bytes_ : worker.posted.front().budget_bytes;
}

void worker_slot::accept(wire::assign&& batch, time_point now) {
  if (pending.empty())
    pending_since = now;
  for (auto& work : batch.tasks) {
    std::vector<wire::source> sources;
    for (auto& input : work.inputs)
      if (input.size > 0)
        sources.push_back({input.id, input.size, std::exchange(input.holders, {})});
    const auto pins = sources.empty() ? 0 : store_.next_ticket();
    if (work.budget_bytes == 0)
      work.budget_bytes = default_budget_bytes;
    last_budget_bytes_ = work.budget_bytes;
    pending.push_back({std::move(work), batch.function, batch.prefers_store, pins, pins == 0});
    if (pins != 0)
      out_.emplace_back(pin_objects{pins, std::move(sources)});
  }
}

bool worker_slot::inputs_pinned(store_ticket ticket, const std::vector<wire::location>& places) {
  const auto found = std::ranges::find(pending, ticket, &pending_task::pins);
  if (found == pending.end())
    return false;
  auto place = places.begin();
  for (auto& input : found->work.inputs)
    if (input.size > 0) {
      input.path = place->path;
      input.is_reused = place->is_reused;
      input.offset = place++->offset;
    }
  found->has_inputs = true;
  return true;
}

bool worker_slot::inputs_failed(store_ticket ticket, const pin_failure& why, time_point now) {
  const auto found = std::ranges::find(pending, ticket, &pending_task::pins);
  if (found == pending.end())
    return false;
  if (why.failed.empty())
    tell(wire::report{lease.id, found->work.id, {.error = why.cause}, wire::blame::none});
  else
    tell(wire::returned{.lease = lease.id, .ids = {found->work.id}});
  pending.erase(found);
  end_lease_if_empty(now);
  return true;
}

bool worker_slot::post_pending(time_point now) {
  wire::assign* open = nullptr;
  std::size_t open_bytes = 0;
  for (; !pending.empty() && pending.front().has_inputs; pending.pop_front()) {
    const auto ticket = worker.next_ticket();
    if (!ticket)
      break;
    auto& next = pending.front();
    if (open == nullptr || open->function != next.function ||
        open->prefers_store != next.prefers_store || open_bytes > wire::message_bytes_target) {
      auto& added = out_.emplace_back(
          to_worker{worker.id, wire::assign{.lease = lease,
                                            .function = next.function,
                                            .prefers_store = next.prefers_store}});
      open = &std::get<wire::assign>(std::get<to_worker>(added).message);
      open->tasks.reserve(std::min(pending.size(), board::cell_count));
      open_bytes = 0;
    }
    worker.tickets->post(*ticket);
    worker.posted.push_back({*ticket, next.work.id, next.work.attempt,
                             std::chrono::nanoseconds{next.work.time_limit_ns},
                             next.work.budget_bytes, next.pins, now, 0,
                             std::chrono::milliseconds{next.work.grace_ms}});
    next.work.ticket = *ticket;
    open_bytes += wire::weight(next.work);
    open->tasks.push_back(std::move(next.work));
  }
  if (open != nullptr)
    worker.used = worker.active = true;
  return open != nullptr;
}

void worker_slot::unpin(store_ticket pins) {
  if (pins != 0)
    out_.emplace_back(unpin_objects{pins});
}

void worker_slot::hand_back(std::size_t keep, time_point now, bool answers_recall) {
  wire::returned back{.lease = lease.id, .answers_recall = answers_recall};
  while (!pending.empty() && pending.size() + worker.posted.size() > keep) {
    back.ids.push_back(pending.back().work.id);
    unpin(pending.back().pins);
    pending.pop_back();
  }
  for (const auto& each : worker.take_back(keep)) {
    back.ids.push_back(each.id);
    unpin(each.pins);
  }
  if (answers_recall || !back.ids.empty())
    tell(std::move(back));
  end_lease_if_empty(now);
}

void worker_slot::cancel(const wire::stop& order, time_point now) {
  const auto task = order.id;
  if (worker.calls && worker.calls->incarnation() == task && !order.at_once)
    return stop_actor({cancelled{}}, now);
  auto& posted = worker.posted;
  const auto sent = std::ranges::find(posted, task, &posted_task::id);
  const auto held = std::ranges::find(pending, task, [](auto& x) { return x.work.id; });
  if (sent == posted.end() && held == pending.end())
    return;
  const auto ticket = sent == posted.end() ? 0 : sent->ticket;
  const auto ahead = (sent - posted.begin()) + (sent == posted.end() ? held - pending.begin() : 0);
  hand_back(static_cast<std::size_t>(ahead), now);
  if (ticket != 0 && order.at_once)
    kill_running(ticket, {cancelled{}}, now);
  else if (ticket != 0)
    stop_running(ticket, {cancelled{}}, now);
}

void worker_slot::refuse_pending(const error& why, time_point now) {
  for (const auto& each : std::exchange(pending, {})) {
    unpin(each.pins);
    tell(wire::report{lease.id, each.work.id, {.error = why}, wire::blame::none});
  }
  end_lease_if_empty(now);
}

void worker_slot::end_lease_if_empty(time_point now) {
  if (leased && pending.empty() && worker.posted.empty()) {
    leased = false;
    held_up_by = holdup::none;
    is_holdup_told = false;
    idle_since = now;
  }
}

void worker_slot::task_done(wire::done&& result, time_point now) {
  if (worker.posted.empty() || worker.posted.front().ticket != result.ticket)
    return;
  const auto ran = worker.posted.front();
  worker.posted.pop_front();
  worker.retire_ticket(ran.ticket);
  auto blame = wire::blame::task;
  if (const auto* refused = result.outcome.error.get_if<gpu_memory_exceeded>();
      refused != nullptr && !refused->task && !lease.actor) {
    // An earlier task may have left the GPU full, or a neighbour have passed its budget just then.
    if (worker.last_task || lease.shares_gpu)
      blame = wire::blame::leftover;
    result.outcome.error =
        gpu_memory_exceeded{{}, lease.gpu_memory, 0, refused->refusal, refused->stack};
  }
  worker.last_task = ran.id;
  worker.last_done = now;
  worker.stopped_process = 0;
  auto stopped = worker.shutdown.reason;
  if (!stopped &&
      (result.was_stopped || (ran.stopped_for && ran.stopped_for->cause.is<time_limit_exceeded>())))
    stopped = ran.stopped_for.value_or(drained());
  if (stopped) {
    store_.keep(worker.id, result.reservation, {});
    for (const auto each : std::exchange(result.output_reservations, {}))
      store_.keep(worker.id, each, {});
    result.outputs.clear();
    result.outcome = {.error = stopped->cause};
    blame = stopped->blame;
  }
  if (worker.calls)
    std::exchange(worker.calls, {})->close(result.outcome.error, false);
  worker.memory_bytes = 0;
  worker.active = true;
  if (worker.wait.lends_slot || !worker.wait.awaited.empty())
    tell(worker.wait = {.lease = lease.id});
  if (result.outcome.stored_bytes > 0)
    store_.keep(worker.id, result.reservation, ran.id);
  for (std::size_t i = 0; i < result.output_reservations.size(); ++i)
    if (result.output_reservations[i] != 0)
      store_.keep(worker.id, result.output_reservations[i], wire::output_id(ran.id, i));
  unpin(ran.pins);
  tell(wire::report{
      .lease = lease.id,
      .id = ran.id,
      .outcome = std::move(result.outcome),
      .blame = blame,
      .duration_ns = result.duration_ns,
      .peak_bytes = std::max(result.peak_bytes, ran.peak_bytes),
      .attempt = ran.attempt,
      .budget_bytes = ran.budget_bytes,
      .age_ns = result.ended_ns > 0
                    ? std::max<std::int64_t>(now.time_since_epoch().count() - result.ended_ns, 0)
                    : 0,
      .outputs = std::move(result.outputs),
      .left_bytes = result.left_bytes});
  if (result.retires)
    hand_back(0, now);
  end_lease_if_empty(now);
}

void worker_slot::task_waits(wire::waiting&& news, time_point now) {
  if (worker.posted.empty())
    return;
  if (news.lends_slot)
    hand_back(1, now);
  worker.wait = std::move(news);
  if (worker.calls && worker.wait.is_blocked)
    worker.wait.mailbox = worker.calls->unanswered();
  tell_wait(now);
}

void worker_slot::refresh_wait(time_point now) {
  auto& wait = worker.wait;
  const auto [less, more] = std::minmax(wait.memory_bytes, worker.memory_bytes);
  auto calls = worker.calls && wait.is_blocked ? worker.calls->unanswered() : wait.mailbox;
  if (calls == wait.mailbox && more - less <= std::max<std::uint64_t>(less / 16, 1 << 20)) {
    worker.wait_told_at = now;
    return;
  }
  wait.mailbox = std::move(calls);
  tell_wait(now);
}

void worker_slot::tell_wait(time_point now) {
  worker.wait.lease = lease.id;
  worker.wait.client = worker.client;
  worker.wait.memory_bytes = worker.memory_bytes;
  worker.wait_told_at = now;
  tell(worker.wait);
}

void worker_slot::pass_output(wire::output&& piece) {
  piece.tenant = lease.tenant;
  piece.worker = worker.id;
  if (worker.calls)
    worker.calls->printed();
  worker.output_owed_bytes += piece.bytes.size() + piece.record.size();
  tell(std::move(piece));
}

void worker_slot::stop_actor(verdict why, time_point now) {
  if (worker.shutdown.timeout.count() == 0)
    return kill(std::move(why));
  if (worker.state != worker_state::up || worker.shutdown.reason)
    return;
  worker.shutdown.reason = std::move(why);
  actor_ending(now);
  out_.emplace_back(to_worker{worker.id, wire::exit{}});
}

void worker_slot::actor_ending(time_point now) {
  auto& shutdown = worker.shutdown;
  if (shutdown.timeout.count() == 0)
    shutdown.timeout = exit_grace;
  if (!std::exchange(shutdown.has_begun, true))
    worker.deadline = earliest(worker.deadline, now + shutdown.timeout);
}

void worker_slot::stop_worker(time_point now) {
  if (worker.calls && worker.shutdown.reason)
    return;
  if (!worker.posted.empty() && worker.posted.back().stopped_for)
    return; // The end of its grace is its deadline.
  if (worker.state != worker_state::up || !worker.used || !worker.posted.empty())
    return kill({cancelled{}, wire::blame::outside});
  worker.state = worker_state::exiting;
  worker.deadline = now + exit_grace;
  out_.emplace_back(to_worker{worker.id, wire::exit{}});
}

void worker_slot::kill(verdict why) {
  if (worker.state == worker_state::killed || worker.state == worker_state::down)
    return;
  worker.state = worker_state::killed;
  const bool is_for_memory =
      why.blame == wire::blame::crowding || why.cause.is<memory_budget_exceeded>();
  const bool takes_stack =
      is_for_memory || why.cause.is<time_limit_exceeded>() || why.cause.is<gpu_memory_exceeded>();
  worker.killed_for = std::move(why);
  out_.emplace_back(kill_worker{worker.id, worker.busy_since(), is_for_memory, takes_stack});
}

/// The worker could finish that task and start another at any moment, so its queue is taken back
/// first: no other task can then be killed by mistake.
bool worker_slot::single_out(board::ticket accused, time_point now) {
  auto& posted = worker.posted;
  const auto found = std::ranges::find(posted, accused, &posted_task::ticket);
  if (found == posted.end())
    return false;
  hand_back(static_cast<std::size_t>(found - posted.begin()) + 1, now);
  return posted.back().ticket == accused && worker.tickets->started(accused);
}

bool worker_slot::kill_running(board::ticket accused, verdict why, time_point now) {
  if (!single_out(accused, now))
    return false;
  kill(std::move(why));
  return true;
}

bool worker_slot::stop_running(board::ticket accused, verdict why, time_point now,
                               std::chrono::nanoseconds grace_max) {
  if (!single_out(accused, now))
    return false;
  auto& task = worker.posted.back();
  const auto end = now + std::min(task.grace, grace_max);
  if (end == now || holds_actor()) {
    kill(std::move(why));
  } else if (task.stopped_for) {
    task.kill_at = std::min(task.kill_at, end);
  } else {
    task.stopped_for = std::move(why);
    task.kill_at = end;
    task.has_notice = true;
    out_.emplace_back(to_worker{worker.id, wire::stop_notice{task.id, true}});
  }
  return true;
}

void worker_slot::announce_drain() {
  // The worker keeps only the latest notice, so that must be of the task which runs or is next.
  auto* task = worker.running();
  if (task == nullptr && !worker.posted.empty())
    task = &worker.posted.front();
  if (task != nullptr && !std::exchange(task->has_notice, true))
    out_.emplace_back(to_worker{worker.id, wire::stop_notice{task->id}});
}

void worker_slot::report_death(const verdict& why, const std::string& name, time_point now) {
  if (worker.calls)
    worker.calls->close(why.cause.with_context({.worker = name}), true);
  const bool had_company = !worker.beside.empty();
  worker.beside.close(out_, why.cause.with_context({.worker = name}));
  // The last task that the worker started is to blame. Earlier ones are still listed only if it
  // damaged the ring that held their outcomes.
  for (const auto& ran : worker.posted) {
    const auto start = worker.tickets->started(ran.ticket);
    auto blame = &ran == &worker.posted.back() ? why.blame : wire::blame::outside;
    if (blame == wire::blame::task && start && (start->has_leftovers || had_company) &&
        !why.cause.is<cancelled>())
      blame = wire::blame::leftover;
    if (worker.shutdown.reason)
      blame = worker.shutdown.reason->blame;
    unpin(ran.pins);
    tell(wire::report{.lease = lease.id,
                      .id = ran.id,
                      .outcome = {.error = why.cause},
                      .blame = blame,
                      .duration_ns = start ? (now - start->at).count() : 0,
                      .peak_bytes = ran.peak_bytes,
                      .attempt = ran.attempt,
                      .budget_bytes = ran.budget_bytes,
                      .left_bytes = start ? start->left_bytes : 0});
  }
  if (worker.client != 0)
    tell(wire::tunnel{.client = worker.client, .closed = true});
  store_.worker_gone(worker.id);
  worker = {};
  end_lease_if_empty(now);
}

void worker_slot::describe(wire::resume& state) const {
  if (!leased)
    return;
  state.leases.push_back(lease);
  for (const auto& each : worker.posted)
    state.tasks.push_back({lease.id, each.id, each.attempt});
  for (const auto& each : pending)
    state.tasks.push_back({lease.id, each.work.id, each.work.attempt});
  if (!worker.wait.awaited.empty())
    state.waits.push_back(worker.wait);
}

void worker_slot::validate() const {
  restarts.validate();
  if (leased == (pending.empty() && worker.posted.empty()))
    throw std::logic_error{"a slot's lease does not match its tasks"};
  if (worker.posted.size() + worker.free_cells.size() != worker.cells_used)
    throw std::logic_error{"a board's cells are not all accounted for"};
}

} // namespace roost::nanny
