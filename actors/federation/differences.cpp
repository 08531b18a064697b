#include "actors/federation/differences.hpp"

#include <array>
#include <cmath>
#include <numeric>

namespace roost::fl {

namespace {

template <class Number>
std::span<Number> read(const array& from, std::size_t first, std::size_t count,
                       std::size_t buffer) {
  thread_local std::vector<Number> buffers(2 * block_elements);
  const auto block = std::span{buffers}.subspan(buffer * block_elements, count);
  read_block(from, first, block);
  return block;
}

template <class Number>
void add_difference_as(const array& from, const array& to, double factor, std::size_t first,
                       std::span<double> block) {
  const auto before = read<Number>(from, first, block.size(), 0);
  const auto after = read<Number>(to, first, block.size(), 1);
  for (std::size_t i = 0; i < block.size(); ++i)
    block[i] += factor * static_cast<double>(after[i] - before[i]);
}

double length(const tensors& model, const block_visitor& fill) {
  // Sums in lanes are vectorised, and yet the same on every processor.
  std::array<double, 8> lanes{};
  for_each_block(model, [&](const block_place& at, std::span<double> block) {
    if (!is_real(at.values.type()))
      return;
    fill(at, block);
    std::size_t i = 0;
    for (; i + lanes.size() <= block.size(); i += lanes.size())
      for (std::size_t lane = 0; lane < lanes.size(); ++lane)
        lanes[lane] += block[i + lane] * block[i + lane];
    for (; i < block.size(); ++i)
      lanes[0] += block[i] * block[i];
  });
  return std::sqrt(std::accumulate(lanes.begin(), lanes.end(), 0.0));
}

} // namespace

std::size_t count_elements(const tensors& model) {
  std::size_t count = 0;
  for (const auto& [name, values] : model)
    count += values.size();
  return count;
}

void for_each_block(const tensors& model, const block_visitor& visit) {
  std::vector<double> block;
  std::size_t offset = 0;
  for (const auto& entry : model)
    for_each_block(entry.second.size(), [&](std::size_t first, std::size_t count) {
      block.assign(count, 0);
      visit({entry.first, entry.second, first, offset}, block);
      offset += count;
    });
}

void add_difference(const tensors& from, const tensors& to, double factor, const block_place& at,
                    std::span<double> block) {
  (is_real(at.values.type()) ? add_difference_as<double>
                             : add_difference_as<wide_integer>)(from.at(at.name), to.at(at.name),
                                                                factor, at.first, block);
}

double distance(const tensors& model, const tensors& other) {
  return length(model, [&](const block_place& at, std::span<double> block) {
    add_difference(model, other, 1, at, block);
  });
}

double norm(const tensors& model) {
  return length(model, [](const block_place& at, std::span<double> block) {
    read_block(at.values, at.first, block);
  });
}

tensors moved(const tensors& model, const block_visitor& fill) {
  tensors next;
  for (const auto& [name, values] : model)
    next[name] = array{values.type(), values.shape()};
  for_each_block(model, [&](const block_place& at, std::span<double> step) {
    fill(at, step);
    if (is_real(at.values.type())) {
      const auto values = read<double>(at.values, at.first, step.size(), 0);
      for (std::size_t i = 0; i < step.size(); ++i)
        values[i] += step[i];
      write_block(next[at.name], at.first, values);
    } else {
      const auto values = read<wide_integer>(at.values, at.first, step.size(), 0);
      for (std::size_t i = 0; i < step.size(); ++i)
        values[i] += static_cast<wide_integer>(std::nearbyint(step[i]));
      write_block(next[at.name], at.first, values);
    }
  });
  return next;
}

} // namespace roost::fl
