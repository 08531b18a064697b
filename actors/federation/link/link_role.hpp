#pragma once

#include <roost/fl/run.hpp>

namespace roost::fl {

/// Runs a link on this thread until its run is complete. Throws roost::error: `cancelled` once the
/// descriptor `stop` is readable.
run_result serve_link(link_options options, int stop,
                      const std::function<void(const std::vector<std::string>&)>& listening);

/// Whether this is the thread of a link's callbacks, which cannot wait for the link to end.
bool in_link_callback();

} // namespace roost::fl
