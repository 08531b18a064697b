#pragma once

#include "actors/channel/hub.hpp"

#include <map>

namespace roost {

/// The ways by which calls reach actors' nannies: a channel of their own where one can be opened,
/// and else the scheduler's. Calls to one nanny never overtake each other.
class call_routes {
public:
  /// Without a key it dials nobody.
  call_routes(hub& host, channel_id scheduler, std::string key)
      : hub_{host}, scheduler_{scheduler}, key_{std::move(key)} {}

  /// For a local cluster, which has one nanny and a socket to it.
  void send_all_by(channel_id channel) { scheduler_ = channel; }
  void send(wire::invoke&& calls);

  void opened(channel_id channel);
  /// The nanny to which calls on their way have been lost with the channel, if any have.
  std::optional<peer_id> closed(channel_id channel);
  void gone(peer_id nanny);

private:
  struct way {
    channel_id channel = 0;
    bool open = false;
    std::vector<wire::invoke> held{}; ///< Until it is known which way they go. Callers bound it.
  };
  way* way_by(channel_id channel, peer_id* nanny = nullptr);
  void release(way& known);

  hub& hub_;
  channel_id scheduler_;
  std::string key_;
  std::map<peer_id, way> ways_;
};

} // namespace roost
