// The accounts of placement: hosts, classes of work and leases. The choices are in dispatch.cpp.

#include "actors/scheduler/placement/placement.hpp"

#include "messages/wire/limits.hpp"
#include "messages/wire/packed_inputs.hpp"

#include <algorithm>
#include <stdexcept>

namespace roost::scheduler {

namespace {

/// The one host that holds more of the task's inputs than any other.
peer_id home_of(const task& x) {
  std::map<peer_id, std::uint64_t> bytes;
  for (const auto* input : x.inputs())
    for (const auto holder : input->holders)
      bytes[holder] += input->outcome().stored_bytes;
  peer_id home = 0;
  std::uint64_t most = 0;
  for (const auto& [holder, held] : bytes) {
    if (held >= most)
      home = held > most ? holder : 0;
    most = std::max(most, held);
  }
  return home;
}

} // namespace

host& placement::add_host(peer_id id, const wire::offer& offer, time_point now) {
  auto& added = hosts_.try_emplace(id, id, offer).first->second;
  host_index_[id] = &added;
  added.is_only_host = single_host_;
  if (single_host_) // The scheduler's and the client's copies then come out of that host's memory.
    small_bytes_max_ = std::min(small_bytes_max_, offer.memory / 16);
  list_vacancy(added);
  offered_bytes_ += offer.memory;
  if (offer.lifetime_ns > 0) {
    added.drains_at = now + nanoseconds{offer.lifetime_ns};
    with_walltime_.push_back(&added);
  }
  return added;
}

void placement::remove_host(peer_id id) {
  const auto gone = hosts_.extract(id);
  host_index_.erase(id);
  offered_bytes_ -= gone.mapped().offer().memory;
  by_vacancy_.erase(vacancy_of(gone.mapped()));
  std::erase(with_walltime_, &gone.mapped());
}

placement::vacancy placement::vacancy_of(const host& where) {
  return {std::min<std::int64_t>(std::int64_t{where.busy_slots()} - where.offer().slots, 0),
          where.id()};
}

template <class Change>
void placement::change_slots(host& where, const Change& change) {
  by_vacancy_.erase(vacancy_of(where));
  change();
  list_vacancy(where);
}

void placement::list_vacancy(host& where) {
  if (const auto place = vacancy_of(where); place.first < 0)
    by_vacancy_.emplace(place, &where);
}

void placement::resize(host& where, std::uint32_t slots) {
  change_slots(where, [&] { where.resize(slots); });
}

void placement::lend(lease& waiting, bool lent, std::uint64_t memory_bytes) {
  change_slots(*waiting.where,
               [&] { waiting.where->lend(*waiting.need, waiting.held, lent, memory_bytes); });
}

void placement::pass_time(time_point now) {
  for (auto* where : with_walltime_)
    where->time_left = std::max(*where->drains_at - now, nanoseconds{0});
}

std::vector<placement::waiting_class> placement::backlog() {
  std::vector<waiting_class> all;
  for (const auto& each : candidates())
    all.push_back(
        {&each.need(), each.head, each.head == each.kind->most_urgent() ? each.kind->size() : 1});
  return all;
}

host* placement::find_host(peer_id id) {
  const auto found = host_index_.find(id);
  return found == host_index_.end() ? nullptr : found->second;
}

std::uint64_t placement::most_memory_for(const origin& from) const {
  const auto need = demand::of(from);
  std::uint64_t most = 0;
  for (const auto& [id, where] : hosts_)
    if (where.could_fit(need))
      most = std::max(most, where.offer().memory);
  return most;
}

wire::source placement::source_of(const task& object) const {
  wire::source out{.id = object.id, .size = object.outcome().stored_bytes};
  // The latest copies first, so that a much wanted object spreads as a tree.
  constexpr std::size_t holders_max = 4;
  for (auto each = object.holders.rbegin();
       each != object.holders.rend() && out.holders.size() < holders_max; ++each) {
    out.holders.push_back({.peer = *each});
    if (const auto found = hosts_.find(*each); found != hosts_.end())
      out.holders.back().addresses = found->second.offer().addresses;
  }
  return out;
}

void placement::enqueue(task& ready) {
  class_of(ready, hosts_.size() > 1 ? home_of(ready) : 0).push(ready);
}

void placement::let_through(task& awaited) {
  awaited.extra().retry.is_awaited = true;
  if (awaited.state == task_state::ready && awaited.queued_in != 0)
    enqueue(awaited);
}

work_class& placement::class_of(const task& ready, peer_id home) {
  if (ready.from == last_origin_ && !ready.extras && last_class_->first.home == home)
    return last_class_->second;
  auto rounded = demand::of(*ready.from, ready.retry(), home);
  rounded.round_up();
  auto place = classes_.lower_bound(rounded);
  if (place == classes_.end() || place->first != rounded) {
    place = classes_.try_emplace(place, std::move(rounded), graph_, ++last_class_number_,
                                 demand::of(*ready.from, ready.retry(), home));
    if (!tenants_.contains(ready.from->tenant)) {
      // A new tenant starts level with the least served, and gets no credit for earlier time.
      const auto least = std::ranges::min_element(
          tenants_, {}, [](const auto& tenant) { return tenant.second.served; });
      tenants_[ready.from->tenant] = {.served =
                                          tenants_.empty() ? nanoseconds{0} : least->second.served};
    }
    ++tenants_[ready.from->tenant].classes;
  }
  place->second.expect(footprint::of(ready));
  last_class_ = &*place;
  last_origin_ = ready.extras ? nullptr : ready.from;
  return place->second;
}

void placement::place(task& ready, host& where, time_point now) {
  enqueue(ready);
  const auto& first = last_class_->second.contenders().front();
  grant(last_class_->second, *first.work, first.need, where, now);
}

void placement::stop(task& unwanted) {
  graph_.touch(unwanted);
  if (!std::exchange(unwanted.cancel_requested, true))
    out_.send(leases_.at(unwanted.lease).where->id(), wire::stop{unwanted.lease, unwanted.id});
}

void placement::adopt(task& running, host& where, const wire::lease& granted, time_point now) {
  auto* held = find_lease(granted.id);
  if (held == nullptr) {
    const auto need = std::make_shared<demand>(demand::of(*running.from, running.retry()));
    change_slots(where, [&] {
      held = &open_lease(granted.id, class_of(running, 0), need, where,
                         where.take_again(*need, granted), now);
    });
  }
  held->kind->expect(footprint::of(running));
  stretch(*held, running);
  append(*held, running);
}

lease& placement::open_lease(lease_id id, work_class& kind, std::shared_ptr<demand> need,
                             host& where, share held, time_point now) {
  ++kind.leases;
  tenants_[need->tenant].slots += need->cpus;
  return leases_[id] = {.id = id,
                        .where = &where,
                        .kind = &kind,
                        .need = std::move(need),
                        .held = std::move(held),
                        .first_since = now};
}

void placement::grant(work_class& kind, task& first, const std::shared_ptr<demand>& need,
                      host& where, time_point now) {
  change_slots(where, [&] {
    assign(open_lease(++last_lease_, kind, need, where, where.take(*need), now), first);
  });
}

bool placement::hold_instead(lease& open, resources amounts) {
  if (amounts == open.need->amounts)
    return true;
  if (!open.where->exchange(open.need->amounts, amounts))
    return false;
  if (open.need.use_count() > 1)
    open.need = std::make_shared<demand>(*open.need);
  open.need->amounts = std::move(amounts);
  return true;
}

bool placement::stretch(lease& open, const task& next) {
  auto [amounts, time_limit] = footprint::of(next);
  amounts.raise_to(open.need->amounts);
  return time_limit <= open.where->time_left && hold_instead(open, std::move(amounts));
}

void placement::append(lease& to, task& next) {
  next.state = task_state::assigned;
  next.lease = to.id;
  const auto expected = next.from->estimate->mean().value_or(std::chrono::seconds{1});
  to.tasks.push_back({&next, expected});
  to.expected += expected;
  if (to.tasks.size() <= 2)
    flowing_.insert(to.id);
}

static std::uint32_t grace_ms_of(const wire::task_spec& spec) {
  constexpr std::uint32_t command_grace_ms = 10'000;
  return spec.grace_ns == 0 && spec.is_command
             ? command_grace_ms
             : static_cast<std::uint32_t>(spec.grace_ns / 1'000'000);
}

wire::assignment placement::assignment_of(const task& x) const {
  wire::assignment work{.id = x.id,
                        .attempt = x.usage.runs + 1,
                        .arguments = x.arguments,
                        .budget_bytes =
                            x.retry().memory > 0 ? x.retry().memory : x.from->spec.memory,
                        .time_limit_ns = x.from->spec.time_limit_ns,
                        .item = x.extras ? x.extras->item : 0,
                        .profiles_memory = x.from->spec.profiles_memory,
                        .grace_ms = grace_ms_of(x.from->spec),
                        .stop_signal = x.from->spec.stop_signal};
  for (std::size_t i = 0; i < x.from->spec.outputs; ++i) {
    const auto* output = graph_.find(wire::output_id(x.id, i));
    work.wanted_outputs.push_back(output != nullptr && output->unfinished() ? 1 : 0);
  }
  const bool packs = x.input_count >= wire::packed_inputs_min;
  std::vector<std::pair<object_id, std::string_view>> tiny;
  if (packs)
    tiny.reserve(x.input_count);
  else
    work.inputs.reserve(x.input_count);
  for (const auto* input : x.inputs()) {
    const auto& value = input->outcome().value;
    if (packs && wire::is_packable(value)) {
      tiny.emplace_back(input->id, value);
      continue;
    }
    auto source = input->state == task_state::stored ? source_of(*input) : wire::source{};
    work.inputs.push_back({input->id, value, source.size, std::move(source.holders)});
  }
  if (!tiny.empty())
    work.packed.push_back(wire::pack(std::move(tiny)));
  return work;
}

void placement::assign(lease& to, task& next) {
  to.kind->remove(next);
  append(to, next);
  auto work = assignment_of(next);

  auto* open =
      out_.messages.empty() ? nullptr : std::get_if<wire::assign>(&out_.messages.back().message);
  if (open == nullptr || open->lease.id != to.id || open->function != next.from->spec.function ||
      open_bytes_ > wire::message_bytes_target) {
    const auto& need = *to.need;
    out_.send(to.where->id(),
              wire::assign{.lease = {.id = to.id,
                                     .slot = to.held.slot,
                                     .cpus = need.cpus,
                                     .gpus = to.held.gpus,
                                     .memory = need.amounts.memory,
                                     .tenant = need.tenant,
                                     .environment = need.environment,
                                     .fresh = need.fresh,
                                     .actor = need.actor,
                                     .interface = next.from->interface,
                                     .gang_gpus = next.from->gang_gpus,
                                     .gpu_memory = to.held.gpus.empty()
                                                       ? 0
                                                       : to.where->gpus().budget_on(
                                                             to.held.gpus.front(), need.of_gpus()),
                                     .shares_gpu = need.of_gpus().is_share()},
                           .function = next.from->spec.function,
                           .prefers_store = graph_.small_bytes() > small_bytes_max_ &&
                                            !next.from->traits.is_detached});
    open = &std::get<wire::assign>(out_.messages.back().message);
    open_bytes_ = 0;
  }
  open_bytes_ += wire::weight(work);
  open->tasks.push_back(std::move(work));
}

void placement::remove(lease& from, const task& leaving, nanoseconds ran, time_point now) {
  auto& tenant = tenants_[from.need->tenant];
  tenant.served += ran * from.need->cpus;
  const auto place = std::ranges::find(from.tasks, &leaving, &lease::entry::work);
  from.expected -= place->expected;
  if (place == from.tasks.begin())
    from.first_since = now;
  from.tasks.erase(place);
  // A task that turns out long is to hold no more than it has asked for.
  if (from.tasks.size() == 1 && from.kind->is_mixed())
    hold_instead(from, footprint::of(*from.tasks.front().work).amounts);
  if (!from.tasks.empty())
    return;
  change_slots(*from.where, [&] { from.where->give_back(*from.need, from.held); });
  flowing_.erase(from.id);
  tenant.slots -= from.need->cpus;
  --from.kind->leases;
  leases_.erase(from.id);
}

void placement::forget_idle_classes() {
  std::erase_if(classes_, [&](const auto& kind) {
    if (kind.second.leases > 0 || kind.second.size() > 0)
      return false;
    if (--tenants_[kind.first.tenant].classes == 0)
      tenants_.erase(kind.first.tenant);
    last_origin_ = nullptr;
    return true;
  });
}

void placement::validate() const {
  const auto require = [](bool holds, const char* what) {
    if (!holds)
      throw std::logic_error{what};
  };
  for (const auto& [id, where] : hosts_) {
    std::uint64_t slots = 0;
    std::uint64_t waiting_bytes = 0;
    resources taken;
    gpu_accounts gpus{where.offer()};
    for (const auto& [number, each] : leases_)
      if (each.where == &where) {
        slots += each.held.lent ? 0 : each.held.slots.size();
        waiting_bytes += each.held.waiting_bytes;
        taken += each.need->amounts;
        gpus.take(each.held.gpus, each.need->of_gpus());
      }
    require(by_vacancy_.contains(vacancy_of(where)) == (vacancy_of(where).first < 0),
            "a host is out of its order");
    require(slots == where.busy_slots(), "a host's slots disagree with its leases");
    require(waiting_bytes == where.waiters().bytes(), "a host's waiters disagree with its leases");
    require(taken.fits_in(where.taken()) && where.taken().fits_in(taken),
            "a host's resources disagree with its leases");
    require(taken.fits_in(where.offered()), "a host's resources are overbooked");
    require(!gpus.is_overbooked(), "a GPU is overbooked");
  }
  std::size_t leased = 0;
  for (const auto& [id, each] : leases_) {
    require(!each.tasks.empty(), "a lease has outlived its tasks");
    require(each.tasks.size() == 1 || flowing_.contains(id), "a lease's queue is overlooked");
    leased += each.tasks.size();
    for (const auto& entry : each.tasks) {
      require(entry.work->lease == id, "a lease holds a task that is elsewhere");
      require(footprint::of(*entry.work).amounts.fits_in(each.need->amounts),
              "a lease is too small for one of its tasks");
    }
  }
  const auto assigned = std::ranges::count(graph_.tasks(), task_state::assigned,
                                           [](const auto& x) { return x.second.state; });
  require(leased == static_cast<std::size_t>(assigned), "an assigned task is on no lease");
}

} // namespace roost::scheduler
