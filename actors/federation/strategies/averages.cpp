#include "actors/federation/strategies/averages.hpp"

#include "actors/federation/errors.hpp"
#include "actors/federation/numbers.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace roost::fl {

namespace {

/// To nearest, and ties to even.
wide_integer divide(wide_integer sum, wide_integer divisor) {
  const auto remainder = (sum % divisor + divisor) % divisor;
  const auto floor = (sum - remainder) / divisor;
  const bool up = 2 * remainder > divisor || (2 * remainder == divisor && floor % 2 != 0);
  return up ? floor + 1 : floor;
}

wide_integer total_weight(std::span<const update> updates) {
  wide_integer total = 0;
  for (const auto& each : updates)
    total += each.num_examples;
  if (total == 0)
    refuse("the total weight of the {} selected updates is zero, so the model stays as it is",
           updates.size());
  if (total > std::numeric_limits<std::int64_t>::max())
    refuse("the total weight of the updates is over 2^63; report smaller numbers of examples");
  return total;
}

void integer_mean(std::span<const update> updates, const std::string& name, array& to) {
  const auto total = total_weight(updates);
  for_each_block(to.size(), [&](std::size_t first, std::size_t count) {
    std::vector<wide_integer> sums(count);
    std::vector<wide_integer> values(count);
    for (const auto& each : updates) {
      read_block(each.model.at(name), first, values);
      for (std::size_t i = 0; i < count; ++i)
        sums[i] += values[i] * each.num_examples;
    }
    for (auto& sum : sums)
      sum = divide(sum, total);
    write_block(to, first, sums);
  });
}

/// One row for each update.
template <class Number>
void read_rows(std::span<const update> updates, const std::string& name, std::size_t first,
               std::size_t count, std::vector<Number>& rows) {
  rows.resize(updates.size() * count);
  for (std::size_t row = 0; row < updates.size(); ++row)
    read_block(updates[row].model.at(name), first, std::span{rows}.subspan(row * count, count));
}

double plain_mean(std::span<const double> values) {
  double mean = 0;
  for (const auto each : values)
    mean += each / static_cast<double>(values.size());
  return mean;
}

wide_integer plain_mean(std::span<const wide_integer> values) {
  return divide(std::accumulate(values.begin(), values.end(), wide_integer{0}), std::ssize(values));
}

template <class Number>
void trim(std::span<const update> updates, const std::string& name, std::size_t cut, array& to) {
  std::vector<Number> rows;
  std::vector<Number> column(updates.size());
  const auto kept = std::span<const Number>{column}.subspan(cut, column.size() - 2 * cut);
  for_each_block(to.size(), [&](std::size_t first, std::size_t count) {
    read_rows(updates, name, first, count, rows);
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t row = 0; row < column.size(); ++row)
        column[row] = rows[row * count + i];
      std::sort(column.begin(), column.end());
      rows[i] = plain_mean(kept);
    }
    write_block(to, first, std::span<const Number>{rows}.first(count));
  });
}

/// In lanes of a fixed number, so that it is vectorised and yet the same on every processor.
double squared_distance(const double* a, const double* b, std::size_t count) {
  std::array<double, 8> lanes{};
  std::size_t i = 0;
  for (; i + lanes.size() <= count; i += lanes.size())
    for (std::size_t lane = 0; lane < lanes.size(); ++lane)
      lanes[lane] += (a[i + lane] - b[i + lane]) * (a[i + lane] - b[i + lane]);
  for (; i < count; ++i)
    lanes[0] += (a[i] - b[i]) * (a[i] - b[i]);
  return std::accumulate(lanes.begin(), lanes.end(), 0.0);
}

} // namespace

std::vector<double> shares_of(std::span<const update> updates) {
  const auto total = static_cast<double>(total_weight(updates));
  std::vector<double> shares;
  for (const auto& each : updates)
    shares.push_back(static_cast<double>(each.num_examples) / total);
  return shares;
}

void mean_block(std::span<const update> updates, std::span<const double> shares,
                const std::string& name, std::size_t first, std::span<double> to) {
  thread_local std::vector<double> block(block_elements);
  const auto values = std::span{block}.first(to.size());
  std::ranges::fill(to, 0);
  for (std::size_t row = 0; row < updates.size(); ++row) {
    read_block(updates[row].model.at(name), first, values);
    const auto share = shares[row];
    for (std::size_t i = 0; i < to.size(); ++i)
      to[i] += share * values[i];
  }
}

array weighted_mean(std::span<const update> updates, const std::string& name, const array& like) {
  array made{like.type(), like.shape()};
  if (!is_real(like.type())) {
    integer_mean(updates, name, made);
    return made;
  }
  const auto shares = shares_of(updates);
  std::vector<double> mean;
  for_each_block(like.size(), [&](std::size_t first, std::size_t count) {
    mean.resize(count);
    mean_block(updates, shares, name, first, mean);
    write_block(made, first, mean);
  });
  return made;
}

array trimmed_mean(std::span<const update> updates, const std::string& name, const array& like,
                   std::size_t cut) {
  array made{like.type(), like.shape()};
  if (is_real(like.type()))
    trim<double>(updates, name, cut, made);
  else
    trim<wide_integer>(updates, name, cut, made);
  return made;
}

std::vector<double> squared_distances(std::span<const update> updates, const tensors& model) {
  const auto n = updates.size();
  std::vector<double> distances(n * n);
  std::vector<double> rows;
  for (const auto& entry : model)
    for_each_block(entry.second.size(), [&](std::size_t first, std::size_t count) {
      read_rows(updates, entry.first, first, count, rows);
      for (std::size_t a = 0; a < n; ++a)
        for (std::size_t b = 0; b < a; ++b) {
          distances[a * n + b] += squared_distance(&rows[a * count], &rows[b * count], count);
          distances[b * n + a] = distances[a * n + b];
        }
    });
  return distances;
}

} // namespace roost::fl
