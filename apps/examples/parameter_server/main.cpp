// A linear model whose weights live in four supervised actors, trained by tasks that hold their
// handles. One shard leaks. It is killed at its budget and restarted from its checkpoint, and the
// training goes on to the right answer.

#include <roost/roost.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <vector>

using namespace roost::literals;

namespace {

constexpr std::size_t shard_count = 4;
constexpr std::size_t shard_size = 8;
constexpr std::size_t leaky_shard = 2;
constexpr int steps = 200;
constexpr int batch_size = 32;
constexpr double rate = 0.1;

using vector = std::vector<double>;

struct shard_state {
  vector weights = vector(shard_size);
  int updates = 0;
  std::map<unsigned, int> next_step; ///< By trainer.
};
ROOST_FIELDS(shard_state, weights, updates, next_step);

class shard {
public:
  explicit shard(bool leaks) : leaks_{leaks} {}

  [[nodiscard]] vector pull() const { return state_.weights; }
  [[nodiscard]] int updates() const { return state_.updates; }

  void push(unsigned trainer, int step, std::span<const double> gradient) {
    if (step < state_.next_step[trainer])
      return; // A repeat of a call that died between its checkpoint and its answer.
    state_.next_step[trainer] = step + 1;
    if (leaks_)
      scratch_.emplace_back(256_KiB, 'x'); // The bug: nothing ever frees these.
    for (std::size_t i = 0; i < shard_size; ++i)
      state_.weights[i] -= rate * gradient[i];
    ++state_.updates;
  }

  // With these two, a restarted shard gets its state back, and leaves the leak behind.
  [[nodiscard]] shard_state save() const { return state_; }
  void restore(shard_state saved) { state_ = std::move(saved); }

private:
  bool leaks_;
  shard_state state_;
  std::vector<std::string> scratch_;
};
ROOST_ACTOR(shard, pull, updates, push);

using shard_list = std::vector<roost::actor<shard>>;

vector pull_all(const shard_list& shards) {
  vector weights;
  for (const auto& each : shards)
    std::ranges::copy(each.call(&shard::pull).get(), std::back_inserter(weights));
  return weights;
}

/// Of the squared error, on a fresh batch of examples that `truth` labels.
vector gradient_at(const vector& weights, const vector& truth, std::mt19937& random) {
  std::normal_distribution<double> normal;
  vector gradient(weights.size());
  vector x(weights.size());
  for (int example = 0; example < batch_size; ++example) {
    std::ranges::generate(x, [&] { return normal(random); });
    const double label = std::inner_product(x.begin(), x.end(), truth.begin(), 0.0);
    const double guess = std::inner_product(x.begin(), x.end(), weights.begin(), 0.0);
    for (std::size_t i = 0; i < x.size(); ++i)
      gradient[i] += (guess - label) * x[i] / batch_size;
  }
  return gradient;
}

void train(unsigned trainer, shard_list shards, const vector& truth) {
  for (auto& each : shards)
    each = each.retrying(1); // Otherwise the call that a death interrupts fails with its cause.
  std::mt19937 random{trainer};
  for (int step = 0; step < steps; ++step) {
    const vector gradient = gradient_at(pull_all(shards), truth, random);
    const std::span all{gradient};
    std::vector<roost::future<void>> pushes;
    pushes.reserve(shards.size());
    for (std::size_t i = 0; i < shards.size(); ++i)
      pushes.push_back(
          shards[i].call(&shard::push, trainer, step, all.subspan(i * shard_size, shard_size)));
    for (const auto& each : pushes)
      each.get();
  }
}
ROOST_TASK(train);

void run() {
  const auto client = roost::client::local({.workers = 2});

  std::vector<roost::child_spec> children;
  children.reserve(shard_count);
  for (std::size_t i = 0; i < shard_count; ++i)
    children.push_back(
        roost::child<shard>(std::to_string(i), {.memory = 64_MiB}, i == leaky_shard));
  const auto tree = client.supervise({.strategy = roost::restart_strategy::one_for_one}, children);

  shard_list shards;
  for (const auto& each : children)
    shards.push_back(tree.child<shard>(each.name));
  auto monitor = shards[leaky_shard].monitor();

  vector truth(shard_count * shard_size);
  std::iota(truth.begin(), truth.end(), 1.0);
  std::cout << "Training " << truth.size() << " weights in " << shard_count << " shards\n";
  client.gather(client.map(train, std::vector{1U, 2U}, shards, truth));

  std::cout << "Shard " << leaky_shard << " died of " << monitor.next(10s).value().cause << '\n';
  std::cout << "Updates in each shard:";
  for (const auto& each : shards)
    std::cout << ' ' << each.call(&shard::updates).get();

  const vector weights = pull_all(shards);
  double worst = 0;
  for (std::size_t i = 0; i < truth.size(); ++i)
    worst = std::max(worst, std::abs(weights[i] - truth[i]));
  std::cout << "\nLargest error in a weight: " << std::fixed << worst << '\n';
}

} // namespace

int main(int argc, char** argv) {
  roost::init(argc, argv); // In a worker this serves tasks and actors, and does not return.
  try {
    run();
  } catch (const std::exception& error) {
    std::cerr << "parameter_server: " << error.what() << '\n';
    return 1;
  }
}
