// How the scheduler saves its state in a journal, and after a restart reconciles that state with
// what the nannies run.

#include "actors/scheduler/core.hpp"

#include "actors/base/overloaded.hpp"
#include "messages/wire/journal.hpp"

#include <algorithm>

namespace roost::scheduler {

using journal::table;

namespace {

/// How long a nanny may keep an object that the restarted scheduler does not know. A task may have
/// put it, and the message that says so may still be on its way.
constexpr auto stray_patience = std::chrono::seconds{10};

} // namespace

void core::restore(const journal::image& saved, time_point now) {
  // No lease or id of this scheduler's is one that an earlier one may have used.
  const auto first_number = (saved.generation - 1) << 40;
  out.keeps_changes = true;
  records_.emplace(graph_).restore(saved, [this](origin& from) { estimate_for(from); });
  placement_.number_leases_from(first_number);
  actors_.restore(saved, first_number, now);
  wire::saved_small_tables rest;
  for (const auto& [key, value] : saved[table::small_tables])
    rest = journal::decoded<wire::saved_small_tables>(table::small_tables, key, value);
  saved_small_tables_ = wire::encoded(rest);
  gangs_.restore(rest, first_number);
  locks_.restore(rest.lock_claims, now);
  callers_.insert(rest.callers.begin(), rest.callers.end());
  last_order_ = first_number;
  for (const auto& x : rest.orders)
    orders_[x.number] = {x.client, x.request, {x.nannies.begin(), x.nannies.end()}};
  recovery_.emplace();
  for (const auto& each : rest.questions)
    recovery_->questions.emplace_back(each.client, each.locate);
  for (auto* x : graph_.select([](const task& each) { return !each.available(); }))
    intake_.add(*x);
  graph_.resume_waiting();
}

void core::save(journal::changes& to) {
  note_changes();
  records_->save(to);
  actors_.save(to);
  wire::saved_small_tables rest{.callers = {callers_.begin(), callers_.end()},
                                .lock_claims = locks_.claims()};
  gangs_.save(rest);
  for (const auto& [number, x] : orders_)
    rest.orders.push_back({number, x.client, x.request, {x.nannies.begin(), x.nannies.end()}});
  for (const auto& [id, asker] : replication_.questions())
    rest.questions.push_back({asker.first, {.request = asker.second, .id = id, .on_nanny = true}});
  if (auto bytes = wire::encoded(rest); bytes != saved_small_tables_)
    to.put(table::small_tables, {}, saved_small_tables_ = std::move(bytes));
}

void core::note_changes() {
  if (config_.audit)
    std::ranges::for_each(out.changes, config_.audit);
  if (records_)
    records_->note(out.changes);
  out.changes.clear();
}

void core::host_returned(peer_id nanny, wire::resume&& state, time_point now) {
  add_host(nanny, state.offer, now);
  const auto& kept = recovery_->hosts[nanny] = std::move(state);
  for (const auto& each : kept.tasks)
    if (const auto lease = std::ranges::find(kept.leases, each.lease, &wire::lease::id);
        lease != kept.leases.end()) {
      recovery_->running.emplace(each.id, recovery::run{nanny, &*lease, each.attempt});
      if (auto* x = graph_.find(each.id))
        adopt(*x, now);
    }
}

/// Records the task as assigned if a nanny says that it runs there. A later attempt is adopted only
/// after the report of the one before it has been resent, unless `any_later_attempt`.
void core::adopt(task& x, time_point now, bool any_later_attempt) {
  const auto [first, last] = recovery_->running.equal_range(x.id);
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

void core::expect(const wire::message& message) {
  auto& ids = recovery_->expected;
  std::visit(overloaded{
                 [&](const wire::submit& m) {
                   for (const auto& each : m.calls)
                     ids.insert(each.id);
                 },
                 [&](const wire::put& m) { ids.insert(m.id); },
                 [&](const wire::promise& m) { ids.insert(m.id); },
                 [&](const wire::cancel& m) {
                   for (const auto id : m.ids)
                     recovery_->cancellations.emplace_back(id, asked_by_caller);
                 },
                 [&](const wire::report& m) { recovery_->reports.emplace(m.id, m.attempt); },
                 [](const auto&) {},
             },
             message);
}

bool core::is_premature(std::span<const wire::message> messages) const {
  std::set<object_id> defined; // By earlier ones among `messages`.
  const auto unknown = [&](const std::vector<object_id>& ids) {
    return std::ranges::any_of(ids, [&](auto id) {
      return !graph_.find(id) && !defined.contains(id) && recovery_->expected.contains(id);
    });
  };
  const auto ahead = [&](task_id id, std::uint32_t attempt) {
    return unknown({id}) || (attempt > 1 && recovery_->reports.contains({id, attempt - 1}));
  };
  const auto uses_unknown = [&](const wire::call& x) {
    defined.insert(x.id);
    return unknown(x.inputs) || unknown(x.references);
  };
  const overloaded premature{
      [&](const wire::submit& m) {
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
        return ahead(m.id, m.attempt) || unknown(m.outcome.references);
      },
      [](const auto&) { return false; },
  };
  return std::ranges::any_of(messages, [&](const auto& x) { return std::visit(premature, x); });
}

bool core::replays(peer_id nanny, wire::message& message, time_point now) {
  if (auto* result = std::get_if<wire::report>(&message)) {
    recovery_->reports.erase({result->id, result->attempt});
    auto* ran = graph_.find(result->id);
    if (ran != nullptr && ran->unfinished() && ran->state != task_state::assigned &&
        (result->attempt == 0 || result->attempt > ran->usage.runs)) {
      const auto& where = *placement_.find_host(nanny);
      ran->usage.runs = std::max(ran->usage.runs + 1, result->attempt) - 1;
      if (result->outcome.error.is<cancelled>()) {
        const auto& asked = recovery_->cancellations;
        const auto again = std::ranges::find(asked, ran->id, [](auto& x) { return x.first; });
        result->outcome.error = again != asked.end() && !ran->cancel_requested
                                    ? cancelled{{}, again->second}
                                    : ran->cancellation();
        // The reason why a member was stopped may have been lost with the previous scheduler.
        // Unless another turns up, its gang restarts without using up a retry.
        if (ran->from->gang)
          result->blame = wire::blame::drain;
      }
      // If the nanny no longer has the value, the previous scheduler got the cancellation first and
      // had the value freed.
      if (result->outcome.stored_bytes > 0 &&
          std::ranges::any_of(recovery_->cancellations,
                              [&](const auto& x) { return x.first == ran->id; }) &&
          std::ranges::count(recovery_->hosts.at(nanny).objects, ran->id) == 0)
        ran->cancel_requested = true;
      end_run(where, where.offer().name, *ran, std::move(*result), now);
    }
    return true;
  }
  // Ignore these: the state that the nanny sent when it reconnected is more recent.
  return std::holds_alternative<wire::returned>(message) ||
         std::holds_alternative<wire::stored>(message) ||
         std::holds_alternative<wire::not_stored>(message) ||
         std::holds_alternative<wire::waiting>(message) ||
         std::holds_alternative<wire::drain>(message);
}

void core::recover_objects(time_point now) {
  for (auto* x : graph_.select([](const task& each) { return each.state == task_state::stored; }))
    x->holders.clear();
  for (const auto& [nanny, state] : recovery_->hosts)
    for (const auto id : state.objects)
      if (const auto* x = graph_.find(id);
          x == nullptr || x->unfinished() || x->state == task_state::promised)
        strays_.emplace_back(nanny, id);
      else
        graph_.add_holder(id, nanny);
  strays_due_ = now + stray_patience;
  graph_.collect();
  graph_.recompute_unheld("no nanny had it when the scheduler started again");
  for (const auto* x :
       graph_.select([](const task& each) { return each.state == task_state::placing; }))
    replication_.secure(x->id);
}

/// Handles an unfinished task that no nanny runs. It is placed again, unless others rely on the
/// lost attempt, as with a gang member or an actor that was up.
void core::recover_unadopted(task& x, bool nannies_are_missing, time_point now) {
  const error lost = host_lost{{}, "its nanny did not come back when the scheduler started again"};
  if (x.from->gang)
    gangs_.member_failed(x.id, gangs_.has_started(x.id) ? lost : error{}, wire::blame::outside,
                         now);
  if (x.from->gang || (x.from->actor && actors_.has_come_up(x.id)))
    graph_.fail(x, lost);
  else if (nannies_are_missing && x.state == task_state::ready && !x.from->is_gang()) {
    ++x.usage.runs; // Its output on a missing nanny must not pass for the next attempt's.
    graph_.touch(x);
  }
}

void core::recovered(bool nannies_are_missing, time_point now) {
  // Cancel first: a cancelled task may have been the last to need an object that a nanny has since
  // freed.
  for (const auto* x : graph_.select([](const task& each) { return each.cancel_requested; }))
    recovery_->cancellations.emplace_back(x->id, x->cancellation().reason);
  for (const auto& [id, why] : std::exchange(recovery_->cancellations, {}))
    if (auto* x = graph_.find(id)) {
      adopt(*x, now, true);
      cancel_now(*x, why);
    }
  gangs_.conclude(now);
  recover_objects(now);
  for (const auto& [nanny, state] : recovery_->hosts)
    for (const auto& each : state.tasks) {
      auto* x = graph_.find(each.id);
      if (x != nullptr)
        adopt(*x, now, true);
      if (x == nullptr || x->lease != each.lease)
        out.send(nanny, wire::stop{each.lease, each.id});
    }
  for (auto* x : graph_.select([](const task& each) { return each.unfinished(); }))
    if (x->unfinished() && x->state != task_state::assigned)
      recover_unadopted(*x, nannies_are_missing, now);
  const auto over = std::exchange(recovery_, std::nullopt);
  for (const auto& [nanny, state] : over->hosts) {
    for (const auto& each : state.waits)
      from_nanny(nanny, each, now);
    if (state.draining)
      from_nanny(nanny, wire::drain{}, now);
  }
  for (auto& [number, open] : orders_)
    std::erase_if(open.nannies, [&](auto nanny) { return !over->hosts.contains(nanny); });
  confirm_orders(0, 0);
  for (const auto& [client, question] : over->questions)
    replication_.locate(client, question);
}

std::optional<time_point> core::settle_strays(time_point now) {
  if (strays_.empty() || now < strays_due_)
    return strays_.empty() ? std::nullopt : std::optional{strays_due_};
  for (const auto& [nanny, id] : std::exchange(strays_, {}))
    if (placement_.find_host(nanny) != nullptr)
      graph_.add_holder(id, nanny);
  return std::nullopt;
}

} // namespace roost::scheduler
