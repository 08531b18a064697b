// The standard fixes its engines but not its distributions, so those are made here: every host of
// a federation has to draw the same partition from a seed.

#include "actors/federation/strategies/sampling.hpp"

#include "actors/federation/errors.hpp"

#include <roost/fl/app.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

namespace roost::fl {

namespace {

using engine = std::mt19937_64;

template <class T>
void shuffle(std::vector<T>& items, engine& random) {
  for (auto remaining = items.size(); remaining > 1; --remaining)
    std::swap(items[remaining - 1], items[random() % remaining]);
}

/// Between 0 and 1, and neither.
double uniform(engine& random) {
  return (static_cast<double>(random() >> 12) + 0.5) * 0x1p-52;
}

/// The logarithm of a draw from Gamma(alpha), by Marsaglia and Tsang's method. The draw itself
/// would underflow for a small alpha.
double log_gamma_draw(double alpha, engine& random) {
  const auto boost = std::log(uniform(random)) / alpha;
  const auto d = alpha + 1 - 1.0 / 3;
  for (;;) {
    const auto radius = std::sqrt(-2 * std::log(uniform(random)));
    const auto x = radius * std::cos(2 * std::numbers::pi * uniform(random));
    const auto v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(uniform(random)) < x * x / 2 + d - d * v + d * std::log(v))
      return std::log(d * v) + boost;
  }
}

void require_enough(std::size_t examples, std::size_t nodes) {
  if (nodes == 0 || examples < nodes)
    refuse("{} examples cannot be shared among {} nodes", examples, nodes);
}

} // namespace

std::size_t share_of(std::size_t count, double fraction) {
  // 0.07 * 100 is a little over 7.
  return static_cast<std::size_t>(std::ceil(fraction * static_cast<double>(count) * (1 - 1e-12)));
}

std::vector<std::string> sample(std::vector<std::string> nodes, double fraction, std::size_t fewest,
                                std::uint64_t seed) {
  engine random{seed};
  std::ranges::sort(nodes);
  shuffle(nodes, random);
  nodes.resize(std::min(nodes.size(), std::max(fewest, share_of(nodes.size(), fraction))));
  std::ranges::sort(nodes);
  return nodes;
}

partition iid_partition(std::size_t examples, std::size_t nodes, std::uint64_t seed) {
  require_enough(examples, nodes);
  engine random{seed};
  std::vector<std::uint64_t> order(examples);
  std::iota(order.begin(), order.end(), 0);
  shuffle(order, random);
  partition parts(nodes);
  for (std::size_t i = 0; i < examples; ++i)
    parts[i % nodes].push_back(order[i]);
  return parts;
}

partition dirichlet_partition(std::span<const std::int64_t> labels, std::size_t nodes, double alpha,
                              std::uint64_t seed) {
  require_enough(labels.size(), nodes);
  if (!(alpha >= 1e-9 && alpha <= 1e9))
    refuse("alpha is {}, and must be between 1e-9 and 1e9", alpha);
  engine random{seed};
  std::map<std::int64_t, std::vector<std::uint64_t>> classes;
  for (std::size_t i = 0; i < labels.size(); ++i)
    classes[labels[i]].push_back(i);
  partition parts(nodes);
  for (auto& [label, members] : classes) {
    shuffle(members, random);
    std::vector<double> ends(nodes);
    std::ranges::generate(ends, [&] { return log_gamma_draw(alpha, random); });
    const auto largest = std::ranges::max(ends);
    double total = 0;
    for (auto& each : ends)
      each = total += std::exp(each - largest);
    auto from = members.begin();
    for (std::size_t node = 0; node < nodes; ++node) {
      const auto to =
          members.begin() + std::lround(ends[node] / total * static_cast<double>(members.size()));
      parts[node].insert(parts[node].end(), std::exchange(from, to), to);
    }
  }
  for (auto& part : parts) {
    if (part.empty()) {
      auto& richest = *std::ranges::max_element(parts, {}, &std::vector<std::uint64_t>::size);
      part.push_back(richest.back());
      richest.pop_back();
    }
    shuffle(part, random);
  }
  return parts;
}

} // namespace roost::fl
