#pragma once

#include "actors/store/object_store.hpp"
#include "actors/store/routes.hpp"
#include "actors/store/storage.hpp"
#include "actors/store/transfer_planner.hpp"

namespace roost::store {

/// Brings objects from other stores into this one: reserves room for them, sends the planner's
/// pulls and writes the chunks that arrive.
class fetcher {
public:
  struct outcomes {
    std::function<void(object_id)> arrived;
    std::function<void(const pin_failure&)> failed;
  };

  fetcher(hub& host, storage& files, const store_options& options, outcomes report);

  /// Starts a fetch, or adds holders to the one under way.
  void want(wire::source source);
  /// Abandons a fetch. Neither `arrived` nor `failed` is called for it.
  void cancel(object_id id);

  void relay_through(channel_id scheduler) { routes_.relay_through(scheduler); }
  void opened(channel_id channel, const peer_info& peer) { routes_.opened(channel, peer); }
  void closed(channel_id channel);
  void gone(peer_id peer);
  void receive(channel_id channel, const wire::chunk& message, std::span<const std::byte> payload);

  /// Carries out one of the planner's effects. False if there is none.
  bool step();
  [[nodiscard]] std::uint64_t received_bytes() const { return received_bytes_; }

private:
  struct fetch {
    std::uint64_t serial = 0; ///< Tells it from an earlier fetch whose work is still offloaded.
    room_id room = 0;
    std::uint64_t size = 0;
    std::uint64_t written = 0;
  };

  /// The fetch that offloaded work was for, or null if it has ended since. A `failure` ends it now.
  fetch* survivor(object_id id, std::uint64_t serial, const error& failure);
  void complete(object_id id);
  void fail(const pin_failure& why);

  hub& host_;
  storage& files_;
  outcomes report_;
  routes routes_;
  transfer_planner planner_;
  std::unordered_map<object_id, fetch> fetches_;
  std::uint64_t last_serial_ = 0;
  std::uint64_t received_bytes_ = 0;
};

} // namespace roost::store
