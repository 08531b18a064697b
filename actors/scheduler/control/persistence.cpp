#include "actors/scheduler/control/persistence.hpp"

#include "actors/scheduler/recovery/actor_records.hpp"
#include "messages/wire/journal.hpp"

namespace roost::scheduler {

using journal::table;

void persistence::restore(const journal::image& saved,
                          const std::function<void(origin&)>& estimate_for, time_point now) {
  // No lease or id of this scheduler's is one that an earlier one may have used.
  const auto first_number = (saved.generation - 1) << 40;
  records_.emplace(graph_).restore(saved, estimate_for);
  placement_.number_leases_from(first_number);
  restore_actors(actors_, saved, first_number, now);
  wire::saved_small_tables rest;
  for (const auto& [key, value] : saved[table::small_tables])
    rest = journal::decoded<wire::saved_small_tables>(table::small_tables, key, value);
  saved_small_tables_ = wire::encoded(rest);
  gangs_.restore(rest, first_number);
  locks_.restore(rest.lock_claims, now);
  queues_.restore(rest.queue_requests);
  for (const auto client : rest.callers)
    callers_.add(client);
  orders_.restore(rest, first_number);
  provision_.scaled() = rest.pool_bounds;
  for (const auto& each : rest.questions)
    saved_questions_.emplace_back(each.client, each.locate);
}

void persistence::save(journal::changes& to) {
  records_->save(to);
  save_actors(actors_, to);
  wire::saved_small_tables rest{.callers = callers_.all(),
                                .lock_claims = locks_.claims(),
                                .queue_requests = queues_.save(),
                                .pool_bounds = provision_.scaled()};
  gangs_.save(rest);
  orders_.save(rest);
  for (const auto& [id, asker] : replication_.questions())
    rest.questions.push_back({asker.first, {.request = asker.second, .id = id, .on_nanny = true}});
  if (auto bytes = wire::encoded(rest); bytes != saved_small_tables_)
    to.put(table::small_tables, {}, saved_small_tables_ = std::move(bytes));
}

void persistence::resume_questions() {
  for (const auto& [client, question] : std::exchange(saved_questions_, {}))
    replication_.locate(client, question);
}

void persistence::note(const std::vector<persist>& changes) {
  if (records_)
    records_->note(changes);
}

} // namespace roost::scheduler
