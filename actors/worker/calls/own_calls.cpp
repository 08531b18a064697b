// A callback's destructor is users' code, so entries are always destroyed without the mutex.

#include "actors/worker/calls/own_calls.hpp"

namespace roost {

void own_calls::note_next_due() {
  next_due_ = timers_.empty() ? time_point::max() : timers_.begin()->first;
}

void own_calls::add_timer(object_id id, std::shared_ptr<void> callback, time_point due,
                          std::optional<std::chrono::nanoseconds> period) {
  const std::lock_guard held{mutex_};
  entries_[id] = {std::move(callback), due, period};
  timers_.emplace(due, id);
  note_next_due();
}

void own_calls::add_monitor(object_id id, std::shared_ptr<void> callback,
                            std::shared_ptr<actor_link> other, std::uint64_t seen) {
  const std::lock_guard held{mutex_};
  entries_[id] = {.callback = std::move(callback), .watched = std::move(other), .seen = seen};
  monitors_.insert(id);
}

own_calls::entries::node_type own_calls::remove(object_id id) {
  auto gone = entries_.extract(id);
  if (gone)
    timers_.erase({gone.mapped().due, id});
  monitors_.erase(id);
  note_next_due();
  return gone;
}

void own_calls::cancel(object_id id) {
  entries::node_type gone;
  const std::lock_guard held{mutex_};
  gone = remove(id);
}

void own_calls::cancel_all() {
  entries gone;
  const std::lock_guard held{mutex_};
  gone.swap(entries_);
  timers_.clear();
  monitors_.clear();
  note_next_due();
}

std::vector<object_id> own_calls::take_due(time_point now, bool with_monitors) {
  const std::lock_guard held{mutex_};
  std::vector<object_id> due;
  while (!timers_.empty() && timers_.begin()->first <= now)
    due.push_back(timers_.extract(timers_.begin()).value().second);
  note_next_due();
  if (!with_monitors)
    return due;
  for (const auto id : monitors_) {
    auto& each = entries_.at(id);
    if (each.death)
      continue;
    if (auto death = each.watched->session().actors().poll_death(*each.watched, each.seen)) {
      each.death = std::make_shared<const wire::actor_news>(std::move(*death));
      due.push_back(id);
    }
  }
  return due;
}

actor_call own_calls::call_for(object_id id) const {
  const std::lock_guard held{mutex_};
  const auto found = entries_.find(id);
  if (found == entries_.end())
    return {};
  return {.callback = found->second.callback, .death = found->second.death};
}

void own_calls::call_ended(object_id id, time_point now) {
  entries::node_type gone;
  const std::lock_guard held{mutex_};
  const auto found = entries_.find(id);
  if (found == entries_.end())
    return;
  auto& ended = found->second;
  if (ended.period) {
    // It keeps its rhythm, and leaves out the turns that have passed.
    ended.due += *ended.period * ((now - ended.due) / *ended.period + 1);
    timers_.emplace(ended.due, id);
    note_next_due();
  } else if (!ended.death || std::exchange(ended.death, {})->ended) {
    gone = remove(id);
  }
}

} // namespace roost
