// How the nanny passes calls to actors, and their answers back.

#include "actors/nanny/core/core.hpp"

#include "actors/base/overloaded.hpp"

#include <algorithm>

namespace roost::nanny {

worker_slot* core::slot_of_life(task_id life) {
  const auto found = std::ranges::find_if(slots_, [&](const worker_slot& x) {
    return x.worker.calls && x.worker.calls->life() == life;
  });
  return found == slots_.end() ? nullptr : &*found;
}

void core::invoke(reply_path back, wire::invoke&& calls) {
  if (auto* place = slot_of_life(calls.incarnation))
    place->worker.calls->add(back, std::move(calls.calls));
  else
    return_calls(out, back, calls);
}

void core::answer(wire::answer&& reply) {
  const auto caller =
      std::ranges::find(slots_, reply.id.origin, [](auto& x) { return x.worker.client; });
  if (caller != slots_.end())
    out.emplace_back(to_worker{caller->worker.id, std::move(reply)});
}

void core::peer_gone(const wire::peer_gone& gone) {
  for (const auto& each : slots_)
    if (each.worker.client != 0)
      out.emplace_back(to_worker{each.worker.id, gone});
}

bool core::from_actor(worker_slot& place, wire::message& message) {
  auto& worker = place.worker;
  if (auto* reply = std::get_if<wire::answer>(&message); reply != nullptr && worker.calls) {
    worker.calls->answered(std::move(*reply));
  } else if (auto* calls = std::get_if<wire::invoke>(&message)) {
    out.emplace_back(to_callee{std::move(*calls)});
  } else if (auto* state = std::get_if<wire::checkpoint>(&message);
             state != nullptr && worker.calls) {
    worker.calls->checkpoint(std::move(*state));
  } else if (const auto* up = std::get_if<wire::actor_up>(&message);
             up != nullptr && place.holds_actor()) {
    worker.calls.emplace(out, place.lease.actor, up->incarnation, worker.id, *worker.shared);
    tell(*up);
  } else {
    return false;
  }
  return true;
}

/// Sends an actor its waiting calls, and enforces its time limit, which applies to each call.
std::optional<time_point> core::tend_actor(worker_slot& place, time_point now) {
  auto& worker = place.worker;
  if (!worker.calls || worker.posted.empty())
    return std::nullopt;
  auto& calls = *worker.calls;
  calls.post();
  std::optional<time_point> next;
  if (const auto limit = worker.posted.front().time_limit;
      limit.count() > 0 && calls.posted() > 0) {
    next = calls.running_since().value_or(now) + limit;
    if (*next <= now)
      kill(place, {time_limit_exceeded{{}, limit}});
  }
  return calls.posted() > 1 ? earliest(next, now + ring_interval) : next;
}

} // namespace roost::nanny
