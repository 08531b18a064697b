#include "actors/store/call_routes.hpp"

#include "actors/store/routes.hpp"

namespace roost {

void call_routes::send(wire::invoke&& calls) {
  const auto nanny = std::exchange(calls.nanny, {.peer = calls.nanny.peer});
  if (key_.empty() || nanny.addresses.empty())
    return hub_.send(scheduler_, std::move(calls));
  auto& known = ways_[nanny.peer];
  if (known.channel == 0)
    known.channel = store::dial_holder(hub_, nanny, key_);
  if (known.open)
    hub_.send(known.channel, std::move(calls));
  else
    known.held.push_back(std::move(calls));
}

call_routes::way* call_routes::way_by(channel_id channel, peer_id* nanny) {
  for (auto& [peer, known] : ways_)
    if (known.channel == channel && channel != scheduler_) {
      if (nanny != nullptr)
        *nanny = peer;
      return &known;
    }
  return nullptr;
}

void call_routes::release(way& known) {
  known.open = true;
  for (auto& calls : std::exchange(known.held, {}))
    hub_.send(known.channel, std::move(calls));
}

void call_routes::opened(channel_id channel) {
  if (auto* known = way_by(channel))
    release(*known);
}

std::optional<peer_id> call_routes::closed(channel_id channel) {
  peer_id nanny = 0;
  auto* known = way_by(channel, &nanny);
  if (known == nullptr)
    return std::nullopt;
  const bool was_open = known->open;
  known->channel = scheduler_;
  release(*known);
  return was_open ? std::optional{nanny} : std::nullopt;
}

void call_routes::gone(peer_id nanny) {
  if (const auto known = ways_.extract(nanny); known && known.mapped().channel != scheduler_)
    hub_.close(known.mapped().channel,
               host_lost{{}, "the scheduler reports that this peer has left the cluster"});
}

} // namespace roost
