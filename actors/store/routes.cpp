#include "actors/store/routes.hpp"

namespace roost::store {
namespace {

/// TCP, TLS and the handshake take three round trips, each of which may last 600 ms.
constexpr auto dial_patience = std::chrono::milliseconds{2500};
constexpr auto redial_after = std::chrono::seconds{30};

} // namespace

channel_id dial_holder(hub& host, const wire::holder& holder, const std::string& key) {
  const auto find = [holder, key] {
    return route{.addresses = holder.addresses, .key = key, .expected = holder.peer};
  };
  return host.dial({.find = find, .patience = dial_patience});
}

void routes::relay_through(channel_id scheduler) {
  relay_ = scheduler;
}

channel_id routes::to(const wire::holder& holder) {
  if (const auto known = by_peer_.lower_bound(holder.peer);
      known != by_peer_.end() && known->first == holder.peer)
    return known->second;
  const auto unreachable = unreachable_until_.find(holder.peer);
  if (key_.empty() || holder.addresses.empty() || holder.peer == 0 ||
      (unreachable != unreachable_until_.end() && host_.now() < unreachable->second))
    return relay_;

  const channel_id channel = dial_holder(host_, holder, key_);
  links_[channel] = {.peer = holder.peer, .dialled = true};
  by_peer_.emplace(holder.peer, channel);
  return channel;
}

void routes::opened(channel_id channel, const peer_info& peer) {
  const bool has_store = peer.kind == peer_kind::nanny || peer.kind == peer_kind::client;
  if (has_store && channel != relay_ && links_.try_emplace(channel, link{.peer = peer.id}).second)
    by_peer_.emplace(peer.id, channel);
}

bool routes::closed(channel_id channel) {
  if (channel == relay_) {
    relay_ = 0;
    return true;
  }
  const auto ended = links_.extract(channel);
  if (!ended)
    return false;
  std::erase_if(by_peer_, [&](const auto& entry) { return entry.second == channel; });
  avoid(ended.mapped().peer);
  return true;
}

void routes::gone(peer_id peer) {
  const auto [first, last] = by_peer_.equal_range(peer);
  for (auto entry = first; entry != last; ++entry)
    if (links_.extract(entry->second).mapped().dialled)
      host_.close(entry->second,
                  host_lost{{}, "the scheduler reports that this peer has left the cluster"});
  by_peer_.erase(first, last);
  avoid(peer);
}

void routes::avoid(peer_id peer) {
  const time_point now = host_.now();
  std::erase_if(unreachable_until_, [&](const auto& entry) { return entry.second <= now; });
  unreachable_until_[peer] = now + redial_after;
}

} // namespace roost::store
