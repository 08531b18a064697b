#include "actors/client/actor_calls.hpp"

#include "actors/base/log.hpp"
#include "messages/wire/limits.hpp"

#include <algorithm>

namespace roost {

std::shared_ptr<actor_link> actor_calls::link(const future_handle& tree, object_id actor,
                                              std::uint32_t mailbox) {
  return link(tree, mailbox, {.actor = actor, .wanted = true});
}

std::shared_ptr<actor_link> actor_calls::link_beside(const future_handle& replaced,
                                                     std::string slot) {
  return link(replaced, 1,
              {{monitor_.self, ++monitor_.last_number}, true, std::move(slot), replaced->id()});
}

std::shared_ptr<actor_link> actor_calls::link(const future_handle& tree, std::uint32_t mailbox,
                                              wire::subscribe request) {
  const auto actor = request.actor;
  lock held{monitor_.mutex};
  auto* known = actors_.find(actor);
  if (known == nullptr) {
    known = &actors_.add(actor, tree,
                         monitor_.port.is_local() ? call_queue::local_window_calls
                                                  : call_queue::window_calls);
    monitor_.messages.add(std::move(request));
    if (monitor_.closed)
      known->calls.fail_all(monitor_.closed);
  }
  auto shared = known->link.lock();
  if (!shared) {
    known->link = shared = std::make_shared<actor_link>(tree, actor, mailbox);
    ++known->links;
  }
  monitor_.unlock_and_wake(held);
  return shared;
}

void actor_calls::unlink(object_id actor) {
  lock held{monitor_.mutex};
  --actors_.at(actor).links;
  actors_.mark_due(actor);
  unlock_and_notify(held);
}

void actor_calls::call(const actor_link& to, queued_call call) {
  const auto caller = monitor_.port.on_behalf_of();
  lock held{monitor_.mutex};
  auto& queue = actors_.at(to.id()).calls;
  const auto has_room = [&] { return queue.has_room(to.mailbox()) || monitor_.closed; };
  if (!has_room()) {
    held.unlock();
    if (caller.actor == to.id() && !caller.overlaps_calls)
      throw error{limit_exceeded{
          {}, "an actor's unanswered calls to itself", to.mailbox(), to.mailbox() + 1}};
    // Until there is room for many, so that a full mailbox does not cost a wake-up for each call.
    await_queues(
        {},
        [&](std::size_t) { return std::vector{awaited(wire::wait_kind::mailbox, to.id(), {})}; },
        [&] { return queue.has_room(to.mailbox() - to.mailbox() / 4) || monitor_.closed; });
    held.lock();
  }
  futures_.add_call(*call.future, to.id());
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

bool actor_calls::has_room(object_id actor, std::size_t calls_max) {
  const lock held{monitor_.mutex};
  return actors_.at(actor).calls.has_room(calls_max);
}

bool actor_calls::await_queues(deadline until, known_wait::description describe,
                               const std::function<bool()>& holds) {
  known_wait wait{waits_, {.has_time_limit = until.has_value()}, std::move(describe)};
  return wait.run(until, [&](time_point end) {
    lock held{monitor_.mutex};
    ++queue_waiters_;
    const bool is_over = monitor_.wait(held, end, holds);
    --queue_waiters_;
    return is_over;
  });
}

wire::awaited actor_calls::awaited(wire::wait_kind kind, object_id actor, object_id call) {
  const lock held{monitor_.mutex};
  wire::awaited out{.kind = kind, .future = kind == wire::wait_kind::call ? call : object_id{}};
  // A call's input may be another call. Each is older than the last, so this ends.
  while (const auto* known = actors_.find(actor)) {
    const auto [input, first_sent, delegate] = known->calls.obstacle_to(call);
    if (delegate) {
      out.kind = wire::wait_kind::future;
      out.object = delegate;
      break;
    }
    if (input == nullptr) {
      out.actor = actor;
      out.first_call = first_sent;
      break;
    }
    actor = input->callee();
    call = input->id();
    if (!actor)
      out.object = call;
  }
  return out;
}

bool actor_calls::prefers_store() const {
  return futures_.answer_bytes() > wire::small_results_bytes_max;
}

void actor_calls::unlock_and_notify(lock& held) {
  while (true) {
    // A call that ends in one round may be the input of a call that goes in the next.
    if (futures_.take_released_calls())
      actors_.mark_all_due();
    if (!actors_.any_is_due())
      return monitor_.unlock_and_notify(held);
    monitor_.must_notify = monitor_.must_notify || queue_waiters_ > 0;
    // In a worker, the next handle to an actor belongs to another task.
    for (auto& [id, tree] : actors_.advance(!is_in_worker_)) {
      monitor_.messages.add(wire::subscribe{id, false});
      monitor_.to_drop.push_back(std::move(tree));
    }
  }
}

void actor_calls::post(wire::invoke&& calls) {
  calls.caller = monitor_.self;
  monitor_.messages.invoke(std::move(calls));
}

void actor_calls::conclude(queued_call& over, wire::outcome outcome, wire::usage usage) {
  auto& future = *over.future;
  if (over.is_tell && outcome.error && !monitor_.closed)
    log::warn("client", "tell.failed: {}", outcome.error.message());
  if (future.published_ && outcome.stored_bytes == 0)
    monitor_.messages.add(wire::put{.id = future.id(), .outcome = outcome});
  futures_.finish(future, std::move(outcome), usage);
  monitor_.to_drop.push_back(std::move(over.future));
  for (auto* futures : {&over.inputs, &over.references})
    std::ranges::move(std::exchange(*futures, {}), std::back_inserter(monitor_.to_drop));
}

std::uint64_t actor_calls::make_known(const queued_call& waiting) {
  for (const auto& future : waiting.references)
    futures_.publish(*future);
  const auto number = ++monitor_.last_number;
  monitor_.messages.add(wire::sync{number});
  return number;
}

void actor_calls::await_input(future_state& input) {
  input.holds_back_calls_ = true;
}

bool actor_calls::receive(wire::message& message) {
  if (auto* answer = std::get_if<wire::answer>(&message)) {
    if (answer->published) {
      if (auto* future = futures_.find(answer->id))
        future->published_ = true;
      else
        monitor_.messages.release(answer->id);
    }
    actors_.answered(*answer);
  } else if (const auto* news = std::get_if<wire::actor_news>(&message)) {
    monitor_.must_notify = actors_.hear(*news) || monitor_.must_notify;
  } else if (const auto* gone = std::get_if<wire::peer_gone>(&message)) {
    actors_.nanny_lost(*gone);
  } else {
    if (const auto* echo = std::get_if<wire::sync>(&message))
      actors_.synced(echo->request);
    return false;
  }
  return true;
}

void actor_calls::withdraw(const future_state& call, const error& why) {
  lock held{monitor_.mutex};
  if (auto* known = actors_.find(call.callee()))
    known->calls.withdraw(call.id(), why);
  actors_.mark_due(call.callee());
  unlock_and_notify(held);
}

std::string actor_calls::why_pending(const future_state& call) {
  const lock held{monitor_.mutex};
  const auto* known = actors_.find(call.callee());
  return known != nullptr ? known->calls.why_pending(call.id()) : "";
}

bool actor_calls::flush(deadline until) {
  if (!has_called_)
    return true;
  lock held{monitor_.mutex};
  actors_.mark_all_due(); // Sends the calls that were waiting for the next batch.
  unlock_and_notify(held);
  held.lock();
  const auto flushed = [&] { return !actors_.needs_its_caller(); };
  if (flushed())
    return true;
  held.unlock();
  const auto describe = [&](std::size_t) {
    lock again{monitor_.mutex};
    const auto actor = actors_.needs_its_caller();
    const auto call = actor ? actors_.at(actor).calls.first_undelivered() : object_id{};
    again.unlock();
    return std::vector{awaited(wire::wait_kind::delivery, actor, call)};
  };
  try {
    return await_queues(until, describe, flushed);
  } catch (const error& circle) {
    held.lock();
    actors_.withdraw_all(circle);
    unlock_and_notify(held);
    throw;
  }
}

void actor_calls::mark_forgotten(const future_state& call) {
  const lock held{monitor_.mutex};
  if (auto* known = actors_.find(call.callee()))
    known->calls.mark_forgotten(call.id());
}

std::size_t actor_calls::await_tells(std::chrono::nanoseconds patience) {
  lock held{monitor_.mutex};
  auto left = actors_.open_tells();
  const auto one_has_ended = [&] {
    const auto before = std::exchange(left, actors_.open_tells());
    return left < before;
  };
  ++queue_waiters_;
  while (left > 0 &&
         monitor_.wait(held, std::chrono::steady_clock::now() + patience, one_has_ended))
    continue;
  --queue_waiters_;
  return left;
}

void actor_calls::await_calls(const actor_link& actor) {
  lock held{monitor_.mutex};
  const auto& queue = actors_.at(actor.id()).calls;
  const auto until = std::chrono::steady_clock::now() + queue.shutdown_timeout();
  held.unlock();
  await_queues(
      until,
      [&](std::size_t) { return std::vector{awaited(wire::wait_kind::call, actor.id(), {})}; },
      [&] { return queue.have_all_run(); });
}

std::optional<wire::actor_news> actor_calls::poll_death(const actor_link& actor,
                                                        std::uint64_t& seen) {
  const lock held{monitor_.mutex};
  const auto& known = actors_.at(actor.id());
  try {
    if (seen < known.deaths.count())
      return known.deaths.next(seen);
  } catch (const error& missed) {
    return wire::actor_news{.actor = actor.id(), .death = missed};
  }
  const auto* end = known.ended.get_if<actor_died>();
  if (end == nullptr)
    return std::nullopt;
  return wire::actor_news{
      .actor = actor.id(), .death = end->cause, .restarts = end->restarts, .ended = known.ended};
}

std::uint64_t actor_calls::deaths_of(const actor_link& actor) {
  const lock held{monitor_.mutex};
  return actors_.at(actor.id()).deaths.count();
}

std::optional<wire::actor_news> actor_calls::next_death(const actor_link& actor,
                                                        std::uint64_t& seen, deadline until) {
  const auto has_news = [&] { return seen < actors_.at(actor.id()).deaths.count(); };
  const wire::awaited death{.kind = wire::wait_kind::death, .actor = actor.id()};
  if (!await_queues(
          until, [&](std::size_t) { return std::vector{death}; },
          [&] { return has_news() || actors_.at(actor.id()).ended || monitor_.closed; }))
    return std::nullopt;
  const lock held{monitor_.mutex};
  const auto& known = actors_.at(actor.id());
  if (!has_news())
    throw known.ended ? known.ended : monitor_.closed;
  return known.deaths.next(seen);
}

} // namespace roost
