#pragma once

#include <chrono>

namespace roost {

/// A length of time. Every std::chrono duration converts to it.
using seconds = std::chrono::duration<double>;

} // namespace roost
