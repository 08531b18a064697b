#pragma once

#include "actors/channel/hub.hpp"

// A local cluster's scheduler opens no port until its client asks for a cluster file.

namespace roost {

/// In the scheduler: answers the requests that come on this socket.
void listen_on_request(hub& host, int control);
/// In the client: asks for a cluster file, and returns once it has been written. Throws
/// roost::error.
void ask_to_listen(int control, const std::string& cluster_file);

} // namespace roost
