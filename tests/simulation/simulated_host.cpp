#include "tests/simulation/simulated_host.hpp"

#include "actors/channel/overloaded.hpp"

#include <algorithm>
#include <csignal>

namespace roost::simulation {

using namespace std::chrono_literals;
using namespace tending;

simulated_host::simulated_host(peer_id id, surroundings around)
    : around_{std::move(around)}, time_{around_.time},
      core_{{.slots = slots, .host_memory = host_memory, .default_budget = default_budget}},
      alarm_{time_, [this] { settle(); }}, offer_{.name = "host" + std::to_string(id),
                                                  .host = "here",
                                                  .slots = slots,
                                                  .memory = host_memory} {
  around_.to_scheduler(offer_);
  core_.warm_up(time_.now());
  later(0ns, [] {});
}

void simulated_host::later(nanoseconds delay, std::function<void()> event) {
  time_.after(delay, [this, event = std::move(event)] {
    if (alive_)
      event();
    settle();
  });
}

void simulated_host::receive(wire::message message) {
  if (auto* calls = std::get_if<wire::invoke>(&message); calls != nullptr && alive_)
    core_.invoke({}, std::move(*calls));
  else if (alive_)
    core_.from_scheduler(std::move(message), time_.now());
  settle();
}

void simulated_host::describe(wire::resume& state) {
  settle();
  core_.describe(state);
  state.offer = offer_;
  state.draining = draining_;
  for (const auto& [id, value] : objects_)
    if (!unwanted_.contains(id))
      state.objects.push_back(id);
}

void simulated_host::read_ring(worker_id id) {
  auto& process = workers_.at(id);
  require(process.reader.read(
              *process.shared,
              [&](wire::message&& m) { core_.from_worker(id, std::move(m), time_.now()); }),
          "a ring is damaged");
}

void simulated_host::settle() {
  if (!alive_)
    return;
  // Not always, since a real worker may write just after the nanny has looked.
  if (!time_.one_in(4))
    for (const auto& [id, process] : workers_)
      read_ring(id);
  do {
    for (auto& each : std::exchange(core_.out, {}))
      carry_out(each);
    alarm_.set(core_.settle(time_.now()));
  } while (!core_.out.empty());
  core_.validate();
}

void simulated_host::carry_out(effect& effect) {
  std::visit(overloaded{
                 [&](to_scheduler& e) { around_.to_scheduler(std::move(e.message)); },
                 [&](to_worker& e) { hear(e.worker, e.message); },
                 [&](spawn_worker& e) { spawn(e.worker); },
                 [&](kill_worker& e) {
                   later(time_.up_to(100us), [=, this] { end_worker(e.worker, SIGKILL); });
                 },
                 [&](measure_worker& e) {
                   core_.memory_measured(e.worker, workers_.at(e.worker).memory_bytes,
                                         {.spill = [](std::uint64_t) { return false; }},
                                         time_.now());
                 },
                 [&](reserve_room& e) { core_.reserved(e.ticket, wire::location{.size = e.size}); },
                 [&](commit_room& e) {
                   objects_[e.id] = around_.work.script_of(e.id).right_value;
                   unwanted_.erase(e.id);
                 },
                 [&](abandon_room&) {},
                 [&](to_caller& e) { around_.to_caller(std::move(e.answer)); },
                 [&](to_callee&) { require(false, "a call from a worker, though none makes any"); },
                 [&](pin_objects& e) { pin(e); },
                 [&](unpin_objects& e) { unpin(e.ticket); },
                 [&](free_object& e) {
                   unwanted_.insert(e.id);
                   drop_if_unwanted(e.id);
                 },
             },
             effect);
}

void simulated_host::pin(const pin_objects& order) {
  for (const auto& source : order.sources)
    pins_[order.ticket].push_back(source.id);
  later(time_.up_to(2ms), [this, order] {
    if (!pins_.contains(order.ticket))
      return;
    for (const auto& source : order.sources) {
      pin_failure failure{.id = source.id, .cause = data_lost{}};
      for (auto holder = source.holders.begin();
           !objects_.contains(source.id) && holder != source.holders.end(); ++holder) {
        if (const auto value = around_.fetch(holder->peer, source.id)) {
          objects_[source.id] = *value;
          around_.to_scheduler(wire::stored{source.id});
        }
        failure.failed.push_back(holder->peer);
      }
      if (!objects_.contains(source.id)) {
        unpin(order.ticket);
        return core_.pin_failed(order.ticket, failure, time_.now());
      }
    }
    core_.pinned(order.ticket, std::vector<wire::location>(order.sources.size()));
  });
}

void simulated_host::unpin(store_ticket ticket) {
  if (const auto pinned = pins_.extract(ticket))
    for (const auto id : pinned.mapped())
      drop_if_unwanted(id);
}

void simulated_host::drop_if_unwanted(object_id id) {
  const auto pins_it = [&](const auto& x) { return std::ranges::count(x.second, id) > 0; };
  if (std::ranges::none_of(pins_, pins_it) && unwanted_.erase(id) > 0)
    objects_.erase(id);
}

std::optional<std::uint64_t> simulated_host::value_of(object_id id) const {
  const auto found = objects_.find(id);
  return alive_ && found != objects_.end() ? std::optional{found->second} : std::nullopt;
}

bool simulated_host::holds_nothing() const {
  return core_.idle() && objects_.empty() && pins_.empty() && workers_.size() <= slots;
}

void simulated_host::spawn(worker_id id) {
  core_.worker_launched(id, *workers_[id].shared, time_.now());
  later(time_.up_to(15ms), [this, id] {
    if (const auto found = workers_.find(id); found != workers_.end() && !found->second.dead) {
      found->second.ready = true;
      core_.worker_ready(id, time_.now());
    }
  });
}

void simulated_host::hear(worker_id id, wire::message& message) {
  const auto found = workers_.find(id);
  if (found == workers_.end())
    return;
  if (auto* batch = std::get_if<wire::assign>(&message)) {
    for (auto& task : batch->tasks)
      found->second.inbox.emplace_back(batch->lease, std::move(task));
    later(time_.up_to(50us), [this, id] { start_next(id); });
  } else if (auto* more = std::get_if<wire::invoke>(&message)) {
    std::ranges::move(more->calls, std::back_inserter(found->second.calls));
    later(time_.up_to(50us), [this, id] { start_call(id); });
  } else if (const auto* answer = std::get_if<wire::tunnel>(&message)) {
    start_member(id, *answer);
  } else if (std::holds_alternative<wire::peer_gone>(message)) {
    return;
  } else if (const auto done = std::exchange(found->second.awaiting_room, {})) {
    later(time_.up_to(50us), [this, id, done] { commit(id, *done); });
  }
}

void simulated_host::start_next(worker_id id) {
  const auto found = workers_.find(id);
  if (found == workers_.end() || found->second.dead)
    return;
  auto& process = found->second;
  while (process.running == nullptr && !process.inbox.empty()) {
    const auto next = process.inbox.front();
    process.inbox.pop_front();
    if (!process.shared->claim(next.second.ticket, {time_.now(), 0}))
      continue;
    if (next.first.actor) {
      process.lease = next.first;
      return later(time_.up_to(5ms),
                   [this, id, life = next.second.id] { commit(id, wire::actor_up{life}); });
    }
    const bool is_member = !next.first.interface.empty();
    auto& plan =
        is_member ? around_.gangs.script_of(next.second) : around_.work.script_of(next.second.id);
    process.running = &plan;
    process.lease = next.first;
    ++plan.runs;
    if (is_member)
      join(id, next.second);
    else if (plan.does == conduct::hogs)
      process.memory_bytes = process.lease.memory + mebibyte;
    else if (plan.does != conduct::overruns)
      later(plan.takes, [this, id, task = next.second] { end_task(id, task); });
  }
  std::uint64_t cpus = 0;
  std::uint64_t memory = 0;
  for (const auto& [other, each] : workers_)
    if (each.running != nullptr) {
      cpus += each.lease.cpus;
      memory += each.running->spec.memory;
    }
  require(cpus <= slots && memory <= host_memory, "a host runs more than it has room for");
}

void simulated_host::join(worker_id id, const wire::assignment& member) {
  auto& process = workers_.at(id);
  process.joining = member;
  const auto fresh = around_.gangs.joins(member);
  process.client = process.client != 0 ? process.client : fresh;
  commit(id, wire::tunnel{.client = process.client,
                          .batch = wire::encoded(wire::batch{{wire::join{.member = member.id}}})});
}

void simulated_host::start_member(worker_id id, const wire::tunnel& answer) {
  auto& process = workers_.at(id);
  wire::batch inner;
  require(wire::decode(answer.batch, inner) && process.joining, "an answer that nobody awaits");
  const auto member = std::exchange(process.joining, {}).value_or(wire::assignment{});
  const auto& roster = std::get<wire::joined>(inner.messages.at(0));
  around_.gangs.starts(member, roster);
  const auto& plan = around_.gangs.script_of(member);
  wire::done done{.ticket = member.ticket, .outcome = {.value = "member"}};
  if (plan.does == conduct::throws && roster.rank == 0)
    done.outcome = {.error = task_failed{}};
  // The others would wait for it for ever.
  if (plan.does == conduct::returns || roster.rank == 0)
    later(time_.up_to(plan.takes), [this, id, done] { commit(id, done); });
}

void simulated_host::start_call(worker_id id) {
  const auto found = workers_.find(id);
  if (found == workers_.end() || found->second.dead || found->second.in_call ||
      found->second.calls.empty())
    return;
  auto& process = found->second;
  const auto call = process.calls.front();
  process.calls.pop_front();
  require(process.shared->claim(call.ticket, {time_.now(), 0}), "a call has no ticket");
  around_.actors.began(process.lease.actor, call.id);
  process.in_call = true;
  later(time_.up_to(5ms), [this, id, call] {
    if (!workers_.contains(id))
      return;
    commit(id, wire::answer{.id = call.id});
    workers_.at(id).in_call = false;
    start_call(id);
  });
}

void simulated_host::end_task(worker_id id, const wire::assignment& task) {
  const auto found = workers_.find(id);
  if (found == workers_.end() || found->second.dead)
    return;
  const auto& plan = *found->second.running;
  if (plan.does == conduct::crashes)
    return end_worker(id, SIGSEGV);
  std::vector<std::uint64_t> values;
  for (const auto& input : task.inputs) {
    require(input.size == 0 || objects_.contains(input.id), "an input was freed under its task");
    values.push_back(input.size > 0 ? objects_[input.id] : std::stoull(input.value));
  }
  const auto value = compute(task.id, values);
  require(value == plan.right_value, "a task got the wrong inputs");
  wire::done done{.ticket = task.ticket, .duration_ns = plan.takes.count()};
  if (plan.does == conduct::throws) {
    done.outcome.error = task_failed{};
  } else if (!plan.large) {
    done.outcome.value = std::to_string(value);
  } else {
    done.outcome.stored_bytes = mebibyte;
    done.reservation = task.ticket;
    found->second.awaiting_room = done;
    return commit(id, wire::reserve{done.reservation, mebibyte});
  }
  commit(id, done);
}

void simulated_host::commit(worker_id id, const wire::message& message) {
  const auto found = workers_.find(id);
  if (found == workers_.end() || found->second.dead)
    return;
  auto& process = found->second;
  std::string frame;
  append_ring_frame(message, frame);
  require(process.shared->write(frame) == frame.size(), "a ring is full");
  if (std::holds_alternative<wire::done>(message)) {
    process.running = nullptr;
    start_next(id);
    if (process.running != nullptr)
      return;
  }
  later(time_.up_to(50us), [this, id] {
    if (workers_.contains(id))
      read_ring(id);
  });
}

void simulated_host::end_worker(worker_id id, int signal) {
  const auto found = workers_.find(id);
  if (found == workers_.end() || std::exchange(found->second.dead, true))
    return;
  later(time_.up_to(5ms), [this, id, signal] {
    read_ring(id);
    core_.worker_gone(id, {.signal = signal}, time_.now());
    workers_.erase(id);
  });
}

void simulated_host::drain() {
  draining_ = true;
  around_.to_scheduler(wire::drain{});
  // Twice, as work that was already on its way may arrive after the first time.
  for (const auto grace : {time_.up_to(50ms), nanoseconds{200ms}})
    later(grace, [this] { core_.evict_all(time_.now()); });
}

void simulated_host::kill_some_worker() {
  if (!alive_ || workers_.empty())
    return;
  auto& [id, process] =
      *std::next(workers_.begin(), static_cast<long>(time_.below(workers_.size())));
  if (!process.ready || process.dead)
    return;
  if (process.running != nullptr)
    ++process.running->blows;
  end_worker(id, SIGKILL);
}

} // namespace roost::simulation
