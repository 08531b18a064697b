#include "actors/base/compact_queue.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <random>

namespace roost {
namespace {

TEST(Line, BehavesAsADequeAndKeepsNoMoreThanItHasHeld) {
  std::mt19937 random{1}; // NOLINT(cert-msc*)
  const auto token = std::make_shared<int>();
  compact_queue<std::pair<int, std::shared_ptr<int>>> ours;
  std::deque<int> model;
  std::size_t most = 0;
  for (int step = 0; step < 20'000; ++step) {
    if (model.empty() || random() % 10 < (step / 500 % 2 == 0 ? 7U : 2U)) {
      ours.push_back({step, token});
      model.push_back(step);
    } else {
      const auto place = step % 7 == 0 ? static_cast<std::ptrdiff_t>(random() % model.size()) : 0;
      ours.erase(ours.begin() + place);
      model.erase(model.begin() + place);
    }
    ours.trim();
    most = std::max(most, model.size());
    ASSERT_TRUE(std::ranges::equal(ours, model, {}, [](const auto& x) { return x.first; }));
    ASSERT_LE(token.use_count() - 1, model.empty() ? 0 : 2 * most + 1);
  }
}

} // namespace
} // namespace roost
