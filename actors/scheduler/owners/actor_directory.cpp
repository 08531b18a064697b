#include "actors/scheduler/owners/actor_directory.hpp"

#include <algorithm>

namespace roost::scheduler {

namespace {

constexpr std::array phase_names{"restarting", "starting", "running", "stopping", "ended"};

} // namespace

error_context actor_node::context() const {
  const auto& type = is_supervisor() ? "supervisor" : plan.spec.label;
  return {.task = plan.id, .function = plan.name.empty() ? type : type + " '" + plan.name + "'"};
}

actor_node& actor_node::child_at(child_id number) const {
  return **std::ranges::lower_bound(children, number, {}, &actor_node::place);
}

actor_node& actor_node::root() {
  return parent != nullptr ? parent->root() : *this;
}

restart_policy actor_node::policy() const {
  const auto& x = plan.policy;
  return {static_cast<restart_strategy>(x.strategy), x.restarts_max, nanoseconds{x.period_ns},
          nanoseconds{x.backoff_first_ns}, nanoseconds{x.backoff_max_ns}};
}

actor_node* actor_directory::find(object_id id) {
  const auto found = nodes_.find(id);
  return found == nodes_.end() ? nullptr : &found->second;
}

actor_node& actor_directory::add(wire::tree_node&& plan, peer_id tenant) {
  auto& x = nodes_[plan.id];
  x.plan = std::move(plan);
  x.tenant = tenant;
  if (x.parent = find(x.plan.parent); x.parent != nullptr) {
    x.place = x.plan.is_added ? x.plan.place : x.parent->children.size();
    x.parent->children.push_back(&x);
  }
  return x;
}

void actor_directory::erase(actor_node& x) {
  for (auto* child : x.children)
    erase(*child);
  graph_.release(scheduler_itself, x.checkpoint);
  if (x.plan.is_added)
    graph_.release(scheduler_itself, x.plan.id);
  nodes_.erase(object_id{x.plan.id});
}

void actor_directory::publish(actor_node& root) {
  if (!root.plan.name.empty())
    names_[root.plan.name] = &root;
}

void actor_directory::set_incarnation(actor_node& x, task_id incarnation) {
  incarnations_.erase(std::exchange(x.incarnation, incarnation));
  if (incarnation)
    incarnations_[incarnation] = &x;
}

actor_node* actor_directory::actor_of(task_id incarnation) const {
  const auto found = incarnations_.find(incarnation);
  return found == incarnations_.end() ? nullptr : found->second;
}

bool actor_directory::has_come_up(task_id incarnation) const {
  const auto* x = actor_of(incarnation);
  return x != nullptr && x->state != actor_phase::starting;
}

wire::spawned actor_directory::describe(const actor_node& root, std::uint64_t request) {
  wire::spawned tree{.request = request, .detached = root.tenant == scheduler_itself};
  std::vector<std::pair<const actor_node*, std::string>> open{{&root, ""}};
  while (!open.empty()) {
    const auto [x, path] = open.back();
    open.pop_back();
    if (x->is_spent())
      continue;
    bool is_added = false;
    for (const auto* each = x; each != nullptr; each = each->parent)
      is_added = is_added || each->plan.is_added;
    tree.members.push_back(
        {x->plan.id, path, x->plan.spec.label, x->plan.mailbox, x->plan.spec.retries, is_added});
    for (const auto* child : x->children)
      open.emplace_back(child, (path.empty() ? "" : path + '/') + child->plan.name);
  }
  return tree;
}

void actor_directory::look_up(peer_id client, const wire::look_up& request) {
  wire::spawned reply{.request = request.request};
  if (auto* member = find(request.member))
    reply = describe(member->root(), request.request);
  else if (request.member)
    reply.error = actor_died{{.task = request.member}, cancelled{{}, "its tree has ended"}};
  else if (const auto found = names_.find(request.name); found != names_.end())
    reply = describe(*found->second, request.request);
  else
    reply.error = invalid_request{{}, "no actor or tree is named '" + request.name + "'"};
  out_.send(client, std::move(reply));
}

wire::actor_news actor_directory::news_of(const actor_node& x) const {
  wire::actor_news news{.actor = x.plan.id,
                        .restarts = x.restarts(),
                        .ended = x.ending,
                        .shutdown_ns = x.plan.options.shutdown_ns};
  const auto* incarnation = graph_.find(x.incarnation);
  if (x.state == actor_phase::running && incarnation != nullptr &&
      incarnation->state == task_state::assigned) {
    const auto& where = *placement_.leases().at(incarnation->lease).where;
    news.incarnation = x.incarnation;
    news.nanny = {where.id(), where.offer().addresses};
    if (x.parent->is_lone_root() && !x.checkpoint && !x.deaths.empty())
      news.state_lost_to = x.deaths.back();
  }
  return news;
}

void actor_directory::tell(actor_node& x, const error& death) {
  auto news = news_of(x);
  news.death = x.ending && std::exchange(x.has_untold_death, false) ? x.deaths.back() : death;
  for (const auto client : x.subscribers)
    out_.send(client, news);
}

void actor_directory::subscribe(peer_id client, const wire::subscribe& request) {
  auto* x = find(request.actor);
  if (x != nullptr)
    touch(*x);
  if (x != nullptr && !request.wanted) {
    x->subscribers.erase(client);
  } else if (x != nullptr) {
    x->subscribers.insert(client);
    out_.send(client, news_of(*x));
  } else if (request.wanted) {
    const cancelled cause{{}, "the scheduler knows no such actor"};
    out_.send(client, wire::actor_news{.actor = request.actor,
                                       .ended = actor_died{{.task = request.actor}, cause}});
  }
}

std::vector<object_id> actor_directory::client_left(peer_id client) {
  std::vector<object_id> roots;
  for (auto& [id, x] : nodes_) {
    if (x.subscribers.erase(client) > 0)
      touch(x);
    if (x.parent == nullptr && x.tenant == client)
      roots.push_back(id);
  }
  return roots;
}

wait_graph::actor_facts actor_directory::facts_of(object_id id) const {
  const auto found = nodes_.find(id);
  if (found == nodes_.end())
    return {};
  const auto& x = found->second;
  return {x.context().function, x.incarnation, x.incarnation && x.state == actor_phase::starting,
          x.restarts() > 0};
}

std::optional<wire::explained> actor_directory::explain(object_id id, const explainer& words,
                                                        time_point now) const {
  const auto found = nodes_.find(id);
  if (found == nodes_.end())
    return std::nullopt;
  const auto& x = found->second;
  wire::explained out{.known = true,
                      .function = x.context().function,
                      .state = phase_names.at(static_cast<std::size_t>(x.state))};
  if (const auto* incarnation = graph_.find(x.incarnation))
    out.reason = words.explain(*incarnation, now).reason;
  else
    out.reason = x.ending ? x.ending.message() : "it is " + out.state;
  for (const auto& death : x.deaths)
    out.history.push_back(death.message());
  return out;
}

std::vector<wire::actor_status> actor_directory::status() const {
  std::vector<wire::actor_status> rows;
  std::vector<std::pair<const actor_node*, std::uint32_t>> open;
  for (const auto& [id, root] : nodes_)
    if (root.parent == nullptr)
      open.emplace_back(root.is_lone_root() ? root.children.front() : &root, 0);
  std::ranges::reverse(open);
  while (!open.empty()) {
    const auto [x, depth] = open.back();
    open.pop_back();
    const auto* incarnation = graph_.find(x->incarnation);
    rows.push_back(
        {.id = x->plan.id,
         .depth = depth,
         .name = depth == 0 && x->parent != nullptr ? x->parent->plan.name : x->plan.name,
         .type =
             x->is_supervisor() ? strategy_names.at(x->plan.policy.strategy) : x->plan.spec.label,
         .is_supervisor = x->is_supervisor(),
         .state = phase_names.at(static_cast<std::size_t>(x->state)),
         .worker = incarnation != nullptr && incarnation->lease != 0
                       ? placement_.leases().at(incarnation->lease).worker()
                       : "",
         .restarts = x->restarts(),
         .deaths = {x->deaths.begin(), x->deaths.end()}});
    for (auto place = x->children.size(); place-- > 0;)
      open.emplace_back(x->children[place], depth + 1);
  }
  return rows;
}

void actor_directory::start_journal(std::uint64_t first_number) {
  journalled_ = true;
  last_number_ = first_number;
}

void actor_directory::touch(const actor_node& x) {
  const auto* root = &x;
  while (root->parent != nullptr)
    root = root->parent;
  if (journalled_)
    changed_.insert(root->plan.id);
}

} // namespace roost::scheduler
