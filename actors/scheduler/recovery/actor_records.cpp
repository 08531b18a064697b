// Supervision trees in a journal. A tree's plans are written once, and its state when it changes.

#include "actors/scheduler/owners/actor_trees.hpp"

#include "actors/journal/migration.hpp"
#include "messages/wire/journal.hpp"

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

} // namespace

void actor_trees::touch(const node& x) {
  const auto* root = &x;
  while (root->parent != nullptr)
    root = root->parent;
  if (journalled_)
    changed_.insert(root->plan.id);
}

void actor_trees::save_tree(node& root, journal::changes& out) {
  wire::saved_plans plans{.tenant = root.tenant};
  wire::saved_tree tree;
  const bool is_new = !std::exchange(root.saved, true);
  for (std::deque<const node*> open{&root}; !open.empty(); open.pop_front()) {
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
                          .last_straw = x.escalated_death,
                          .life = x.life,
                          .excused = x.excused,
                          .checkpoint = x.checkpoint,
                          .memory = x.plan.spec.memory,
                          .wanted = x.wanted,
                          .kept = x.kept});
    if (x.engine)
      tree.nodes.back().engine = {record_of(x.engine->save())};
  }
  out.put_encoded(table::trees, root.plan.id, tree);
  if (!is_new)
    return;
  for (const auto& [id, bytes] : programs_)
    if (!root.programs.empty() && bytes.lock() == root.programs.front()) {
      plans.programs.push_back(id);
      if (saved_programs_.insert(id).second)
        out.put(table::programs, id, *root.programs.front());
    }
  out.put_encoded(table::plans, root.plan.id, plans);
}

void actor_trees::save(journal::changes& out) {
  for (const auto client : std::exchange(changed_uploads_, {}))
    if (const auto found = uploads_.find(client); found != uploads_.end())
      out.put(table::uploads, {client, 0}, found->second.first + '\0' + *found->second.second);
    else
      out.erase(table::uploads, {client, 0});
  if (changed_.empty())
    return;
  for (const auto id : std::exchange(changed_, {}))
    if (auto* root = find(id)) {
      save_tree(*root, out);
    } else {
      out.erase(table::plans, id);
      out.erase(table::trees, id);
    }
  std::erase_if(saved_programs_, [&](object_id id) {
    if (!program(id))
      out.erase(table::programs, id);
    return !program(id);
  });
}

void actor_trees::restore_tree(object_id id, const journal::image& saved, time_point now) {
  auto plans = journal::decoded<wire::saved_plans>(table::plans, id, saved[table::plans].at(id));
  auto tree = journal::decoded<wire::saved_tree>(table::trees, id, saved[table::trees].at(id));
  if (tree.nodes.size() != plans.nodes.size() || plans.nodes.empty() || plans.nodes[0].id != id)
    journal::throw_unreadable(table::trees, id);
  for (std::size_t i = 0; i < tree.nodes.size(); ++i) {
    auto& row = tree.nodes[i];
    journal::migrate(plans.nodes[i].spec);
    auto& x = add_node(std::move(plans.nodes[i]), plans.tenant);
    x.state = static_cast<phase>(row.phase);
    x.starts = row.starts;
    x.failed_starts = row.failed_starts;
    x.removed = row.removed;
    x.deaths.assign(row.deaths.begin(), row.deaths.end());
    x.ending = row.ending;
    x.subscribers.insert(row.subscribers.begin(), row.subscribers.end());
    x.escalated_death = row.last_straw;
    x.excused = row.excused;
    x.checkpoint = row.checkpoint;
    x.plan.spec.memory = row.memory;
    x.wanted = row.wanted;
    x.kept = row.kept;
    if (x.life = row.life; x.life)
      lives_[x.life] = &x;
    if (!row.engine.empty()) {
      x.engine.emplace(policy_of(x), memento_of(row.engine.front()), now);
      backoffs_.emplace(now, x.plan.id);
    }
  }
  auto& root = nodes_.at(id);
  root.saved = true;
  if (!root.plan.name.empty() && root.state != phase::ended)
    names_[root.plan.name] = &root;
  for (const auto each : plans.programs) {
    auto bytes = program(each);
    programs_[each] = root.programs.emplace_back(
        bytes ? bytes : std::make_shared<const std::string>(saved[table::programs].at(each)));
    saved_programs_.insert(each);
  }
}

void actor_trees::restore(const journal::image& saved, std::uint64_t first_number, time_point now) {
  journalled_ = true;
  last_number_ = first_number;
  for (const auto& [id, value] : saved[table::plans])
    restore_tree(id, saved, now);
  for (const auto& [key, value] : saved[table::uploads]) {
    const auto name = value.substr(0, value.find('\0'));
    uploads_[key.origin] = {std::string{name},
                            std::make_shared<std::string>(value.substr(name.size() + 1))};
  }
}

bool actor_trees::has_come_up(task_id life) const {
  const auto found = lives_.find(life);
  return found != lives_.end() && found->second->state != phase::starting;
}

} // namespace roost::scheduler
