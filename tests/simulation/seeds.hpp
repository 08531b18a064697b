#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>
#include <optional>

namespace roost::simulation {

inline std::optional<std::uint64_t> number_in(const char* variable) {
  const char* text = std::getenv(variable); // NOLINT(concurrency-mt-unsafe)
  return text != nullptr ? std::optional{std::stoull(text)} : std::nullopt;
}

/// Runs seeds 1 to `count`, and checks that the first replays exactly. A world throws at a broken
/// promise, and returns a fingerprint of its run.
///
/// ROOST_SEED=N runs one seed again, and ROOST_SEED=N ROOST_SEEDS=COUNT that many from there.
inline void simulate(std::uint64_t count,
                     const std::function<std::uint64_t(std::uint64_t seed)>& world) {
  const auto chosen = number_in("ROOST_SEED");
  const auto first = chosen.value_or(1);
  const auto end = first + number_in("ROOST_SEEDS").value_or(chosen ? 1 : count);
  for (auto seed = first; seed < end; ++seed)
    EXPECT_NO_THROW(world(seed)) << "ROOST_SEED=" << seed;
  EXPECT_EQ(world(first), world(first)) << "ROOST_SEED=" << first << " does not replay";
  EXPECT_NE(world(first), world(first + 1));
}

} // namespace roost::simulation
