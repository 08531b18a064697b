#include "actors/scheduler/owners/actor_trees.hpp"

#include <algorithm>

namespace roost::scheduler {

namespace {
constexpr std::size_t added_depth_max = 32;
} // namespace

error actor_trees::fault_in_adding(const wire::tree_node& child, const actor_node* above) {
  if (above == nullptr || !above->is_supervisor() || above->is_lone_root())
    return invalid_request{{}, "a child can be added only to a supervisor of a tree"};
  std::size_t depth = 0;
  for (const auto* each = above; each != nullptr; each = each->parent, ++depth)
    if (each->removed || each->ending)
      return each->ending ? each->ending
                          : actor_died{each->context(), cancelled{{}, "it was stopped"}};
  if (depth > added_depth_max)
    return limit_exceeded{{}, "the depth of a supervision tree", added_depth_max, depth};
  if (std::ranges::any_of(above->children, [&](const actor_node* x) {
        return x->plan.name == child.name && !x->is_spent();
      }))
    return invalid_request{{}, "that supervisor has a child named '" + child.name + "' already"};
  return {};
}

error actor_trees::fault_in(const wire::spawn& request, peer_id tenant) const {
  std::set<object_id> supervisors;
  std::set<object_id> seen;
  const auto above = request.nodes.empty() ? object_id{} : request.nodes.front().parent;
  if (above)
    supervisors.insert(above);
  for (const auto& plan : request.nodes) {
    if (directory_.contains(plan.id) || !seen.insert(plan.id).second ||
        (seen.size() > 1 || !!above) != supervisors.contains(plan.parent) ||
        plan.policy.strategy >= strategy_names.size() ||
        std::min(
            {plan.policy.period_ns, plan.policy.backoff_first_ns, plan.policy.backoff_max_ns}) < 0)
      return invalid_request{{}, "the supervision tree is malformed, or a time in it is negative"};
    if (plan.spec.function.empty())
      supervisors.insert(plan.id);
    else if (auto refused =
                 admission_.refusal(demand::of(actor_supervision::origin_of(plan, tenant))))
      return refused.with_context({.function = plan.spec.label});
  }
  if (above)
    return {};
  if (seen.empty() || !supervisors.contains(request.nodes.front().id))
    return invalid_request{{}, "the supervision tree has no root"};
  if (const auto& name = request.nodes.front().name; directory_.is_taken(name))
    return invalid_request{{},
                           "the name '" + name +
                               "' is taken; look that actor up, stop it, or choose another name"};
  return {};
}

void actor_trees::spawn(peer_id client, wire::spawn&& request, time_point now) {
  const auto upload = programs_.take_upload(client);
  const bool is_added = !request.nodes.empty() && request.nodes.front().parent;
  auto* above = is_added ? directory_.find(request.nodes.front().parent) : nullptr;
  if (const auto fault = is_added ? fault_in_adding(request.nodes.front(), above) : error{})
    return out_.send(client, wire::spawned{.request = request.request, .error = fault});
  const auto tenant = above != nullptr      ? above->tenant
                      : request.detached    ? scheduler_itself
                      : request.tenant != 0 ? request.tenant
                                            : client;
  const auto program_bytes = upload ? upload->bytes->size() : 0;
  if (const auto fault = program_bytes > actor_programs::bytes_max
                             ? limit_exceeded{{},
                                              "the size of a detached actor's program in bytes",
                                              actor_programs::bytes_max,
                                              program_bytes}
                             : fault_in(request, tenant))
    return out_.send(client, wire::spawned{.request = request.request, .error = fault});

  if (above != nullptr) {
    supervision_.drop_spent(*above);
    request.nodes.front().is_added = true;
    request.nodes.front().place = above->children.empty() ? 0 : above->children.back()->place + 1;
  }
  // The first node's object holds what the constructors need, for as long as they may run again.
  wire::put needs{.id = request.nodes.front().id};
  for (auto& plan : request.nodes) {
    for (const auto* ids : {&plan.call.inputs, &plan.call.references})
      needs.outcome.references.insert(needs.outcome.references.end(), ids->begin(), ids->end());
    directory_.add(std::move(plan), tenant);
  }
  auto& first = *directory_.find(needs.id);
  auto& root = first.root();
  root.saved = false;
  directory_.touch(root);
  graph_.put(std::move(needs), false);
  first.kept = request.detached && !is_added;
  if (first.kept || is_added)
    graph_.acquire(scheduler_itself, first.plan.id);
  if (auto shared = upload ? programs_.share(*upload) : nullptr;
      shared && std::ranges::count(root.programs, shared) == 0)
    root.programs.push_back(std::move(shared));
  out_.send(client, actor_directory::describe(root, request.request));
  if (is_added) {
    graph_.release(client, first.plan.id);
    return supervision_.start_added(first, now);
  }
  directory_.publish(root);
  supervision_.start(root, now);
}

void actor_trees::client_left(peer_id client, time_point now) {
  programs_.take_upload(client);
  for (const auto root : directory_.client_left(client))
    supervision_.stop(root, now);
}

void actor_trees::send_checkpoint(peer_id client, const wire::ask_checkpoint& request) {
  wire::checkpoint reply{.request = request.request};
  if (const auto* found = directory_.actor_of(request.incarnation)) {
    reply.every = found->plan.checkpoint_every;
    reply.options = found->plan.options;
    if (const auto* state = graph_.find(found->checkpoint))
      reply.outcome = state->outcome();
  }
  out_.send(client, std::move(reply));
}

void actor_trees::keep_checkpoint(peer_id nanny, wire::checkpoint&& state) {
  out_.send(nanny, wire::checkpoint{.incarnation = state.incarnation});
  auto* found = directory_.actor_of(state.incarnation);
  if (found == nullptr)
    return;
  directory_.touch(*found);
  const auto id = directory_.mint_id();
  graph_.put({.id = id, .outcome = std::move(state.outcome)}, false);
  graph_.release(scheduler_itself, std::exchange(found->checkpoint, id));
}

} // namespace roost::scheduler
