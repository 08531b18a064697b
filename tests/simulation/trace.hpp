#pragma once

#include "actors/channel/hub.hpp"
#include "tests/simulation/timeline.hpp"

namespace roost::simulation {

/// With ROOST_TRACE=1 these print a line each. The scheduler is 0.
void trace(const timeline& time, peer_id who, std::string_view event);
void trace(const timeline& time, peer_id from, peer_id to, const wire::message& message);

} // namespace roost::simulation
