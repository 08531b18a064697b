// The part of a client's session that calls actors and hears of their deaths.

#include "actors/base/log.hpp"
#include "actors/client/client_session.hpp"

#include <algorithm>

namespace roost {

actor_link::~actor_link() {
  session().unlink(id_);
}

std::shared_ptr<actor_link> client_session::link(const future_handle& tree, object_id actor,
                                                 std::uint32_t mailbox) {
  lock held{mutex_};
  auto* known = actors_.find(actor);
  if (known == nullptr) {
    known = &actors_.add(
        actor, tree, port_->is_local() ? call_queue::local_window_calls : call_queue::window_calls);
    outbox_.emplace_back(wire::subscribe{actor, true});
    if (closed_)
      known->calls.fail_all(closed_);
  }
  auto shared = known->link.lock();
  if (!shared) {
    known->link = shared = std::make_shared<actor_link>(tree, actor, mailbox);
    ++known->links;
  }
  unlock_and_wake(held);
  return shared;
}

void client_session::unlink(object_id actor) {
  {
    const lock held{mutex_};
    --actors_.at(actor).links;
    actors_.mark_due(actor);
  }
  notify();
}

void client_session::call(const actor_link& to, queued_call call) {
  const auto caller = port_->on_behalf_of();
  lock held{mutex_};
  auto& queue = actors_.at(to.id()).calls;
  const auto has_room = [&] { return queue.has_room(to.mailbox()) || closed_; };
  if (!has_room()) {
    held.unlock();
    if (caller.actor == to.id())
      throw error{limit_exceeded{
          {}, "an actor's unanswered calls to itself", to.mailbox(), to.mailbox() + 1}};
    const waiting_scope scope{*port_, {}, deadline{}};
    held.lock();
    // Until there is room for many, so that a full mailbox does not cost a wake-up for each call.
    ++queue_waiters_;
    changed_.wait(held, [&] { return queue.has_room(to.mailbox() - to.mailbox() / 4) || closed_; });
    --queue_waiters_;
    held.unlock();
  }
  if (!held)
    held.lock();
  auto& future = *call.future;
  future.callee_ = to.id();
  future.published_ = false;
  futures_[future.id()] = &future;
  // Only a call from outside a worker may wait for the next batch, and never a tell: a worker may
  // be killed as soon as its work has returned, and nobody would notice a lost tell.
  const bool may_linger = queue.is_busy() && !caller.parent && !call.is_tell &&
                          call.inputs.empty() && call.references.empty();
  queue.add(std::move(call));
  has_called_ = true;
  is_in_worker_ = !!caller.parent;
  if (may_linger)
    return;
  actors_.mark_due(to.id());
  unlock_and_notify(held);
}

void client_session::advance_calls() {
  if (!actors_.any_is_due())
    return;
  must_notify_ = must_notify_ || queue_waiters_ > 0;
  // In a worker, the next handle to an actor belongs to another task.
  for (auto& [id, tree] : actors_.advance(!is_in_worker_)) {
    outbox_.emplace_back(wire::subscribe{id, false});
    to_drop_.push_back(std::move(tree));
  }
}

void client_session::post(wire::invoke&& calls) {
  calls.caller = self_;
  auto* open = outbox_.empty() ? nullptr : std::get_if<wire::invoke>(&outbox_.back());
  if (open != nullptr && open->incarnation == calls.incarnation)
    std::ranges::move(calls.calls, std::back_inserter(open->calls));
  else
    outbox_.emplace_back(std::move(calls));
}

void client_session::conclude(queued_call& over, wire::outcome outcome, wire::usage usage) {
  auto& future = *over.future;
  if (over.is_tell && outcome.error && !closed_)
    log::warn("client", "tell.failed: {}", outcome.error.message());
  if (future.published_ && outcome.stored_bytes == 0)
    outbox_.emplace_back(wire::put{.id = future.id(), .outcome = outcome});
  if (!future.arrived_)
    future.usage_ = usage;
  arrive(future, std::move(outcome));
  to_drop_.push_back(std::move(over.future));
  for (auto* futures : {&over.inputs, &over.references})
    std::ranges::move(std::exchange(*futures, {}), std::back_inserter(to_drop_));
}

/// The scheduler hears of a call only when its future is passed on.
void client_session::publish(future_state& future) {
  if (std::exchange(future.published_, true))
    return;
  if (future.arrived_)
    outbox_.emplace_back(wire::put{.id = future.id(), .outcome = future.outcome_});
  else
    outbox_.emplace_back(wire::promise{future.id()});
}

void client_session::publish(const std::vector<object_id>& ids) {
  if (!has_called_)
    return;
  for (const auto id : ids)
    if (auto* known = find(id))
      publish(*known);
}

std::uint64_t client_session::make_known(const queued_call& waiting) {
  for (const auto& future : waiting.references)
    publish(*future);
  const auto number = ++last_number_;
  outbox_.emplace_back(wire::sync{number});
  return number;
}

void client_session::await_input(future_state& input) {
  input.holds_back_calls_ = true;
}

future_handle client_session::held(object_id id) {
  const lock held{mutex_};
  auto* known = find(id);
  if (auto future = known != nullptr ? known->weak_from_this().lock() : nullptr)
    return future;
  throw error{invalid_request{{}, "the future " + to_string(id) + " belongs to another client"}};
}

bool client_session::receive_about_actors(wire::message& message) {
  if (auto* answer = std::get_if<wire::answer>(&message)) {
    if (answer->published) {
      if (auto* future = find(answer->id))
        future->published_ = true;
      else
        queue_release(answer->id);
    }
    actors_.answered(*answer);
  } else if (const auto* news = std::get_if<wire::actor_news>(&message)) {
    must_notify_ = actors_.hear(*news) || must_notify_;
  } else if (const auto* gone = std::get_if<wire::peer_gone>(&message)) {
    actors_.nanny_lost(*gone);
  } else {
    if (const auto* echo = std::get_if<wire::sync>(&message))
      actors_.synced(echo->request);
    return false;
  }
  return true;
}

void client_session::withdraw(const future_state& call, const error& why) {
  {
    const lock held{mutex_};
    if (auto* known = actors_.find(call.callee()))
      known->calls.withdraw(call.id(), why);
    actors_.mark_due(call.callee());
  }
  notify();
}

std::string client_session::why_pending(const future_state& call) {
  const lock held{mutex_};
  const auto* known = actors_.find(call.callee());
  return known != nullptr ? known->calls.why_pending(call.id()) : "";
}

bool client_session::flush_calls(deadline until) {
  if (!has_called_)
    return true;
  lock held{mutex_};
  actors_.mark_all_due(); // Sends the calls that were waiting for the next batch.
  unlock_and_notify(held);
  held.lock();
  const auto flushed = [&] { return !actors_.need_their_caller(); };
  if (flushed())
    return true;
  held.unlock();
  const waiting_scope scope{*port_, {}, until};
  held.lock();
  ++queue_waiters_;
  const bool in_time = wait_until_true(changed_, held, until, flushed);
  --queue_waiters_;
  held.unlock();
  return in_time;
}

std::uint64_t client_session::deaths_of(const actor_link& actor) {
  const lock held{mutex_};
  return actors_.at(actor.id()).deaths.count();
}

std::optional<wire::actor_news> client_session::next_death(const actor_link& actor,
                                                           std::uint64_t& seen, deadline until) {
  const waiting_scope scope{*port_, {}, until};
  lock held{mutex_};
  const auto& known = actors_.at(actor.id());
  const auto has_news = [&] { return seen < known.deaths.count(); };
  if (!wait_until_true(changed_, held, until, [&] { return has_news() || known.ended || closed_; }))
    return std::nullopt;
  if (!has_news())
    throw known.ended ? known.ended : closed_;
  return known.deaths.next(seen);
}

} // namespace roost
