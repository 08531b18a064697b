#pragma once

#include "actors/channel/session/greeting.hpp"

#include <deque>
#include <map>
#include <tuple>

namespace roost::channel {

/// What a listener makes of a dialler's hello: a new channel, one that it has, or a refusal.
class admission {
public:
  static constexpr std::chrono::minutes memory_span{30};
  static constexpr std::size_t remembered_max = 4096;

  /// With neither set, the channel is new.
  struct verdict {
    error refusal{};
    channel_id known = 0;
  };

  explicit admission(const broker_options& options) : options_{options} {}

  [[nodiscard]] verdict judge(const wire::hello& theirs, time_point now,
                              const std::string& key_name = {});
  void add(const wire::hello& theirs, channel_id id, const std::string& key_name = {});
  /// Keeps the reason for a while, for a dialler that comes back. Ignores a channel not added.
  void remove(channel_id id, const error& reason, time_point now);

private:
  /// With the name of the key, so that the holder of one cannot resume the channel of another.
  using key = std::tuple<peer_id, std::uint64_t, std::string>;

  struct closed_channel {
    key name;
    error reason;
    time_point when;
  };

  const broker_options& options_;
  std::map<key, channel_id> open_;
  std::map<channel_id, key> names_;
  std::deque<closed_channel> closed_; ///< Oldest first.
};

} // namespace roost::channel
