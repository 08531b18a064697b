#pragma once

#include <nlohmann/json_fwd.hpp>

namespace roost::bench {

/// Moves an object of `mib` between two nannies over loopback. Returns GB/s, and adds to `detail`
/// the rates of plain TLS streams and the memory that the transfer took beside the object.
double move_between_hosts(long mib, nlohmann::ordered_json& detail);

} // namespace roost::bench
