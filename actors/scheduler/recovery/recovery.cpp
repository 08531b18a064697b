#include "actors/scheduler/recovery/recovery.hpp"

#include "actors/base/overloaded.hpp"
#include "actors/scheduler/graph/stored_objects.hpp"

#include <algorithm>

namespace roost::scheduler {

namespace {

/// Adds the ids of the tasks, and of their outputs.
template <class Set>
void add_ids(const wire::submit& request, Set& ids) {
  for (const auto& each : request.calls) {
    ids.insert(each.id);
    for (std::size_t i = 0; i < std::min<std::size_t>(request.spec.outputs, wire::outputs_max); ++i)
      ids.insert(wire::output_id(each.id, i));
  }
}

/// Whether the run has stored values, of which its nanny now holds none.
bool has_dropped_values(const wire::resume& nanny, const wire::report& result) {
  bool has_stored = false;
  bool holds_one = false;
  for_each_stored(result, [&](object_id id) {
    has_stored = true;
    holds_one = holds_one || std::ranges::count(nanny.objects, id) > 0;
  });
  return has_stored && !holds_one;
}

} // namespace

void recovery::host_returned(peer_id nanny, wire::resume&& state, time_point now) {
  const auto& kept = hosts_[nanny] = std::move(state);
  for (const auto& each : kept.tasks)
    if (const auto lease = std::ranges::find(kept.leases, each.lease, &wire::lease::id);
        lease != kept.leases.end()) {
      running_.emplace(each.id, run{nanny, &*lease, each.attempt});
      if (auto* x = graph_.find(each.id))
        adopt(*x, now);
    }
}

void recovery::adopt(task& x, time_point now, bool any_later_attempt) {
  const auto [first, last] = running_.equal_range(x.id);
  for (auto each = first; each != last; ++each) {
    const auto& [nanny, lease, attempt] = each->second;
    if (!x.unfinished() || x.state == task_state::assigned || attempt <= x.usage.runs ||
        (attempt > x.usage.runs + 1 && !any_later_attempt))
      continue;
    x.usage.runs = attempt - 1;
    placement_.adopt(x, *placement_.find_host(nanny), *lease, now);
    if (std::exchange(x.cancel_requested, false))
      placement_.stop(x);
  }
}

void recovery::expect(const wire::message& message) {
  auto& ids = expected_;
  std::visit(overloaded{
                 [&](const wire::submit& m) { add_ids(m, ids); },
                 [&](const wire::put& m) { ids.insert(m.id); },
                 [&](const wire::promise& m) { ids.insert(m.id); },
                 [&](const wire::cancel& m) {
                   for (const auto id : m.ids)
                     cancellations_.emplace_back(id, asked_by_caller);
                 },
                 [&](const wire::report& m) { reports_.emplace(m.id, m.attempt); },
                 [](const auto&) {},
             },
             message);
}

bool recovery::is_premature(std::span<const wire::message> messages) const {
  std::set<object_id> defined; // By those before.
  const auto unknown = [&](const std::vector<object_id>& ids) {
    return std::ranges::any_of(ids, [&](auto id) {
      return !graph_.find(id) && !defined.contains(id) && expected_.contains(id);
    });
  };
  const auto ahead = [&](task_id id, std::uint32_t attempt) {
    return unknown({id}) || (attempt > 1 && reports_.contains({id, attempt - 1}));
  };
  const auto uses_unknown = [&](const wire::call& x) {
    defined.insert(x.id);
    return unknown(x.inputs) || unknown(x.references);
  };
  const overloaded premature{
      [&](const wire::submit& m) {
        add_ids(m, defined);
        return (m.parent && unknown({m.parent})) || std::ranges::any_of(m.calls, uses_unknown);
      },
      [&](const wire::spawn& m) {
        return std::ranges::any_of(m.nodes, uses_unknown, &wire::tree_node::call);
      },
      [&](const wire::put& m) {
        defined.insert(m.id);
        return unknown(m.outcome.references);
      },
      [&](const wire::acquire& m) { return unknown(m.ids); },
      [&](const wire::cancel& m) { return unknown(m.ids); },
      [&](const wire::event& m) { return ahead(m.id, m.attempt); },
      [&](const wire::answer& m) { return unknown(m.outcome.references); },
      [&](const wire::report& m) {
        return ahead(m.id, m.attempt) || unknown(m.outcome.references) ||
               std::ranges::any_of(m.outputs, unknown, &wire::outcome::references);
      },
      [](const auto&) { return false; },
  };
  return std::ranges::any_of(messages, [&](const auto& x) { return std::visit(premature, x); });
}

const std::string* recovery::reason_to_cancel(const task& x) const {
  const auto last = x.id.number + (x.from ? x.from->spec.outputs : 0); // Outputs follow their task.
  const auto found = std::ranges::find_if(cancellations_, [&](const auto& each) {
    const auto [origin, number] = each.first;
    return origin == x.id.origin && number >= x.id.number && number <= last;
  });
  return found != cancellations_.end() ? &found->second : nullptr;
}

bool recovery::replays(peer_id nanny, wire::message& message, time_point now) {
  if (auto* result = std::get_if<wire::report>(&message)) {
    reports_.erase({result->id, result->attempt});
    auto* ran = graph_.find(result->id);
    if (ran != nullptr && ran->unfinished() && ran->state != task_state::assigned &&
        (result->attempt == 0 || result->attempt > ran->usage.runs)) {
      const auto& where = *placement_.find_host(nanny);
      ran->usage.runs = std::max(ran->usage.runs + 1, result->attempt) - 1;
      if (result->outcome.error.is<cancelled>()) {
        const auto* why = reason_to_cancel(*ran);
        result->outcome.error =
            why != nullptr && !ran->cancel_requested ? cancelled{{}, *why} : ran->cancellation();
        // The cause for which a member was stopped may have gone with the last scheduler. Unless
        // one turns up, its gang starts again free of charge.
        if (owners_.of(*ran).fails_together())
          result->blame = wire::blame::drain;
      }
      // The last scheduler heard of the cancellation first, if it had the nanny drop the values.
      if (has_dropped_values(hosts_.at(nanny), *result) && reason_to_cancel(*ran) != nullptr)
        ran->cancel_requested = true;
      end_run_(where, *ran, std::move(*result), now);
    }
    return true;
  }
  // What these say is out of date beside what the nanny has said on its return.
  return is_one_of<wire::returned, wire::stored, wire::not_stored, wire::waiting, wire::drain>(
      message);
}

void recovery::find_objects(stray_objects& strays, time_point now) {
  for (auto* x : graph_.select([](const task& each) { return each.state == task_state::stored; }))
    x->holders.clear();
  for (const auto& [nanny, state] : hosts_)
    for (const auto id : state.objects)
      if (const auto* x = graph_.find(id);
          x == nullptr || x->unfinished() || x->state == task_state::promised)
        strays.add(nanny, id, now);
      else
        graph_.add_holder(id, nanny);
  graph_.collect();
  graph_.recompute_unheld("no nanny had it when the scheduler started again");
  for (const auto* x :
       graph_.select([](const task& each) { return each.state == task_state::placing; }))
    replication_.secure(x->id);
}

/// What no nanny runs is simply placed again, unless others have come to rely on its run.
void recovery::recover_unadopted(task& x, bool nannies_are_missing, time_point now) {
  const error lost = host_lost{{}, "its nanny did not come back when the scheduler started again"};
  if (owners_.of(x).missing(x, lost, now) == task_owner::next::fail)
    graph_.fail(x, lost);
  else if (nannies_are_missing && x.state == task_state::ready && !x.from->traits.runs_in_parts) {
    ++x.usage.runs; // It may have printed there, which must not pass for the next run's output.
    graph_.touch(x);
  }
}

recovery::cancellations recovery::take_cancellations() {
  // What was cancelled may have been the last to need an object that a nanny has since freed.
  for (const auto* x : graph_.select([](const task& each) { return each.cancel_requested; }))
    cancel_later(x->id, x->cancellation().reason);
  return std::exchange(cancellations_, {});
}

void recovery::find_tasks(bool nannies_are_missing, time_point now) {
  for (const auto& [nanny, state] : hosts_)
    for (const auto& each : state.tasks) {
      auto* x = graph_.find(each.id);
      if (x != nullptr)
        adopt(*x, now, true);
      if (x == nullptr || x->lease != each.lease)
        out_.send(nanny, wire::stop{each.lease, each.id});
    }
  for (auto* x : graph_.select([](const task& each) { return each.unfinished(); }))
    if (x->unfinished() && x->state != task_state::assigned)
      recover_unadopted(*x, nannies_are_missing, now);
}

} // namespace roost::scheduler
