#pragma once

#include <map>
#include <string>

namespace roost::os {

/// The first IPv4 address of each network interface that is up, or else its first `[IPv6]` address.
std::map<std::string, std::string> interface_addresses();

} // namespace roost::os
