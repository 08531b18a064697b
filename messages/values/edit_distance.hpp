#pragma once

#include <algorithm>
#include <numeric>
#include <string_view>
#include <utility>
#include <vector>

namespace roost {

/// Levenshtein's.
inline std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : from) {
    auto diagonal = costs[0]++;
    for (std::size_t at = 1; at < costs.size(); ++at) {
      const auto replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = std::exchange(costs[at], std::min({costs[at] + 1, costs[at - 1] + 1, replaced}));
    }
  }
  return costs.back();
}

} // namespace roost
