#pragma once

#include <chrono>

namespace roost {

/// Every deadline is on this clock, which a change of the system's time does not move.
using time_point = std::chrono::steady_clock::time_point;

} // namespace roost
