#include "actors/scheduler/waits/locks.hpp"

#include <roost/value_writer.hpp>

#include <fmt/format.h>

namespace roost::scheduler {

namespace {

std::vector<std::string> names_of(const wire::claim_lock& claim) {
  auto names = claim.others;
  names.insert(names.begin(), claim.name);
  return names;
}

std::size_t capacity_of(const wire::claim_lock& claim) {
  return std::max(claim.capacity, 1U);
}

std::size_t locks_needed_by(const wire::claim_lock& claim) {
  return claim.needed > 0 ? std::min<std::size_t>(claim.needed, claim.others.size() + 1)
                          : claim.others.size() + 1;
}

} // namespace

locks::entry& locks::add(wire::claim_lock claim) {
  for (auto& name : names_of(claim)) {
    auto& joined = locks_[name];
    joined.capacity = capacity_of(claim);
    joined.line.push_back(claim.id);
  }
  const auto id = claim.id;
  return claims_[id] = {std::move(claim), ++last_order_};
}

void locks::claim(wire::claim_lock&& request, time_point now) {
  if (graph_.find(request.id) != nullptr)
    return;
  drop_released(request.name);
  graph_.promise(request.id);
  for (const auto& name : names_of(request))
    if (const auto found = locks_.find(name);
        found != locks_.end() && found->second.capacity != capacity_of(request))
      return answer(request.id,
                    {.error = invalid_request{
                         {},
                         fmt::format("'{}' is in use with max_leases={}, and this claim has {}",
                                     name, found->second.capacity, capacity_of(request))}});
  grant_if_due(add(std::move(request)), now);
}

wire::lock_status locks::status(const wire::ask_lock& question, time_point now) {
  drop_released(question.name);
  settle(now);
  wire::lock_status out{.request = question.request};
  const auto found = locks_.find(question.name);
  if (found == locks_.end())
    return out;
  out.claims = found->second.line.size();
  out.capacity = static_cast<std::uint32_t>(found->second.capacity);
  for (const auto id : found->second.turns())
    if (const auto since = claims_.at(id).held_since) {
      ++out.holders;
      out.held_ns = (now - *since).count();
    }
  return out;
}

void locks::run_ended(task_id task) {
  for (const auto& [id, each] : claims_) {
    if (each.claim.task != task)
      continue;
    // A thread that the task has left behind may still wait for it.
    if (!each.held_since)
      out_.send(id.origin,
                wire::finished{.id = id,
                               .outcome = {.error = cancelled{
                                               {}, "the task that asked for the lock has ended"}}});
    graph_.release(id.origin, id);
  }
}

void locks::forgotten(object_id id) {
  if (const auto gone = claims_.extract(id))
    for (const auto& name : names_of(gone.mapped().claim))
      leave(name, id);
}

/// The graph reports a released claim only at the end of the round.
void locks::drop_released(const std::string& name) {
  for (const auto id : turns_of(name))
    if (!graph_.find(id)->submitter_holds)
      forgotten(id);
}

std::vector<object_id> locks::turns_of(const std::string& name) const {
  std::vector<object_id> turns;
  if (const auto found = locks_.find(name); found != locks_.end())
    std::ranges::copy(found->second.turns(), std::back_inserter(turns));
  return turns;
}

void locks::leave(const std::string& name, object_id id) {
  auto& line = locks_.at(name).line;
  line.erase(std::ranges::find(line, id));
  if (line.empty())
    locks_.erase(name);
  else
    changed_.push_back(name);
}

bool locks::settle(time_point now) {
  const bool is_busy = !changed_.empty();
  while (!changed_.empty())
    for (const auto& name : std::exchange(changed_, {}))
      for (const auto id : turns_of(name))
        grant_if_due(claims_.at(id), now);
  return is_busy;
}

void locks::grant_if_due(entry& waiter, time_point now) {
  auto& claim = waiter.claim;
  if (const auto& object = *graph_.find(claim.id);
      object.state != task_state::promised || !object.submitter_holds)
    return;
  std::vector<std::string> taken;
  std::vector<std::string> left;
  for (auto& name : names_of(claim))
    (taken.size() < locks_needed_by(claim) && locks_.at(name).is_turn_of(claim.id) ? taken : left)
        .push_back(std::move(name));
  if (taken.size() < locks_needed_by(claim))
    return;
  for (const auto& name : left)
    leave(name, claim.id);
  claim.name = taken.front();
  claim.others.assign(taken.begin() + 1, taken.end());
  waiter.held_since = now;
  value_encoder nothing;
  nothing.root().null();
  answer(claim.id, {.value = nothing.flatten()});
}

void locks::answer(object_id id, wire::outcome outcome) {
  auto& claim = *graph_.find(id);
  graph_.finish(claim, std::move(outcome), 0);
  out_.send(id.origin, wire::finished{.id = id, .outcome = claim.outcome()});
}

locks::blockers locks::ahead_of(object_id id) const {
  const auto found = claims_.find(id);
  if (found == claims_.end() || found->second.held_since)
    return {};
  const auto& claim = found->second.claim;
  blockers out{.needs_all =
                   capacity_of(claim) == 1 && locks_needed_by(claim) == claim.others.size() + 1};
  for (const auto& name : names_of(claim))
    if (const auto& wanted = locks_.at(name); !wanted.is_turn_of(id))
      for (const auto other : wanted.turns())
        out.claims.push_back({name, &claims_.at(other).claim, claims_.at(other).held_since});
  return out;
}

std::vector<wire::claim_lock> locks::claims() const {
  std::map<std::uint64_t, const wire::claim_lock*> by_order;
  for (const auto& [id, each] : claims_)
    by_order[each.order] = &each.claim;
  std::vector<wire::claim_lock> all;
  all.reserve(by_order.size());
  for (const auto& [order, claim] : by_order)
    all.push_back(*claim);
  return all;
}

void locks::restore(const std::vector<wire::claim_lock>& claims, time_point now) {
  for (const auto& each : claims) {
    const auto* object = graph_.find(each.id);
    if (object == nullptr)
      continue;
    if (auto& added = add(each); object->state != task_state::promised)
      added.held_since = now;
    changed_.push_back(each.name);
  }
}

} // namespace roost::scheduler
