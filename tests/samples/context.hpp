#pragma once

// What the manual's fragments leave to their reader.

#include <roost/roost.hpp>

#include <filesystem>
#include <iostream>

using namespace roost::literals;

inline const std::vector<float> data{1, 2, 3};
inline const std::vector<float> images{4, 5, 6};

struct model {
  double rate;
  [[nodiscard]] double one_epoch(std::span<const float> /*examples*/) const { return rate; }
};

inline double fit(std::span<const float> examples) {
  return examples.front();
}
ROOST_TASK(fit);

inline void report(std::uint64_t budget_bytes, std::uint64_t peak_bytes) {
  std::cout << budget_bytes << ' ' << peak_bytes << '\n';
}

inline std::vector<float> gradient_on_shard(std::span<const float> weights, int rank) {
  return std::vector(weights.size(), static_cast<float>(rank));
}

inline void descend(std::span<float> weights, std::span<const float> gradient) {
  weights[0] -= gradient[0];
}

inline void descend(std::span<float> weights, std::span<const std::uint64_t> /*examples*/,
                    double rate) {
  weights[0] -= static_cast<float>(rate);
}

/// Throws unless a fragment has done what it should.
inline void check(bool holds) {
  if (!holds)
    throw std::runtime_error{"the sample gave a wrong result"};
}
