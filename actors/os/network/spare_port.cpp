#include "actors/os/network/spare_port.hpp"

#include "actors/os/files.hpp"
#include "actors/os/process.hpp"

#include <algorithm>
#include <netinet/in.h>
#include <sstream>
#include <sys/socket.h>
#include <sys/un.h>

namespace roost::os {

namespace {

struct port_range {
  unsigned first = 0;
  unsigned count = 0;
};

port_range outside_the_ephemeral_range() {
  unsigned low = 32768;
  unsigned high = 60999;
  std::istringstream{read_file("/proc/sys/net/ipv4/ip_local_port_range").value_or("")} >> low >>
      high;
  // Few services have their usual port above 12000.
  const unsigned first = low > 16000 ? 12000 : 1024;
  const port_range below{first, low - std::min(low, first)};
  const port_range above{high + 1, 65535 - std::min(high, 65535U)};
  return below.count >= above.count ? below : above;
}

/// Locks a port by binding an abstract socket. Its name has the same scope as a port, the network
/// namespace, and ends with its owner.
descriptor lock(unsigned port) {
  descriptor socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
  ("roost-port-" + std::to_string(port)).copy(&name.sun_path[1], sizeof name.sun_path - 1);
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0)
    return {};
  return socket;
}

bool can_be_bound(unsigned port) {
  const descriptor socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  sockaddr_in any{};
  any.sin_family = AF_INET;
  any.sin_port = htons(static_cast<std::uint16_t>(port));
  return ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&any), sizeof any) == 0;
}

} // namespace

spare_port lock_spare_port() {
  static const auto range = outside_the_ephemeral_range();
  const auto start = random_number() >> 1;
  for (unsigned tried = 0; tried < range.count; ++tried) {
    const auto port = static_cast<unsigned>(range.first + (start + tried) % range.count);
    if (auto held = lock(port); held && can_be_bound(port))
      return {static_cast<std::uint16_t>(port), std::move(held)};
  }
  return {};
}

} // namespace roost::os
