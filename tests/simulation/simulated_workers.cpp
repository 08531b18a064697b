#include "tests/simulation/simulated_workers.hpp"

#include "actors/os/files.hpp"
#include "messages/wire/limits.hpp"

#include <algorithm>
#include <csignal>

namespace roost::simulation {

using namespace std::chrono_literals;
using namespace nanny;

namespace {

/// A large value is its number, over and over.
using large_value = std::array<std::uint64_t, 400>;

void write_value(const wire::location& place, std::uint64_t number) {
  large_value words{};
  words.fill(number);
  os::write_at(os::open_file(place.path, O_RDWR).get(), place.offset,
               std::as_bytes(std::span{words}));
}

std::uint64_t read_value(const wire::input& input) {
  if (input.size == 0)
    return std::stoull(input.value);
  large_value words{};
  os::read_at(os::open_file(input.path, O_RDONLY).get(), input.offset,
              std::as_writable_bytes(std::span{words}));
  require(words.front() != 0 && std::ranges::count(words, words.front()) == std::ssize(words),
          "an input was freed or changed under its task");
  return words.front();
}

} // namespace

void simulated_workers::read_ring(worker_id id) {
  auto& process = workers_.at(id);
  require(process.reader.read(
              *process.shared,
              [&](wire::message&& m) { core_.from_worker(id, std::move(m), time_.now()); }),
          "a ring is damaged");
}

std::optional<time_point> simulated_workers::poll(bool /*at_once*/) {
  // Not always, since a real worker may write just after the nanny has looked.
  if (!time_.one_in(4))
    for (const auto& [id, process] : workers_)
      read_ring(id);
  return std::nullopt;
}

void simulated_workers::kill(const kill_worker& order) {
  host_.later(time_.up_to(100us), [this, id = order.worker] { end_worker(id, SIGKILL); });
}

void simulated_workers::measure(const measure_worker& order, const shared_usage& /*others*/) {
  core_.memory_measured(order.worker, workers_.at(order.worker).memory_bytes,
                        {.shed = [](std::uint64_t) { return false; }}, time_.now());
}

void simulated_workers::spawn(const spawn_worker& order) {
  const auto id = order.worker;
  core_.worker_launched(id, workers_[id].tickets, time_.now());
  host_.later(time_.up_to(15ms), [this, id] {
    if (const auto found = workers_.find(id); found != workers_.end() && !found->second.dead) {
      found->second.ready = true;
      core_.worker_ready(id, time_.now());
    }
  });
}

void simulated_workers::send(worker_id id, wire::message&& message) {
  const auto found = workers_.find(id);
  if (found == workers_.end())
    return;
  if (auto* batch = std::get_if<wire::assign>(&message)) {
    for (auto& task : batch->tasks)
      found->second.inbox.emplace_back(batch->lease, std::move(task));
    host_.later(time_.up_to(50us), [this, id] { start_next(id); });
  } else if (auto* more = std::get_if<wire::invoke>(&message)) {
    std::ranges::move(more->calls, std::back_inserter(found->second.calls));
    host_.later(time_.up_to(50us), [this, id] { start_call(id); });
  } else if (const auto* answer = std::get_if<wire::tunnel>(&message)) {
    start_member(id, *answer);
  } else if (std::holds_alternative<wire::exit>(message)) {
    host_.later(time_.up_to(5ms), [this, id] { end_worker(id, SIGTERM); });
  } else if (std::holds_alternative<wire::peer_gone>(message) ||
             std::holds_alternative<wire::stop_notice>(message)) {
    return;
  } else if (auto then = std::exchange(found->second.after_item, {})) {
    write_value(std::get<wire::placed>(message).location, found->second.item);
    host_.later(time_.up_to(1ms), std::move(then));
  } else if (const auto done = std::exchange(found->second.awaiting_room, {})) {
    const auto* written = found->second.running;
    if (const auto reserved = done->output_reservations.size(); reserved > 0)
      written = &work_.script_of(wire::output_id(written->id, reserved - 1));
    write_value(std::get<wire::placed>(message).location, written->right_value);
    host_.later(time_.up_to(50us), [this, id, done] { store_outputs(id, *done); });
  }
}

void simulated_workers::start_next(worker_id id) {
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
      return host_.later(time_.up_to(5ms), [this, id, life = next.second.id] {
        commit(id, wire::actor_up{life, life.number % 2 == 0 ? 0 : 1'000'000'000});
      });
    }
    if (const auto& words = next.second.arguments;
        words.starts_with("yield") || words.starts_with("read")) {
      process.running = &work_.generators.shared;
      process.lease = next.first;
      host_.later(time_.up_to(1ms), [this, id, task = next.second] { yield(id, task, {}); });
      break;
    }
    const bool is_member = !next.first.interface.empty();
    auto& plan = is_member ? work_.gangs.script_of(next.second) : work_.script_of(next.second.id);
    process.running = &plan;
    process.lease = next.first;
    ++plan.runs;
    if (is_member)
      join(id, next.second);
    else if (plan.does == conduct::hogs)
      process.memory_bytes = next.second.budget_bytes + mebibyte;
    else if (plan.does != conduct::overruns)
      host_.later(plan.takes, [this, id, task = next.second] { end_task(id, task); });
  }
  std::uint64_t cpus = 0;
  std::uint64_t memory = 0;
  for (const auto& [other, each] : workers_)
    if (each.running != nullptr) {
      cpus += each.dead ? 0 : each.lease.cpus; // Until it is reaped, it holds only memory.
      memory += each.running->spec.memory;
    }
  require(cpus <= slots && memory <= host_memory, "a host runs more than it has room for");
}

void simulated_workers::join(worker_id id, const wire::assignment& member) {
  auto& process = workers_.at(id);
  process.joining = member;
  const auto fresh = work_.gangs.joins(member);
  process.client = process.client != 0 ? process.client : fresh;
  commit(id,
         wire::tunnel{.client = process.client,
                      .batch = wire::client_to_scheduler.encoded(wire::join{.member = member.id})});
}

void simulated_workers::start_member(worker_id id, const wire::tunnel& answer) {
  auto& process = workers_.at(id);
  std::vector<wire::message> inner;
  require(wire::scheduler_to_client.decode(answer.batch, inner), "a batch cannot be read");
  // Like many real ones, these members make no checkpoint when they are asked for one.
  // Nor does a generator read what it is told of its items.
  std::erase_if(inner, [](const auto& x) {
    return std::holds_alternative<wire::checkpoint_call>(x) ||
           std::holds_alternative<wire::finished>(x);
  });
  if (inner.empty())
    return;
  require(process.joining.has_value(), "an answer that nobody awaits");
  const auto member = std::exchange(process.joining, {}).value_or(wire::assignment{});
  const auto& roster = std::get<wire::joined>(inner.at(0));
  work_.gangs.starts(member, roster);
  const auto& plan = work_.gangs.script_of(member);
  wire::done done{.ticket = member.ticket, .outcome = {.value = "member"}};
  if (plan.does == conduct::throws && roster.rank == 0)
    done.outcome = {.error = task_failed{}};
  // The others would wait for it for ever.
  if (plan.does == conduct::returns || roster.rank == 0)
    host_.later(time_.up_to(plan.takes), [this, id, done] { commit(id, done); });
}

/// Does the next step of a task of the generators' workload.
void simulated_workers::yield(worker_id id, const wire::assignment& task,
                              std::vector<task_id> yielded) {
  const auto found = workers_.find(id);
  if (found == workers_.end() || found->second.dead)
    return;
  auto& process = found->second;
  const auto number = std::stoull(task.arguments.substr(task.arguments.find(' ')));
  if (task.arguments.starts_with("read")) {
    require(read_value(task.inputs.at(0)) == number, "a reader got the wrong item");
    return commit(id, wire::done{.ticket = task.ticket, .outcome = {.value = "read"}});
  }
  if (process.client == 0)
    process.client = ++work_.generators.last_worker_client;
  const auto tell = [this, id, client = process.client](const wire::message& message) {
    commit(id, wire::tunnel{.client = client, .batch = wire::client_to_scheduler.encoded(message)});
  };
  if (yielded.size() == generator_workload::items) {
    commit(id,
           wire::done{.ticket = task.ticket, .outcome = {.value = "end", .references = yielded}});
    return tell(wire::release{yielded});
  }
  const task_id item{process.client, ++process.last_id};
  yielded.push_back(item);
  process.item = generator_workload::value_of(number, task.item > 0 ? task.item : yielded.size());
  process.after_item = [=, this] {
    const wire::outcome stored{.stored_bytes = sizeof(large_value)};
    if (task.item > 0) // It is here to make that one again.
      return commit(
          id, wire::done{.ticket = task.ticket, .outcome = stored, .reservation = item.number});
    commit(id, wire::keep{item.number, item});
    tell(wire::put{.id = item,
                   .outcome = stored,
                   .holder = host_.id(),
                   .made_by = task.id,
                   .item = yielded.size()});
    yield(id, task, yielded);
  };
  commit(id, wire::reserve{item.number, sizeof(large_value)});
}

void simulated_workers::start_call(worker_id id) {
  const auto found = workers_.find(id);
  if (found == workers_.end() || found->second.dead || found->second.in_call ||
      found->second.calls.empty())
    return;
  auto& process = found->second;
  const auto call = process.calls.front();
  process.calls.pop_front();
  require(process.shared->claim(call.ticket, {time_.now(), 0}), "a call has no ticket");
  work_.actors.began(process.lease.actor, call.id, is_cut_off);
  process.in_call = true;
  host_.later(time_.up_to(5ms), [this, id, call] {
    if (!workers_.contains(id))
      return;
    commit(id, wire::answer{.id = call.id});
    workers_.at(id).in_call = false;
    start_call(id);
  });
}

void simulated_workers::end_task(worker_id id, const wire::assignment& task) {
  const auto found = workers_.find(id);
  if (found == workers_.end() || found->second.dead)
    return;
  const auto& plan = *found->second.running;
  if (plan.does == conduct::crashes)
    return end_worker(id, SIGSEGV);
  std::vector<std::uint64_t> values;
  std::ranges::transform(task.inputs, std::back_inserter(values), read_value);
  const auto value = compute(task.id, values);
  require(value == plan.right_value, "a task got the wrong inputs");
  wire::done done{.ticket = task.ticket, .duration_ns = plan.takes.count()};
  if (plan.does == conduct::throws) {
    done.outcome.error = task_failed{};
  } else if (!task.wanted_outputs.empty()) {
    done.outputs.resize(task.wanted_outputs.size());
    for (std::size_t i = 0; i < done.outputs.size(); ++i)
      if (const auto& output = work_.script_of(wire::output_id(task.id, i));
          task.wanted_outputs[i] != 0)
        done.outputs[i] = output.large ? wire::outcome{.stored_bytes = sizeof(large_value)}
                                       : wire::outcome{.value = std::to_string(output.right_value)};
    return store_outputs(id, done);
  } else if (!plan.large) {
    done.outcome.value = std::to_string(value);
  } else {
    done.outcome.stored_bytes = sizeof(large_value);
    done.reservation = task.ticket;
    found->second.awaiting_room = done;
    return commit(id, wire::reserve{done.reservation, sizeof(large_value)});
  }
  commit(id, done);
}

/// Asks for room for the next large output, or commits the outcome after the last.
void simulated_workers::store_outputs(worker_id id, wire::done done) {
  auto& reservations = done.output_reservations;
  while (workers_.contains(id) && reservations.size() < done.outputs.size()) {
    const bool is_large = done.outputs[reservations.size()].stored_bytes > 0;
    reservations.push_back(is_large ? reservations.size() + 1 : 0);
    if (is_large) {
      workers_.at(id).awaiting_room = done;
      return commit(id, wire::reserve{reservations.back(), sizeof(large_value)});
    }
  }
  commit(id, done);
}

void simulated_workers::commit(worker_id id, const wire::message& message) {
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
  host_.later(time_.up_to(50us), [this, id] {
    if (workers_.contains(id))
      read_ring(id);
  });
}

void simulated_workers::end_worker(worker_id id, int signal) {
  const auto found = workers_.find(id);
  if (found == workers_.end() || std::exchange(found->second.dead, true))
    return;
  host_.later(time_.up_to(5ms), [this, id, signal] {
    read_ring(id);
    core_.worker_gone(id, {.signal = signal}, time_.now());
    workers_.erase(id);
  });
}

void simulated_workers::kill_some_worker() {
  if (!host_.alive() || workers_.empty())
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
