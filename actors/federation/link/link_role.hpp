#pragma once

#include "actors/federation/storage/transfer_limits.hpp"

#include <roost/fl/run.hpp>

namespace roost {
class role;
} // namespace roost

namespace roost::fl {

class round_protocol;

using listening_callback = std::function<void(const std::vector<std::string>&)>;

/// The role that `serve_link` runs, for any hub. It sets `failure` before it quits.
std::unique_ptr<role> make_link_role(round_protocol& protocol, int stop,
                                     listening_callback listening, const transfer_limits& limits,
                                     error& failure);

/// Runs a link on this thread until its run is complete. Throws roost::error: `cancelled` once the
/// descriptor `stop` is readable.
void serve_link(round_protocol& protocol, int stop, const listening_callback& listening);

/// Whether this is the thread of a link's callbacks, which cannot wait for the link to end.
bool in_link_callback();

} // namespace roost::fl
