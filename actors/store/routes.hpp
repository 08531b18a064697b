#pragma once

#include "actors/channel/hub.hpp"

#include <map>

namespace roost::store {

/// Opens a channel to another store. Gives up soon, since the scheduler can relay instead.
channel_id dial_holder(hub& host, const wire::holder& holder, const std::string& key);

/// Knows the channel on which to ask each holder: one to the holder itself, or the scheduler's.
class routes {
public:
  /// Without a key it opens no direct channels.
  routes(hub& host, std::string key) : host_{host}, key_{std::move(key)} {}

  void relay_through(channel_id scheduler);
  /// The channel on which to ask this holder, dialled if that is worth trying. 0 if there is none.
  channel_id to(const wire::holder& holder);

  void opened(channel_id channel, const peer_info& peer);
  /// Forgets a closed channel. False if it was not one of the routes.
  bool closed(channel_id channel);
  void gone(peer_id peer);

private:
  struct link {
    peer_id peer = 0;
    bool dialled = false;
  };

  void avoid(peer_id peer);

  hub& host_;
  std::string key_;
  channel_id relay_ = 0;
  std::map<channel_id, link> links_;
  std::multimap<peer_id, channel_id> by_peer_; ///< Two, if both sides dialled at once.
  std::map<peer_id, time_point> unreachable_until_;
};

} // namespace roost::store
