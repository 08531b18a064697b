#pragma once

#include "messages/wire/observation.hpp"

/// Keeps this process's log lines for `roost logs`, besides writing them.
namespace roost::log {

void start_capture();
/// The lines since the last call, or the latest of them if there were very many. Each `time_ns`
/// holds the line's age.
std::vector<wire::log_piece> take_captured();
[[nodiscard]] bool has_captured();

} // namespace roost::log
