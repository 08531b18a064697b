#pragma once

#include "apps/examples/model_search/softmax.hpp"

#include <cstddef>
#include <optional>
#include <span>
#include <string>

/// How a candidate did: its cross-validated accuracy, or why it has none.
struct score {
  candidate settings{};
  std::optional<double> accuracy{};
  std::string failure{};
};

void print_progress(const score& latest, std::size_t done, std::size_t total);
void print_ranking(std::span<const score> best_first);
void print_winner(const candidate& winner, double test_accuracy);
