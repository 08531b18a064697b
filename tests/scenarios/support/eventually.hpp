#pragma once

#include <chrono>
#include <thread>

/// Aids for tests on real processes.
namespace roost::scenario {

/// Only a failing test waits this long.
inline constexpr std::chrono::seconds patience{60};

/// Whether the condition came to hold in time.
template <class Condition>
[[nodiscard]] bool eventually(Condition holds, std::chrono::seconds limit = patience) {
  const auto end = std::chrono::steady_clock::now() + limit;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > end)
      return false;
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
  }
  return true;
}

} // namespace roost::scenario
