#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace roost::fl {

/// Rounded up.
std::size_t share_of(std::size_t count, double fraction);

/// A share of the nodes, rounded up, and at least `fewest` if there are as many. Sorted.
std::vector<std::string> sample(std::vector<std::string> nodes, double fraction, std::size_t fewest,
                                std::uint64_t seed);

} // namespace roost::fl
