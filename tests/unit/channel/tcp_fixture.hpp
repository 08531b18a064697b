#pragma once

#include "actors/os/network/sockets.hpp"
#include "tests/unit/channel/peer.hpp"

namespace roost::testing {

inline const std::string right_key(32, 'k');
inline const std::string wrong_key(32, 'w');
inline const broker_options as_scheduler{.self = {.kind = peer_kind::scheduler, .id = 10}};
inline const broker_options as_client{.self = {.kind = peer_kind::client, .id = 20, .name = "c"}};

std::string listen(peer& server, const std::string& address = "127.0.0.1:0",
                   const std::string& key = right_key);
channel_id dial(peer& client, route way, std::optional<std::chrono::nanoseconds> patience = {});
inline channel_id dial(peer& client, const std::string& address) {
  return dial(client, route{.addresses = {address}, .key = right_key});
}

/// A loopback port that the test holds, so that nothing else can be there.
struct held_port {
  enum class manner : std::uint8_t { refuses, stays_silent };
  explicit held_port(manner how);

  os::descriptor socket;
  std::string address;
};

os::descriptor connect_plainly(const std::string& address);
void await_readable(int socket);
/// Reads until the other side has closed.
std::string read_to_end(int socket);

} // namespace roost::testing
