#pragma once

#include "actors/store/storage.hpp"

namespace roost::store {

/// Answers each pull with one chunk, on the channel that it came by.
class chunk_server {
public:
  chunk_server(hub& host, storage& files, peer_id self, std::uint64_t site)
      : host_{host}, files_{files}, self_{self}, site_{site} {}

  void serve(channel_id channel, const wire::pull& request);

private:
  /// The bytes of the chunks that are queued for one puller and not sent yet.
  using backlog = std::atomic<std::uint64_t>;
  class queued_chunk;

  std::shared_ptr<backlog> backlog_of(peer_id puller);

  hub& host_;
  storage& files_;
  peer_id self_;
  std::uint64_t site_;
  std::map<peer_id, std::weak_ptr<backlog>> backlogs_;
};

} // namespace roost::store
