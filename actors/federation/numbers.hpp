#pragma once

#include <roost/fl/tensors.hpp>

#include <algorithm>

// The elements of arrays of any type, a block at a time.

namespace roost::fl {

__extension__ using wide_integer = __int128;

/// A few blocks of doubles fit the cache.
inline constexpr std::size_t block_elements = 16384;

/// Calls `visit(first, count)` for each block of `size` elements.
template <class Visitor>
void for_each_block(std::size_t size, const Visitor& visit) {
  for (std::size_t first = 0; first < size; first += block_elements)
    visit(first, std::min(block_elements, size - first));
}

bool is_real(dtype type);

/// Each moves at most a block, from element `first` on. Wide integers are for integer arrays.
void read_block(const array& from, std::size_t first, std::span<double> to);
void read_block(const array& from, std::size_t first, std::span<wide_integer> to);
/// Rounds to nearest, and ties to even. An integer saturates, and refuses NaN.
void write_block(array& to, std::size_t first, std::span<const double> from);
void write_block(array& to, std::size_t first, std::span<const wide_integer> from);

/// The nearest value that the type holds.
void round_to(dtype type, std::span<double> values);
array converted(const array& from, dtype to);
bool all_finite(const array& values);

} // namespace roost::fl
