// Saves the scheduler's parts to a journal, and restores them.

#include "actors/scheduler/core.hpp"

#include "messages/wire/journal.hpp"

#include <algorithm>

namespace roost::scheduler {

using journal::table;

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
  orders_.restore(rest, first_number);
  recovery_.emplace(graph_, placement_, replication_, owners_, out,
                    [this](const host& where, task& ran, wire::report&& result, time_point then) {
                      end_run(where, where.offer().name, ran, std::move(result), then);
                    });
  for (const auto& each : rest.questions)
    saved_questions_.emplace_back(each.client, each.locate);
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
  orders_.save(rest);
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
  recovery_->host_returned(nanny, std::move(state), now);
}

void core::recovered(bool nannies_are_missing, time_point now) {
  for (const auto& [id, why] : recovery_->take_cancellations())
    if (auto* x = graph_.find(id)) {
      recovery_->adopt(*x, now, true);
      cancel_now(*x, why);
    }
  gangs_.conclude(now);
  recovery_->find_objects(strays_, now);
  recovery_->find_tasks(nannies_are_missing, now);
  const auto hosts = recovery_->take_hosts();
  recovery_.reset();
  for (const auto& [nanny, state] : hosts) {
    for (const auto& each : state.waits)
      from_nanny(nanny, each, now);
    if (state.draining)
      from_nanny(nanny, wire::drain{}, now);
  }
  orders_.keep_only([&](peer_id nanny) { return hosts.contains(nanny); });
  for (const auto& [client, question] : std::exchange(saved_questions_, {}))
    replication_.locate(client, question);
}

} // namespace roost::scheduler
