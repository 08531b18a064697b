#include "actors/os/network/interfaces.hpp"

#include "actors/os/system_call.hpp"

#include <array>
#include <memory>

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

namespace roost::os {

std::map<std::string, std::string> interface_addresses() {
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0)
    detail::fail(errno, "list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner{list, ::freeifaddrs};
  std::map<std::string, std::string> found;
  for (const int family : {AF_INET, AF_INET6})
    for (const auto* each = list; each != nullptr; each = each->ifa_next) {
      std::array<char, NI_MAXHOST> text{};
      if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != family ||
          (each->ifa_flags & IFF_UP) == 0 ||
          ::getnameinfo(each->ifa_addr, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0,
                        NI_NUMERICHOST) != 0)
        continue;
      // An address with a scope is link-local, and of no use to another host.
      if (const std::string host = text.data(); host.find('%') == std::string::npos)
        found.try_emplace(each->ifa_name, family == AF_INET ? host : '[' + host + ']');
    }
  return found;
}

} // namespace roost::os
