#include "actors/client/future_table.hpp"

#include <algorithm>

namespace roost {

void future_table::expect(const future_handle& future) {
  futures_[future->id()] = future.get();
  if (monitor_.closed)
    finish(*future, {.error = monitor_.closed});
  else if (future->handlers_)
    handled_.emplace(future->id(), future);
}

void future_table::define(future_state& future, wire::outcome outcome) {
  futures_[future.id()] = &future;
  finish(future, std::move(outcome));
}

void future_table::add_call(future_state& future, object_id actor) {
  future.callee_ = actor;
  future.published_ = false;
  futures_[future.id()] = &future;
  has_calls_ = true;
}

void future_table::remove(future_state& future) {
  if (future.callee_)
    answer_bytes_ -= future.outcome_.value.size();
  if (find(future.id()) != &future)
    return;
  futures_.erase(future.id());
  if (future.published_)
    monitor_.messages.release(future.id());
}

future_handle future_table::find_alive(object_id id) {
  auto* known = find(id);
  return known != nullptr ? known->weak_from_this().lock() : nullptr;
}

void future_table::finish(future_state& future, wire::outcome outcome, wire::usage usage) {
  if (std::exchange(future.arrived_, true))
    return;
  future.usage_ = usage;
  if (future.is_retried_)
    future.retried_ = new future_state::later_outcome{
        std::move(outcome), std::unique_ptr<const future_state::later_outcome>{future.retried_}};
  else if (!future.outcome_.error)
    future.outcome_ = std::move(outcome);
  if (future.callee_)
    answer_bytes_ += future.outcome_.value.size();
  if (future.outputs_pending_ == 0)
    complete(future);
}

void future_table::reopen(future_state& future) {
  future.is_retried_ = true;
  future.arrived_ = false;
  future.done_ = false;
}

future_handle future_table::output_begun(task_id id) {
  auto future = find_alive(id);
  if (future)
    ++future->outputs_pending_;
  return future;
}

void future_table::fail_all(const error& why) {
  for (const auto& [id, future] : futures_)
    if (!future->done()) {
      finish(*future, {.error = why.with_context({.task = id})});
      complete(*future);
    }
}

future_state* future_table::find(object_id id) {
  auto* const* known = futures_.find(id);
  return known != nullptr ? *known : nullptr;
}

void future_table::publish(future_state& future) {
  if (std::exchange(future.published_, true))
    return;
  if (future.arrived_)
    monitor_.messages.add(wire::put{.id = future.id(), .outcome = future.outcome_});
  else
    monitor_.messages.add(wire::promise{future.id(), future.callee_});
}

void future_table::publish(const std::vector<object_id>& ids) {
  if (!has_calls_)
    return;
  for (const auto id : ids)
    if (auto* known = find(id))
      publish(*known);
}

void future_table::complete(future_state& future) {
  if (future.done_.exchange(true, std::memory_order_release))
    return;
  monitor_.must_notify = monitor_.must_notify || future.awaited_;
  if (const auto audience = std::move(future.audience_)) {
    for (const auto& watcher : audience->watchers)
      if (const auto list = watcher.lock()) {
        const std::lock_guard held{list->mutex};
        list->finished.push_back(&future);
        list->changed.notify_one();
      }
    std::ranges::move(audience->callbacks, std::back_inserter(monitor_.to_call));
  }
  if (future.holds_back_calls_)
    has_released_calls_ = true;
  if (future.handlers_)
    if (auto kept = handled_.extract(future.id()))
      monitor_.to_drop.push_back(std::move(kept.mapped()));
}

void future_table::hear(wire::event&& news) {
  const auto known = handled_.find(news.id);
  if (known == handled_.end() || !known->second->handlers_->on_event)
    monitor_.messages.add(wire::reply{.request = news.request, .to = news.from, .unheard = true});
  else
    monitor_.to_call.emplace_back([future = known->second, news = std::move(news)]() mutable {
      future->handlers_->on_event(std::move(news));
    });
}

void future_table::output_ended(future_state& future, const error& failure) {
  if (failure && !future.done() && !future.outcome_.error) {
    if (future.callee_)
      answer_bytes_ -= future.outcome_.value.size();
    future.outcome_ = {.error = failure};
    monitor_.messages.add(wire::cancel{{future.id()}});
  }
  if (--future.outputs_pending_ == 0 && future.arrived_)
    complete(future);
}

} // namespace roost
