#pragma once

#include "actors/federation/numbers.hpp"

#include <functional>

// How far, and which way, an update lies from a model. All of it works a block at a time.

namespace roost::fl {

/// A block of one of the model's tensors.
struct block_place {
  const std::string& name;
  const array& values;
  std::size_t first;  ///< Its first element within the tensor,
  std::size_t offset; ///< and within all the model's elements.
};

using block_visitor = std::function<void(const block_place&, std::span<double>)>;

std::size_t count_elements(const tensors& model);
/// Visits each block with zeros.
void for_each_block(const tensors& model, const block_visitor& visit);
/// Adds `factor` times `to - from` to the block. Integers are subtracted exactly.
void add_difference(const tensors& from, const tensors& to, double factor, const block_place& at,
                    std::span<double> block);

/// Euclidean, over the model's floating-point tensors.
double distance(const tensors& model, const tensors& other);
double norm(const tensors& model);

/// The model plus a step, which `fill` adds to each block.
tensors moved(const tensors& model, const block_visitor& fill);

} // namespace roost::fl
