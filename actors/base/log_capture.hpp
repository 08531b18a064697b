#pragma once

#include "messages/wire/observation.hpp"

/// Keeps this process's log lines for `roost logs`, besides writing them.
namespace roost::log {

void start_capture();
/// The lines since the last call, each with its age as its time. Of very many, the latest.
std::vector<wire::log_piece> take_captured();
[[nodiscard]] bool has_captured();

} // namespace roost::log
