// The directory of actors: who exists, under what name, and who wants to hear of it. Their starts
// and deaths are in actor_lives.cpp.

#include "actors/scheduler/owners/actor_trees.hpp"

#include "actors/scheduler/waits/reasons.hpp"
#include "actors/store/program_bundle.hpp"

#include <algorithm>
#include <array>

namespace roost::scheduler {

namespace {

constexpr std::uint64_t program_bytes_max = std::uint64_t{2} << 30;
constexpr std::array phase_names{"restarting", "starting", "running", "stopping", "ended"};
constexpr std::array strategy_names{"one_for_one", "one_for_all", "rest_for_one"};

} // namespace

error_context actor_trees::node::context() const {
  const auto& type = is_supervisor() ? "supervisor" : plan.spec.label;
  return {.task = plan.id, .function = plan.name.empty() ? type : type + " '" + plan.name + "'"};
}

actor_trees::node* actor_trees::find(object_id id) {
  const auto found = nodes_.find(id);
  return found == nodes_.end() ? nullptr : &found->second;
}

actor_trees::node& actor_trees::add_node(wire::tree_node&& plan, peer_id tenant) {
  auto& x = nodes_[plan.id];
  x.plan = std::move(plan);
  x.tenant = tenant;
  if (x.parent = find(x.plan.parent); x.parent != nullptr) {
    x.place = x.parent->children.size();
    x.parent->children.push_back(&x);
  }
  return x;
}

actor_trees::upload_table::node_type actor_trees::take_upload(peer_id client) {
  if (journalled_ && uploads_.contains(client))
    changed_uploads_.insert(client);
  return uploads_.extract(client);
}

void actor_trees::upload(peer_id client, wire::program_piece&& piece) {
  if (journalled_)
    changed_uploads_.insert(client);
  auto& [name, bytes] = uploads_[client];
  if (piece.is_first || !bytes) {
    name = std::move(piece.name);
    bytes = std::make_shared<std::string>();
  }
  if (bytes->size() <= program_bytes_max)
    *bytes += piece.bytes;
}

std::shared_ptr<const std::string> actor_trees::program(object_id id) const {
  const auto found = programs_.find(id);
  return found == programs_.end() ? nullptr : found->second.lock();
}

error actor_trees::fault_in(const wire::spawn& request, peer_id tenant) const {
  std::set<object_id> supervisors;
  std::set<object_id> seen;
  for (const auto& plan : request.nodes) {
    if (nodes_.contains(plan.id) || !seen.insert(plan.id).second ||
        (seen.size() > 1) != supervisors.contains(plan.parent) ||
        plan.policy.strategy >= strategy_names.size() ||
        std::min(
            {plan.policy.period_ns, plan.policy.backoff_first_ns, plan.policy.backoff_max_ns}) < 0)
      return invalid_request{{}, "the supervision tree is malformed, or a time in it is negative"};
    if (plan.spec.function.empty())
      supervisors.insert(plan.id);
    else if (auto refused = core_.refusal(demand::of({.spec = plan.spec, .tenant = tenant})))
      return refused.with_context({.function = plan.spec.label});
  }
  if (seen.empty() || !supervisors.contains(request.nodes.front().id))
    return invalid_request{{}, "the supervision tree has no root"};
  if (const auto& name = request.nodes.front().name; names_.contains(name))
    return invalid_request{{},
                           "the name '" + name +
                               "' is taken; look that actor up, stop it, or choose another name"};
  return {};
}

void actor_trees::spawn(peer_id client, wire::spawn&& request, time_point now) {
  const auto upload = take_upload(client);
  const auto tenant = request.detached      ? scheduler_itself
                      : request.tenant != 0 ? request.tenant
                                            : client;
  const auto program_bytes = upload ? upload.mapped().second->size() : 0;
  if (const auto fault = program_bytes > program_bytes_max
                             ? limit_exceeded{{},
                                              "the size of a detached actor's program in bytes",
                                              program_bytes_max,
                                              program_bytes}
                             : fault_in(request, tenant))
    return out_.send(client, wire::spawned{.request = request.request, .error = fault});

  // The tree's object holds what its constructors need, for as long as they may run again.
  wire::put tree{.id = request.nodes.front().id};
  for (auto& plan : request.nodes) {
    for (const auto* ids : {&plan.call.inputs, &plan.call.references})
      tree.outcome.references.insert(tree.outcome.references.end(), ids->begin(), ids->end());
    add_node(std::move(plan), tenant);
  }
  auto& root = nodes_.at(tree.id);
  touch(root);
  graph_.put(std::move(tree), false);
  if (root.kept = request.detached; root.kept)
    graph_.acquire(scheduler_itself, root.plan.id);
  if (const auto source = upload ? source_of_program(upload.mapped().first) : std::nullopt) {
    std::erase_if(programs_, [](const auto& each) { return each.second.expired(); });
    const auto known = program(source->id);
    programs_[source->id] = root.programs.emplace_back(known ? known : upload.mapped().second);
  }
  if (!root.plan.name.empty())
    names_[root.plan.name] = &root;
  out_.send(client, wire::spawned{.request = request.request, .members = members_of(root)});
  start(root, now);
}

std::vector<wire::member> actor_trees::members_of(const node& root) {
  std::vector<wire::member> members;
  std::vector<std::pair<const node*, std::string>> open{{&root, ""}};
  while (!open.empty()) {
    const auto [x, path] = open.back();
    open.pop_back();
    members.push_back(
        {x->plan.id, path, x->plan.spec.label, x->plan.mailbox, x->plan.spec.retries});
    for (const auto* child : x->children)
      open.emplace_back(child, (path.empty() ? "" : path + '/') + child->plan.name);
  }
  return members;
}

void actor_trees::look_up(peer_id client, const wire::look_up& request) {
  wire::spawned reply{.request = request.request};
  if (const auto found = names_.find(request.name); found != names_.end())
    reply.members = members_of(*found->second);
  else
    reply.error = invalid_request{{}, "no actor or tree is named '" + request.name + "'"};
  out_.send(client, std::move(reply));
}

wire::actor_news actor_trees::news_of(const node& x) const {
  wire::actor_news news{.actor = x.plan.id, .restarts = x.restarts(), .ended = x.ending};
  const auto* life = graph_.find(x.life);
  if (x.state == phase::running && life != nullptr && life->state == task_state::assigned) {
    const auto& where = *hosts_.leases().at(life->lease).where;
    news.incarnation = x.life;
    news.nanny = {where.id(), where.offer().addresses};
    if (x.parent->is_lone_root() && !x.checkpoint && !x.deaths.empty())
      news.state_lost_to = x.deaths.back();
  }
  return news;
}

void actor_trees::tell(const node& x, const error& death) {
  auto news = news_of(x);
  news.death = death;
  for (const auto client : x.subscribers)
    out_.send(client, news);
}

void actor_trees::subscribe(peer_id client, const wire::subscribe& request) {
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

void actor_trees::client_left(peer_id client, time_point now) {
  take_upload(client);
  for (auto& [id, x] : nodes_) {
    if (x.subscribers.erase(client) > 0)
      touch(x);
    if (x.parent == nullptr && x.tenant == client)
      stop(id, now);
  }
}

void actor_trees::send_checkpoint(peer_id client, const wire::ask_checkpoint& request) {
  wire::checkpoint reply{.request = request.request};
  if (const auto found = lives_.find(request.incarnation); found != lives_.end()) {
    reply.every = found->second->plan.checkpoint_every;
    if (const auto* state = graph_.find(found->second->checkpoint))
      reply.outcome = state->outcome();
  }
  out_.send(client, std::move(reply));
}

void actor_trees::keep_checkpoint(peer_id nanny, wire::checkpoint&& state) {
  out_.send(nanny, wire::checkpoint{.incarnation = state.incarnation});
  const auto found = lives_.find(state.incarnation);
  if (found == lives_.end())
    return;
  touch(*found->second);
  const object_id id{scheduler_itself, ++last_number_};
  graph_.put({.id = id, .outcome = std::move(state.outcome)}, false);
  graph_.release(scheduler_itself, std::exchange(found->second->checkpoint, id));
}

void actor_trees::forgotten(object_id id) {
  if (auto* root = find(id)) {
    root->wanted = false;
    roots_to_check_.push_back(id);
  }
}

void actor_trees::erase(node& x) {
  for (auto* child : x.children)
    erase(*child);
  graph_.release(scheduler_itself, x.checkpoint);
  nodes_.erase(object_id{x.plan.id});
}

std::optional<wire::explained> actor_trees::explain(object_id id, time_point now) const {
  const auto found = nodes_.find(id);
  if (found == nodes_.end())
    return std::nullopt;
  const auto& x = found->second;
  wire::explained out{.known = true,
                      .function = x.context().function,
                      .state = phase_names.at(static_cast<std::size_t>(x.state))};
  if (const auto* life = graph_.find(x.life))
    out.reason = scheduler::explain(*life, hosts_, now).reason;
  else
    out.reason = x.ending ? x.ending.message() : "it is " + out.state;
  for (const auto& death : x.deaths)
    out.history.push_back(death.message());
  return out;
}

std::vector<wire::actor_status> actor_trees::status() const {
  std::vector<wire::actor_status> rows;
  std::vector<std::pair<const node*, std::uint32_t>> open;
  for (const auto& [id, root] : nodes_)
    if (root.parent == nullptr)
      open.emplace_back(root.is_lone_root() ? root.children.front() : &root, 0);
  std::ranges::reverse(open);
  while (!open.empty()) {
    const auto [x, depth] = open.back();
    open.pop_back();
    const auto* life = graph_.find(x->life);
    rows.push_back(
        {.id = x->plan.id,
         .depth = depth,
         .name = depth == 0 && x->parent != nullptr ? x->parent->plan.name : x->plan.name,
         .type =
             x->is_supervisor() ? strategy_names.at(x->plan.policy.strategy) : x->plan.spec.label,
         .is_supervisor = x->is_supervisor(),
         .state = phase_names.at(static_cast<std::size_t>(x->state)),
         .worker =
             life != nullptr && life->lease != 0 ? hosts_.leases().at(life->lease).worker() : "",
         .restarts = x->restarts(),
         .deaths = {x->deaths.begin(), x->deaths.end()}});
    for (auto place = x->children.size(); place-- > 0;)
      open.emplace_back(x->children[place], depth + 1);
  }
  return rows;
}

} // namespace roost::scheduler
