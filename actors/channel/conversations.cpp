// Who may say what to whom. A new message must be listed here.

#include "actors/channel/hub.hpp"

namespace roost {

namespace {

/// Stores, callers and actors' nannies talk directly where they can, and else through the
/// scheduler.
bool moves_objects_or_calls(const wire::message& message) {
  return is_one_of<wire::pull, wire::chunk, wire::invoke, wire::answer>(message);
}

bool client_tells_scheduler(const wire::message& message) {
  using namespace wire;
  return is_one_of<submit, put, acquire, release, cancel, retain, broadcast, locate, explain,
                   ask_room, claim_lock, ask_lock, output_taken, event, reply>(message) ||
         is_one_of<program_piece, spawn, look_up, stop_actor, subscribe, wire::sync, promise,
                   ask_checkpoint, join, regroup>(message) ||
         is_one_of<ask_status, inquiry, notice, restart, resize, scale, wire::shutdown, resume,
                   recorded>(message);
}

bool scheduler_tells_client(const wire::message& message) {
  using namespace wire;
  return is_one_of<finished, output, located, explained, room, lock_status, wire::free, stored,
                   event, reply>(message) ||
         is_one_of<spawned, actor_news, wire::sync, checkpoint, joined>(message) ||
         is_one_of<welcome, peer_gone, wire::status, findings, confirmed, recorded>(message);
}

bool nanny_tells_scheduler(const wire::message& message) {
  using namespace wire;
  return is_one_of<report, returned, waiting, output, stored, not_stored, tunnel, actor_up,
                   checkpoint>(message) ||
         is_one_of<offer, load, notice, confirmed, drain, resume, recorded>(message);
}

bool scheduler_tells_nanny(const wire::message& message) {
  using namespace wire;
  return is_one_of<assign, recall, stop, replicate, wire::free, output_credit, tunnel, checkpoint>(
             message) ||
         is_one_of<welcome, peer_gone, restart, resize, drain, recorded>(message);
}

bool nanny_tells_worker(const wire::message& message) {
  using namespace wire;
  return is_one_of<assign, placed, tunnel, invoke, answer, peer_gone>(message);
}

bool worker_tells_nanny(const wire::message& message) {
  using namespace wire;
  return is_one_of<done, output, waiting, tunnel, reserve, keep, pin, unpin, invoke, answer,
                   actor_up, checkpoint>(message);
}

} // namespace

bool is_expected(peer_kind from, peer_kind to, const wire::message& message) {
  const auto is = [&](peer_kind sender, peer_kind receiver) {
    return from == sender && to == receiver;
  };
  constexpr auto client = peer_kind::client;
  constexpr auto scheduler = peer_kind::scheduler;
  constexpr auto nanny = peer_kind::nanny;
  if (is(client, scheduler))
    return client_tells_scheduler(message) || moves_objects_or_calls(message);
  if (is(scheduler, client))
    return scheduler_tells_client(message) || moves_objects_or_calls(message);
  if (is(nanny, scheduler))
    return nanny_tells_scheduler(message) || moves_objects_or_calls(message);
  if (is(scheduler, nanny))
    return scheduler_tells_nanny(message) || moves_objects_or_calls(message);
  if (is(client, nanny) || is(nanny, client) || is(nanny, nanny))
    return moves_objects_or_calls(message);
  if (is(nanny, peer_kind::worker))
    return nanny_tells_worker(message);
  if (is(peer_kind::worker, nanny))
    return worker_tells_nanny(message);
  if (is(peer_kind::link, peer_kind::node) || is(peer_kind::node, peer_kind::link))
    return is_one_of<wire::federated>(message);
  return false;
}

} // namespace roost
