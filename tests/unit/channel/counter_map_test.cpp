#include "actors/base/counter_map.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace roost {
namespace {

template <class Value>
void compare_with_std_map(Value (*value_of)(std::uint64_t)) {
  std::mt19937_64 random{1}; // NOLINT(cert-msc*)
  counter_map<object_id, Value> ours;
  std::map<object_id, Value> model;
  for (std::uint64_t step = 0; step < 30'000; ++step) {
    // These origins' pages take each other's places among the recent ones.
    const object_id key{256 * (random() % 3), random() % 100};
    const bool is_filling = step / 3000 % 2 == 0;
    if (random() % 40 < (is_filling ? 30U : 1U)) {
      ours[key] = model[key] = value_of(step);
    } else {
      ours.erase(key);
      model.erase(key);
    }
    ASSERT_EQ(ours.size(), model.size());
    ASSERT_EQ(ours.find(key) != nullptr, model.contains(key));
    if (step % 100 == 0) {
      ASSERT_TRUE(std::ranges::equal(ours, model));
    }
  }
}

TEST(CounterMap, BehavesLikeAnOrderedMap) {
  compare_with_std_map<std::uint64_t>([](std::uint64_t x) { return x; });
  compare_with_std_map<std::string>([](std::uint64_t x) { return std::to_string(x); });
}

TEST(CounterMap, KeepsAnEntryInItsPlace) {
  counter_map<std::uint64_t, int> numbers;
  const int* kept = &numbers[40];
  for (std::uint64_t key = 41; key < 20'000; ++key) {
    numbers[key] = 1;
    numbers.erase(key - 2 == 40 ? 0 : key - 2);
  }
  EXPECT_EQ(numbers.find(40), kept);
  EXPECT_EQ(numbers.size(), 3U);
  EXPECT_THROW(static_cast<void>(numbers.at(41)), std::out_of_range);
}

} // namespace
} // namespace roost
