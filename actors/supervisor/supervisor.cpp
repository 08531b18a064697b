#include "actors/supervisor/supervisor.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <stdexcept>
#include <string>

namespace roost {

namespace {

using std::chrono::nanoseconds;

/// The delay of the `count`-th counted restart within the period.
nanoseconds backoff(const restart_policy& policy, std::size_t count) {
  nanoseconds delay = std::min(policy.backoff_first, policy.backoff_max);
  for (; count > 1 && delay > nanoseconds::zero() && delay < policy.backoff_max; --count)
    delay += std::min(delay, policy.backoff_max - delay);
  return delay;
}

time_point saturating_add(time_point now, nanoseconds delay) {
  return std::min(now, time_point::max() - delay) + delay;
}

bool wants_restart(restart_type type, exit_kind kind) {
  return type == restart_type::permanent ||
         (type == restart_type::transient && kind != exit_kind::normal);
}

void require(bool holds, const char* invariant) {
  if (!holds)
    throw std::logic_error{std::string{"supervisor: broken invariant: "} + invariant};
}

} // namespace

supervisor::supervisor(restart_policy policy) : policy_{policy} {
  if (std::min({policy.period, policy.backoff_first, policy.backoff_max}) < nanoseconds::zero())
    throw std::invalid_argument{"a restart policy's period and back-off must not be negative"};
}

supervisor::supervisor(restart_policy policy, const memento& saved, time_point now)
    : policy_{policy}, phase_{static_cast<phase>(saved.phase)}, culprit_{saved.culprit},
      counted_restarts_(saved.recent_restarts, now) {
  for (const auto& x : saved.children)
    children_.push_back(
        {x.id, x.type, static_cast<child_state>(x.state), x.must_stop, x.leaving, x.starts});
}

supervisor::memento supervisor::save() const {
  memento out{.phase = static_cast<std::uint32_t>(phase_),
              .culprit = culprit_,
              .recent_restarts = static_cast<std::uint32_t>(counted_restarts_.size())};
  for (const auto& x : children_)
    out.children.push_back(
        {x.id, x.type, static_cast<std::uint32_t>(x.state), x.must_stop, x.leaving, x.starts});
  return out;
}

supervisor_effects supervisor::add(child_id child, restart_type type, time_point now) {
  if (find(child) != children_.end())
    throw std::invalid_argument{"child " + std::to_string(child) + " is supervised already"};
  if (phase_ != phase::supervising)
    return {child_removed{child}};
  children_.push_back({.id = child, .type = type});
  return tick(now);
}

supervisor_effects supervisor::started(child_id child, time_point now) {
  const auto found = find(child);
  if (found == children_.end() || found->state != child_state::starting)
    return {};
  found->state = child_state::running;
  return tick(now);
}

supervisor_effects supervisor::exited(child_id child, exit_kind kind, time_point now) {
  const auto found = find(child);
  if (found == children_.end() || found->state == child_state::waiting)
    return {};
  // The exit of a child that was to be stopped anyway is no failure, however it ended.
  const bool expected = found->must_stop;
  found->state = child_state::waiting;
  found->must_stop = false;
  if (!expected) {
    if (wants_restart(found->type, kind))
      restart(found, kind, now);
    else
      found->leaving = true;
  }
  return tick(now);
}

supervisor_effects supervisor::remove(child_id child, time_point now) {
  const auto found = find(child);
  if (found == children_.end())
    return {};
  supervisor_effects out;
  found->leaving = true;
  if (found->state == child_state::starting || found->state == child_state::running) {
    found->state = child_state::stopping;
    found->must_stop = true;
    out.emplace_back(stop_child{child});
  }
  advance(now, out);
  return out;
}

supervisor_effects supervisor::give_up(child_id child, time_point now) {
  const auto found = find(child);
  if (found != children_.end() && found->state != child_state::waiting && !found->must_stop &&
      found->type != restart_type::temporary) {
    culprit_ = child;
    begin_ending();
  }
  return exited(child, exit_kind::abnormal, now);
}

supervisor_effects supervisor::stop(time_point now) {
  if (ended())
    return {};
  culprit_.reset();
  begin_ending();
  return tick(now);
}

supervisor_effects supervisor::tick(time_point now) {
  supervisor_effects out;
  advance(now, out);
  return out;
}

std::optional<time_point> supervisor::deadline() const {
  if (ordered()) {
    const entry* next = next_in_order();
    return next != nullptr ? std::optional{next->not_before} : std::nullopt;
  }
  std::optional<time_point> earliest;
  for (const auto& child : children_)
    if (child.state == child_state::waiting)
      earliest = std::min(earliest.value_or(time_point::max()), child.not_before);
  return earliest;
}

unsigned supervisor::restarts(child_id child) const {
  const auto found = std::ranges::find(children_, child, &entry::id);
  return found == children_.end() || found->starts == 0 ? 0 : found->starts - 1;
}

void supervisor::validate() const {
  require(ended() ? children_.empty() : phase_ == phase::supervising || !children_.empty(),
          "it has ended exactly when its last child has stopped");
  require(!culprit_ || phase_ != phase::supervising, "passing the limit ends it");
  require(counted_restarts_.size() <= policy_.restarts_max, "restarts stay within the limit");
  std::set<child_id> ids;
  bool any_must_stop = false;
  bool any_stopping = false;
  bool earlier_not_up = false;
  for (const auto& child : children_) {
    const bool waiting = child.state == child_state::waiting;
    const bool stopping = child.state == child_state::stopping;
    require(ids.insert(child.id).second, "ids are unique");
    require(!waiting || !child.must_stop, "only a live child is stopped");
    require(!stopping || child.must_stop, "a child is stopped for a reason");
    require(!child.leaving || child.must_stop, "a leaving child is on its way out");
    require(phase_ == phase::supervising || child.leaving, "ending takes every child");
    require(child.type != restart_type::temporary || child.starts <= 1,
            "a temporary child starts once");
    require(!ordered() || !earlier_not_up || waiting || child.must_stop, "a group starts in order");
    earlier_not_up = earlier_not_up || waiting || child.state == child_state::starting;
    any_must_stop = any_must_stop || child.must_stop;
    any_stopping = any_stopping || stopping;
  }
  require(any_must_stop == any_stopping, "stopping makes progress");
}

supervisor::position supervisor::find(child_id child) {
  return std::ranges::find(children_, child, &entry::id);
}

bool supervisor::ordered() const {
  return policy_.strategy != restart_strategy::one_for_one;
}

const supervisor::entry* supervisor::next_in_order() const {
  if (std::ranges::any_of(children_, &entry::must_stop))
    return nullptr;
  for (const auto& child : children_)
    if (child.state != child_state::running)
      return child.state == child_state::waiting ? &child : nullptr;
  return nullptr;
}

void supervisor::restart(position child, exit_kind kind, time_point now) {
  time_point not_before = now;
  if (kind != exit_kind::excused) {
    while (!counted_restarts_.empty() && now - counted_restarts_.front() > policy_.period)
      counted_restarts_.pop_front();
    if (counted_restarts_.size() >= policy_.restarts_max) {
      culprit_ = child->id;
      begin_ending();
      return;
    }
    counted_restarts_.push_back(now);
    not_before = saturating_add(now, backoff(policy_, counted_restarts_.size()));
  }
  const auto first = policy_.strategy == restart_strategy::one_for_all ? children_.begin() : child;
  const auto last = ordered() ? children_.end() : child + 1;
  for (auto member = first; member != last; ++member) {
    member->not_before = std::max(member->not_before, not_before);
    if (member->state == child_state::waiting)
      continue;
    member->must_stop = true;
    member->leaving = member->leaving || member->type == restart_type::temporary;
  }
}

void supervisor::begin_ending() {
  phase_ = phase::ending;
  for (auto& child : children_) {
    child.leaving = true;
    child.must_stop = child.state != child_state::waiting;
  }
}

void supervisor::advance(time_point now, supervisor_effects& out) {
  const auto gone = [](const entry& child) {
    return child.leaving && child.state == child_state::waiting;
  };
  for (const auto& child : std::views::reverse(children_))
    if (gone(child))
      out.emplace_back(child_removed{child.id});
  std::erase_if(children_, gone);

  stop_next(out);
  start_due(now, out);
  if (phase_ != phase::ending || !children_.empty())
    return;
  phase_ = phase::ended;
  if (culprit_)
    out.emplace_back(escalate{*culprit_});
  else
    out.emplace_back(supervisor_stopped{});
}

void supervisor::stop_next(supervisor_effects& out) {
  if (std::ranges::find(children_, child_state::stopping, &entry::state) != children_.end())
    return;
  const auto last = std::ranges::find_if(children_.rbegin(), children_.rend(), &entry::must_stop);
  if (last == children_.rend())
    return;
  last->state = child_state::stopping;
  out.emplace_back(stop_child{last->id});
}

void supervisor::start_due(time_point now, supervisor_effects& out) {
  const entry* next = next_in_order();
  for (auto& child : children_) {
    const bool its_turn = ordered() ? &child == next : child.state == child_state::waiting;
    if (!its_turn || now < child.not_before)
      continue;
    child.state = child_state::starting;
    ++child.starts;
    out.emplace_back(start_child{child.id});
  }
}

} // namespace roost
