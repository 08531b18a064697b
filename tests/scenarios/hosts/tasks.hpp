#pragma once

#include "tests/scenarios/hosts/cluster.hpp"

#include <numeric>
#include <span>

// Work that several scenarios use.

namespace roost::scenario {

using blob = std::vector<std::uint8_t>;
using blob_view = std::span<const std::uint8_t>;

/// Enough bytes to be kept by a nanny, and not by the scheduler.
inline constexpr std::uint64_t stored_size = 70'000;

/// At least 8 bytes, which depend on the seed and on their place.
blob make(std::uint64_t seed, std::uint64_t size);
/// Throws if the bytes are not as `make` made them.
std::uint64_t seed_of(blob_view bytes);
/// Adds the seeds.
blob join(blob_view left, blob_view right);

/// The slot that it runs on.
std::string where();
std::string where_with(blob_view input);
/// Notes its run, waits for the gate, and gives its slot.
std::string held(const std::string& run_file, const std::string& gate);
/// Appends the number to the file, and returns it.
long noted(long number, const std::string& file);

/// 0, 1, 2 and so on.
inline std::vector<long> numbers(std::size_t count) {
  std::vector<long> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

/// Combines neighbours, a level at a time, until one is left.
template <class Combine>
future<blob> reduce(std::vector<future<blob>> level, Combine combine) {
  while (level.size() > 1) {
    std::vector<future<blob>> next;
    for (std::size_t at = 0; at < level.size(); at += 2)
      next.push_back(at + 1 < level.size() ? combine(level[at], level[at + 1]) : level[at]);
    level = std::move(next);
  }
  return level.front();
}

} // namespace roost::scenario
