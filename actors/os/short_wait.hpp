#pragma once

#include <chrono>
#include <thread>

namespace roost::os {

/// Yields to other threads for a moment, or until the condition holds. Call it before going to
/// sleep: waking a thread on an idle core takes longer than a short task's whole way through Roost.
template <class Condition>
void yield_briefly(Condition holds) {
  constexpr std::chrono::microseconds moment{100};
  for (const auto end = std::chrono::steady_clock::now() + moment;
       !holds() && std::chrono::steady_clock::now() < end;)
    std::this_thread::yield();
}

} // namespace roost::os
