#pragma once

#include <roost/fl/app.hpp>

// Statistics of one tensor over valid updates. Each reads a block of one update at a time, so the
// memory that it takes does not grow with the updates' size. Integers are exact.

namespace roost::fl {

/// The updates' shares of the total weight. Throws `invalid_request` if that is zero.
std::vector<double> shares_of(std::span<const update> updates);

/// The weighted mean of a block of elements.
void mean_block(std::span<const update> updates, std::span<const double> shares,
                const std::string& name, std::size_t first, std::span<double> to);
/// The weighted mean, with the type of `like`.
array weighted_mean(std::span<const update> updates, const std::string& name, const array& like);
/// The plain mean of each element's values, without the `cut` lowest and the `cut` highest.
array trimmed_mean(std::span<const update> updates, const std::string& name, const array& like,
                   std::size_t cut);
/// The squared distance between each two updates, as a matrix in row-major order.
std::vector<double> squared_distances(std::span<const update> updates, const tensors& model);

} // namespace roost::fl
