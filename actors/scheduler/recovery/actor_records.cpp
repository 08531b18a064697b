#include "actors/scheduler/recovery/actor_records.hpp"

#include "actors/journal/migration.hpp"
#include "messages/wire/journal.hpp"

#include <algorithm>

namespace roost::scheduler {

using journal::table;

namespace {

wire::saved_supervisor record_of(const supervisor::memento& x) {
  wire::saved_supervisor out{.phase = x.phase, .recent_restarts = x.recent_restarts};
  if (x.culprit)
    out.culprit = {*x.culprit};
  for (const auto& each : x.children)
    out.children.push_back({each.id, static_cast<std::uint32_t>(each.type), each.state,
                            each.must_stop, each.leaving, each.starts});
  return out;
}

supervisor::memento memento_of(const wire::saved_supervisor& row) {
  supervisor::memento out{.phase = row.phase, .recent_restarts = row.recent_restarts};
  if (!row.culprit.empty())
    out.culprit = row.culprit.front();
  for (const auto& each : row.children)
    out.children.push_back({each.id, static_cast<restart_type>(each.restart), each.state,
                            each.must_stop, each.leaving, each.starts});
  return out;
}

void save_tree(actor_programs& programs, actor_node& root, journal::changes& out) {
  wire::saved_plans plans{.tenant = root.tenant};
  wire::saved_tree tree;
  const bool is_new = !std::exchange(root.saved, true);
  for (std::deque<const actor_node*> open{&root}; !open.empty(); open.pop_front()) {
    const auto& x = *open.front();
    open.insert(open.end(), x.children.begin(), x.children.end());
    if (is_new)
      plans.nodes.push_back(x.plan);
    tree.nodes.push_back({.phase = static_cast<std::uint32_t>(x.state),
                          .starts = x.starts,
                          .failed_starts = x.failed_starts,
                          .removed = x.removed,
                          .deaths = {x.deaths.begin(), x.deaths.end()},
                          .ending = x.ending,
                          .subscribers = {x.subscribers.begin(), x.subscribers.end()},
                          .escalated_death = x.escalated_death,
                          .incarnation = x.incarnation,
                          .excused = x.excused,
                          .checkpoint = x.checkpoint,
                          .memory = x.plan.spec.memory,
                          .wanted = x.wanted,
                          .kept = x.kept,
                          .has_untold_death = x.has_untold_death});
    if (x.engine)
      tree.nodes.back().engine = {record_of(x.engine->save())};
  }
  out.put_encoded(table::trees, root.plan.id, tree);
  if (!is_new)
    return;
  for (const auto& each : root.programs)
    std::ranges::copy(programs.save(each, out), std::back_inserter(plans.programs));
  out.put_encoded(table::plans, root.plan.id, plans);
}

void restore_tree(actor_trees& actors, object_id id, const journal::image& saved, time_point now) {
  auto plans = journal::decoded<wire::saved_plans>(table::plans, id, saved[table::plans].at(id));
  auto tree = journal::decoded<wire::saved_tree>(table::trees, id, saved[table::trees].at(id));
  if (tree.nodes.size() != plans.nodes.size() || plans.nodes.empty() || plans.nodes[0].id != id)
    journal::throw_unreadable(table::trees, id);
  for (std::size_t i = 0; i < tree.nodes.size(); ++i) {
    auto& row = tree.nodes[i];
    journal::migrate(plans.nodes[i].spec);
    auto& x = actors.directory().add(std::move(plans.nodes[i]), plans.tenant);
    x.state = static_cast<actor_phase>(row.phase);
    x.starts = row.starts;
    x.failed_starts = row.failed_starts;
    x.removed = row.removed;
    x.deaths.assign(row.deaths.begin(), row.deaths.end());
    x.ending = row.ending;
    x.subscribers.insert(row.subscribers.begin(), row.subscribers.end());
    x.escalated_death = row.escalated_death;
    x.excused = row.excused;
    x.checkpoint = row.checkpoint;
    x.plan.spec.memory = row.memory;
    x.wanted = row.wanted;
    x.kept = row.kept;
    x.has_untold_death = row.has_untold_death;
    actors.directory().set_incarnation(x, row.incarnation);
    if (!row.engine.empty())
      actors.supervision().resume(x, memento_of(row.engine.front()), now);
  }
  auto& root = *actors.directory().find(id);
  root.saved = true;
  if (root.state != actor_phase::ended)
    actors.directory().publish(root);
  for (const auto each : plans.programs)
    root.programs.push_back(actors.programs().restore(each, saved));
}

} // namespace

void save_actors(actor_trees& actors, journal::changes& out) {
  actors.programs().save_uploads(out);
  const auto changed = actors.directory().take_changed();
  for (const auto id : changed)
    if (auto* root = actors.directory().find(id)) {
      save_tree(actors.programs(), *root, out);
    } else {
      out.erase(table::plans, id);
      out.erase(table::trees, id);
    }
  if (!changed.empty())
    actors.programs().erase_unused(out);
}

void restore_actors(actor_trees& actors, const journal::image& saved, std::uint64_t first_number,
                    time_point now) {
  actors.directory().start_journal(first_number);
  for (const auto& [id, value] : saved[table::plans])
    restore_tree(actors, id, saved, now);
  actors.programs().restore_uploads(saved);
}

} // namespace roost::scheduler
