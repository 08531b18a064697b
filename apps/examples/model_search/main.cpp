// A search for the best softmax regression on Fashion-MNIST. One candidate wants 74 GB of features.
// It runs once, is stopped at its worker's memory budget, and the others finish undisturbed.

#include "apps/examples/fashion_mnist/fashion_mnist.hpp"
#include "apps/examples/model_search/report.hpp"
#include "apps/examples/model_search/softmax.hpp"

#include <roost/roost.hpp>

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

using namespace roost::literals;

ROOST_FIELDS(candidate, rate, l2, degree);
ROOST_TASK(cross_validate);
ROOST_TASK(train_and_test);

namespace {

constexpr int folds = 3;

score score_of(const candidate& settings, const roost::future<double>& task) {
  const roost::result<double> result = task.result();
  if (const auto* error = result.error_if<roost::memory_budget_exceeded>())
    return {.settings = settings,
            .failure = "memory_budget_exceeded (reached " + roost::format_size(error->peak_bytes) +
                       ", budget " + roost::format_size(error->budget_bytes) + ", attempts " +
                       std::to_string(task.usage().attempts) + ")"};
  return {.settings = settings, .accuracy = result.value()}; // Any other error is thrown.
}

void search() {
  const std::vector<candidate> candidates{
      {.rate = 0.003},
      {.rate = 0.03},
      {.rate = 0.03, .degree = 2},
      {.rate = 0.1},
      {.rate = 0.3},
      {.rate = 0.03, .l2 = 1e-2},
      {.rate = 0.1, .l2 = 1e-3},
      {.rate = 0.3, .l2 = 1e-4},
      {.rate = 3},
  };
  const auto training = fashion_mnist::load_training_set();
  const auto test = fashion_mnist::load_test_set();
  std::cout << "Cross-validating " << candidates.size() << " candidates on "
            << training.labels.size() << " images, in " << folds << " folds\n"
            << std::flush;

  const auto client = roost::client::local({.workers = 2, .memory = 512_MiB});

  // The data is stored once. The tasks take it as spans, so the workers map it and copy nothing.
  const auto images = client.put(training.images);
  const auto labels = client.put(training.labels);
  const auto tasks = client.map(cross_validate, candidates, folds, images, labels);

  std::vector<score> scores;
  for (const auto& task : roost::as_completed(tasks)) {
    const auto index = std::ranges::find(tasks, task) - tasks.begin();
    scores.push_back(score_of(candidates[index], task));
    print_progress(scores.back(), scores.size(), candidates.size());
  }
  std::ranges::sort(scores, std::greater{}, &score::accuracy);
  print_ranking(scores);

  const candidate winner = scores.front().settings;
  const auto tested =
      client.submit(train_and_test, winner, images, labels, test.images, test.labels);
  print_winner(winner, tested.get());
}

} // namespace

int main(int argc, char** argv) {
  roost::init(argc, argv); // In a worker this serves tasks and does not return.
  try {
    search();
  } catch (const std::exception& error) {
    std::cerr << "model_search: " << error.what() << '\n';
    return 1;
  }
}
