#pragma once

#include "actors/channel/hub.hpp"

#include <map>

namespace roost {

/// Routes calls to actors' nannies: over a direct channel where one can be opened, and else by way
/// of the scheduler. Calls to one nanny never overtake each other.
class call_routes {
public:
  /// Without a key it opens no direct channels.
  call_routes(hub& host, channel_id scheduler, std::string key)
      : hub_{host}, scheduler_{scheduler}, key_{std::move(key)} {}

  /// Sends all calls over this channel. For a local cluster, which has a socket to its one nanny.
  void send_all_by(channel_id channel) { scheduler_ = channel; }
  void send(wire::invoke&& calls);

  void opened(channel_id channel);
  /// Handles a closed channel. Returns its nanny if calls on their way there may have been lost.
  std::optional<peer_id> closed(channel_id channel);
  void gone(peer_id nanny);

private:
  struct way {
    channel_id channel = 0;
    bool open = false;
    std::vector<wire::invoke> held{}; ///< Calls that wait for the dial; callers bound them.
  };
  way* way_by(channel_id channel, peer_id* nanny = nullptr);
  void release(way& known);

  hub& hub_;
  channel_id scheduler_;
  std::string key_;
  std::map<peer_id, way> ways_;
};

} // namespace roost
