#include "tests/unit/store/fake_network.hpp"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace roost::test {
namespace {

constexpr std::uint64_t objects = 24;
constexpr std::uint64_t limit = 6 * mib;

std::uint64_t size_of(std::uint64_t number) {
  if (number == 1)
    return limit + 1;
  return number % 6 == 0 ? 4 * mib + number : 65 * kib + number * 40'001;
}

/// Two nannies with a limit and two clients, of which one shares a nanny's site.
class walk {
public:
  explicit walk(unsigned seed) : random_{seed} {}

  void step() {
    node& at = *nodes_[random_() % nodes_.size()];
    const auto number = 1 + random_() % objects;
    const auto choice = random_() % 100;
    if (choice < 8)
      make(at, number);
    else if (choice < 20)
      pin(at, {number, 1 + random_() % objects});
    else if (choice < 32)
      unpin(at);
    else if (choice < 40)
      at.store.free(id_of(number));
    else if (choice < 42)
      at.store.spill(mib);
    else if (choice < 43)
      net_.cut_direct();
    else if (choice < 45)
      at.reachable = !at.reachable;
    else if (choice < 47)
      net_.clock += std::chrono::seconds{20};
    else if (choice < 65)
      at.offload_one();
    else
      for (auto n = random_() % 30; n > 0; --n)
        at.send_one();
    at.store.settle();
    ASSERT_LE(nodes_[0]->store.usage().resident_bytes, limit);
    ASSERT_LE(nodes_[1]->store.usage().resident_bytes, limit);
  }

  /// With the faults over, every pin is answered, and freeing everything leaves nothing.
  void finish() {
    net_.run();
    for (node* at : nodes_) {
      for (const auto& [request, numbers] : pins_[at])
        ASSERT_TRUE(at->places.contains(request) || at->failures.contains(request));
      while (!pins_[at].empty())
        unpin(*at);
      for (std::uint64_t number = 1; number <= objects; ++number)
        at->store.free(id_of(number));
    }
    net_.run();
    for (node* at : nodes_) {
      const auto usage = at->store.usage();
      EXPECT_EQ(usage.objects + usage.resident_bytes + usage.spilled_bytes, 0);
      EXPECT_FALSE(at->arrivals.empty());
    }
    EXPECT_EQ(open_descriptors(), descriptors_);
  }

private:
  void make(node& at, std::uint64_t number) {
    if (&at == nodes_[0] || &at == nodes_[1])
      EXPECT_FALSE(at.put(number, size_of(number)));
    else
      at.give(number, size_of(number));
  }

  void pin(node& at, std::vector<std::uint64_t> numbers) {
    std::vector<wire::source> sources;
    for (const auto number : numbers) {
      sources.push_back({id_of(number), size_of(number), {}});
      for (const node* holder : nodes_)
        if (holder->store.holds(id_of(number)) || random_() % 8 == 0)
          sources.back().holders.push_back(holder->holder());
    }
    pins_[&at][at.ask_pin(sources)] = std::move(numbers);
  }

  /// Contents are checked last, so that whatever happened during the pin shows.
  void unpin(node& at) {
    auto& open = pins_[&at];
    if (open.empty())
      return;
    const auto pinned = open.extract(open.begin());
    if (const auto places = at.places.extract(pinned.key())) {
      for (std::size_t n = 0; n < pinned.mapped().size(); ++n) {
        const auto number = pinned.mapped()[n];
        EXPECT_EQ(places.mapped().at(n).size, size_of(number));
        EXPECT_TRUE(has_contents(places.mapped().at(n), id_of(number))) << number;
      }
    } else if (const auto failure = at.failures.extract(pinned.key())) {
      EXPECT_TRUE(failure.mapped().cause.get_if<data_lost>());
    }
    at.store.unpin(pinned.key());
  }

  std::size_t descriptors_ = open_descriptors();
  std::mt19937 random_;
  network net_;
  std::array<node*, 4> nodes_{&net_.add({.site = 1, .memory_limit = limit, .key = "key"}),
                              &net_.add({.site = 2, .memory_limit = limit, .key = "key"}),
                              &net_.add({.site = 1}), &net_.add({.key = "key"})};
  std::map<node*, std::map<node::ticket, std::vector<std::uint64_t>>> pins_;
};

void take_walks(unsigned first_seed, unsigned last_seed) {
  for (unsigned seed = first_seed; seed <= last_seed && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    walk stores{seed};
    for (int n = 0; n < 2000 && !testing::Test::HasFailure(); ++n)
      stores.step();
    stores.finish();
  }
}

TEST(RandomWalk, KeepsContentsAndLimitsAndLeaksNothing) {
  take_walks(1, 3);
}

TEST(SlowRandomWalk, KeepsContentsAndLimitsAndLeaksNothing) {
  take_walks(4, 60);
}

} // namespace
} // namespace roost::test
