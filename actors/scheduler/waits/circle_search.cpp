#include "actors/scheduler/waits/circle_search.hpp"

#include "actors/scheduler/waits/planner.hpp"

#include <algorithm>
#include <unordered_set>

namespace roost::scheduler {

namespace {

/// A result that was lost has been sent to its waiters before, and may take this long to wake them.
constexpr std::chrono::seconds lost_result_patience{1};

/// The nodes that can be reached from `first`, the nearest first.
template <class Next>
std::vector<std::size_t> reachable_from(std::size_t first, const Next& next_of) {
  std::vector<std::size_t> found{first};
  std::unordered_set<std::size_t> seen{first};
  for (std::size_t done = 0; done < found.size(); ++done)
    for (const auto each : next_of(found[done]))
      if (seen.insert(each).second)
        found.push_back(each);
  return found;
}

} // namespace

circle_search::circle_search(const graph& tasks, const placement& hosts, const wait_graph& waits,
                             const std::function<bool(const demand&)>& may_add_host, time_point now)
    : graph_{tasks}, hosts_{hosts}, waits_{waits}, may_add_host_{may_add_host}, now_{now} {
  for (const auto& [waiter, wait] : waits.waits())
    if (wait.report.is_blocked && !wait.is_broken)
      add(waiter);
  waiters_ = nodes_.size();
  std::vector<node_index> free;
  for (node_index at = 0; at < nodes_.size(); ++at)
    if (!expand(at))
      free.push_back(at);
  for (const auto at : free)
    clear(at);
}

circle_search::node_index circle_search::add(object_id id) {
  const auto [found, is_new] = index_.try_emplace(id, nodes_.size());
  if (is_new)
    nodes_.push_back({.id = id});
  return found->second;
}

void circle_search::add_edge(node_index from, object_id to) {
  const auto next = add(to);
  nodes_[from].next.push_back(next);
  ++nodes_[from].stuck_next;
  nodes_[next].previous.push_back(from);
  ++steps_;
}

bool circle_search::expand(node_index at) {
  const auto* x = graph_.find(nodes_[at].id);
  if (x != nullptr && x->cancel_requested)
    return false;
  if (at < waiters_) {
    const auto& wait = *waits_.wait_of(nodes_[at].id);
    nodes_[at].held = hosts_.leases().find(wait.report.lease);
    return std::ranges::all_of(wait.report.awaited, [&](const wire::awaited& each) {
      const auto [next, is_certain] = waits_.follow(each);
      const auto* object = graph_.find(each.object);
      if (!is_certain || (object != nullptr && object->extras && object->extras->losses > 0 &&
                          now_ < wait.since + lost_result_patience))
        return false;
      add_edge(at, next);
      return true;
    });
  }
  if (x == nullptr)
    return false;
  nodes_[at].needs_all = true;
  if (x->has_running_parts()) {
    for (const auto part : x->extras->parts)
      add_edge(at, part);
  } else if (x->state == task_state::waiting) {
    for (const auto* input : x->inputs())
      if (!input->available())
        add_edge(at, input->id);
  } else if (x->state == task_state::promised) {
    const auto [claims, needs_all] = waits_.ahead_of(x->id);
    nodes_[at].needs_all = needs_all;
    for (const auto& each : claims) {
      if (const auto [next, is_certain] = waits_.follow(each); is_certain)
        add_edge(at, next);
      else if (!needs_all)
        return false;
    }
    if (const auto [next, is_certain] = waits_.follow(*x); is_certain)
      add_edge(at, next);
  } else if (x->state == task_state::ready) {
    nodes_[at].ready = x;
    ready_.push_back(at);
    return true;
  }
  return !nodes_[at].next.empty();
}

void circle_search::clear(node_index first) {
  for (std::vector<node_index> open{first}; !open.empty();) {
    auto& x = nodes_[open.back()];
    open.pop_back();
    if (!std::exchange(x.is_stuck, false))
      continue;
    for (const auto each : x.previous)
      if (auto& waiter = nodes_[each]; --waiter.stuck_next == 0 || !waiter.needs_all)
        open.push_back(each);
  }
}

/// A waiter that goes on will free what it holds, which may let another's task in.
void circle_search::clear_what_fits() {
  constexpr std::size_t steps_a_plan = 10;
  std::vector<const lease*> stuck;
  for (auto before = waiters_ + 1; true; before = stuck.size()) {
    stuck.clear();
    for (node_index at = 0; at < waiters_; ++at)
      if (nodes_[at].is_stuck && nodes_[at].held != nullptr)
        stuck.push_back(nodes_[at].held);
    if (stuck.size() == before)
      return;
    const origin* last_origin = nullptr; // Most tasks ask for the same as the one before.
    bool is_kept_out = false;
    std::erase_if(ready_, [&](node_index at) {
      const auto& x = *nodes_[at].ready;
      if (x.extras || x.from.get() != last_origin) {
        is_kept_out = planner::of(x).is_kept_out(x, stuck, hosts_) &&
                      !may_add_host_(demand::of(*x.from, x.retry()));
        last_origin = x.extras ? nullptr : x.from.get();
        steps_ += steps_a_plan;
      }
      if (!is_kept_out)
        clear(at);
      return !nodes_[at].is_stuck;
    });
  }
}

std::vector<circle_search::node_index> circle_search::stuck_next_of(node_index at) const {
  std::vector<node_index> out;
  const auto* x = nodes_[at].ready;
  if (x == nullptr) {
    std::ranges::copy_if(nodes_[at].next, std::back_inserter(out),
                         [&](node_index each) { return nodes_[each].is_stuck; });
    return out;
  }
  const auto need = demand::of(*x->from, x->retry());
  for (node_index each = 0; each < waiters_; ++each)
    if (const auto* held = nodes_[each].held;
        nodes_[each].is_stuck && held != nullptr && held->where->could_fit(need) &&
        (!held->need->amounts.overlap(need.amounts).empty() ||
         (held->held.lent ? need.room_bytes > 0 || held->where->holds_back(need)
                          : !held->held.slots.empty())))
      out.push_back(each);
  return out;
}

std::vector<object_id> circle_search::next_circle() {
  clear_what_fits();
  node_index start = 0;
  while (start < waiters_ && !nodes_[start].is_stuck)
    ++start;
  if (start == waiters_)
    return {};
  // All that a stuck node can reach is a circle, unless part of it cannot reach back. Then that
  // part holds one.
  while (true) {
    std::unordered_map<node_index, std::vector<node_index>> previous;
    const auto reached = reachable_from(start, [&](node_index at) {
      auto next = stuck_next_of(at);
      for (const auto each : next)
        previous[each].push_back(at);
      return next;
    });
    steps_ += reached.size();
    auto back = reachable_from(start, [&](node_index at) { return previous[at]; });
    if (back.size() == reached.size()) {
      std::vector<object_id> members;
      members.reserve(reached.size());
      for (const auto each : reached)
        members.push_back(nodes_[each].id);
      return members;
    }
    std::ranges::sort(back);
    start = *std::find_if(reached.rbegin(), reached.rend(),
                          [&](node_index each) { return !std::ranges::binary_search(back, each); });
  }
}

} // namespace roost::scheduler
