#include "actors/store/ledger.hpp"
#include "actors/store/transfer_planner.hpp"

#include <gtest/gtest.h>

#include <random>

namespace roost::store {
namespace {

constexpr std::uint64_t mib = 1 << 20;

/// Keeps the ledger's spills and wipes, in order, until the test finishes them.
struct driven_ledger {
  driven_ledger(std::uint64_t limit, space_limits limits) : books{limit, limits} {}

  void collect() {
    while (const auto effect = books.next_effect()) {
      if (const auto* grant = std::get_if<ledger::grant>(&*effect))
        granted.insert(grant->room);
      else
        pending.push_back(*effect);
    }
  }
  bool finish_one(bool disk_works = true) {
    collect();
    if (pending.empty())
      return false;
    const auto* copy = std::get_if<ledger::copy_out>(&pending.front());
    if (copy == nullptr)
      books.wiped(std::get<ledger::wipe>(pending.front()).place);
    else if (disk_works)
      books.spilled(copy->spill);
    else
      books.release(books.spill_failed(copy->spill));
    pending.pop_front();
    return true;
  }
  void finish() {
    while (finish_one()) {
    }
  }
  void put(std::uint64_t number, std::uint64_t size) {
    const room_id room = books.ask(size);
    finish();
    ASSERT_EQ(granted.erase(room), 1);
    books.commit(room, {1, number});
  }
  medium where(std::uint64_t number) const { return books.place_of(object_id{1, number})->where; }

  ledger books;
  std::set<room_id> granted;
  std::deque<ledger::effect> pending;
};

TEST(Ledger, SpillsTheLeastRecentlyUsedAndNoMore) {
  driven_ledger store{3 * mib, {}};
  for (std::uint64_t n = 1; n <= 3; ++n)
    store.put(n, mib);
  store.books.pin({1, 1});
  store.books.unpin({1, 1});
  store.put(4, mib);
  EXPECT_EQ(store.where(2), medium::disk);
  EXPECT_EQ(store.books.spilled_bytes(), mib);
  store.books.validate();
}

TEST(Ledger, KeepsFewFilesForAHundredThousandSpilledObjects) {
  driven_ledger store{1024 * mib, {.segments_max = 256}};
  for (std::uint64_t n = 1; n <= 100'000; ++n)
    store.put(n, n % 2 == 0 ? 65 << 10 : 8 * mib);
  EXPECT_LT(store.books.segments(), 300);
  store.books.validate();
}

TEST(Ledger, ARoomStopsWaitingForObjectsThatArePinnedAgainAndAgain) {
  driven_ledger store{2 * mib, {}};
  store.put(1, mib);
  store.put(2, mib);
  const room_id room = store.books.ask(mib);
  store.collect();
  for (std::uint64_t n = 0; n < 10 && store.granted.empty(); ++n) {
    store.books.pin({1, 1 + n % 2});
    while (!store.pending.empty() && store.pending.front().index() != 1)
      store.finish_one();
    store.finish_one();
    store.books.unpin({1, 1 + n % 2});
    store.collect();
  }
  EXPECT_TRUE(store.granted.contains(room));
}

TEST(Ledger, StaysConsistentAndWithinItsLimitOnARandomWalk) {
  for (unsigned seed = 1; seed <= 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random{seed};
    driven_ledger store{
        1000, {.page_bytes = 8, .whole_bytes_min = 100, .segments_max = 8, .arena_bytes = 3200}};
    std::vector<object_id> pins;
    for (int step = 0; step < 1000; ++step) {
      const object_id id{1, random() % 60};
      const auto choice = random() % 12;
      if (choice < 2) {
        store.books.ask(random() % (random() % 8 == 0 ? 1200 : 150));
      } else if (choice < 4 && !store.granted.empty()) {
        const room_id room = store.granted.extract(store.granted.begin()).value();
        random() % 5 == 0 ? store.books.release(room) : store.books.commit(room, id);
      } else if (choice == 4 && store.books.place_of(id) != nullptr) {
        store.books.pin(pins.emplace_back(id));
      } else if (choice == 5 && !pins.empty()) {
        store.books.unpin(pins.back());
        pins.pop_back();
      } else if (choice == 6) {
        store.books.free(id);
      } else {
        store.finish_one(random() % 10 != 0);
      }
      store.collect();
      store.books.validate();
      ASSERT_LE(store.books.resident_bytes(), 1000);
    }
    store.finish();
    for (const room_id room : store.granted)
      store.books.release(room);
    for (const object_id id : pins)
      store.books.unpin(id);
    for (std::uint64_t n = 0; n < 60; ++n)
      store.books.free({1, n});
    store.finish();
    EXPECT_EQ(store.books.segments() + store.books.resident_bytes(), 0);
  }
}

class Planner : public testing::Test {
protected:
  void fetch(peer_id holder, std::uint64_t size) {
    planner.want({{1, holder}, size, {{.peer = holder}}});
    planner.begin({1, holder});
    collect();
  }
  void collect() {
    while (const auto effect = planner.next_effect()) {
      const auto& pull = std::get<transfer_planner::send_pull>(*effect).message;
      asked[pull.to].push_back(pull);
    }
    planner.validate();
  }
  /// Answers all that the holder is asked, and returns how many bytes were taken.
  std::uint64_t deliver(peer_id holder) {
    std::uint64_t taken = 0;
    for (auto& pulls = asked[holder]; !pulls.empty(); pulls.pop_front()) {
      const wire::pull pull = pulls.front();
      const wire::chunk chunk{.from = holder, .transfer = pull.transfer, .offset = pull.offset};
      if (planner.chunk(holder, chunk, pull.size).what == action::write) {
        EXPECT_EQ(pull.offset, taken);
        planner.written(holder, pull.size);
        taken += pull.size;
      }
      collect();
    }
    return taken;
  }

  using action = transfer_planner::verdict::action;
  transfer_planner planner{1, 0, [](const wire::holder& holder) { return holder.peer; }};
  std::map<peer_id, std::deque<wire::pull>> asked;
};

TEST_F(Planner, OneHolderFillsALongFatLinkPastFourGibibytes) {
  constexpr std::uint64_t size = (std::uint64_t{1} << 32) + 1;
  fetch(2, size);
  EXPECT_GE(planner.owed_bytes(), 120e6 / 8 * 0.6);
  EXPECT_EQ(deliver(2), size);
  planner.end({1, 2});
  collect();
  EXPECT_TRUE(planner.idle());
}

TEST_F(Planner, StalledHoldersStarveNobody) {
  for (peer_id holder = 10; holder < 30; ++holder)
    fetch(holder, 1024 * mib);
  fetch(2, 64 * mib);
  EXPECT_LE(planner.owed_bytes(), 40 * mib);
  EXPECT_EQ(deliver(2), 64 * mib);
}

TEST_F(Planner, AnEndedFetchHoldsItsCreditUntilTheBytesHaveCome) {
  fetch(2, 64 * mib);
  const auto owed = planner.owed_bytes();
  planner.end({1, 2});
  EXPECT_EQ(planner.owed_bytes(), owed);
  EXPECT_EQ(deliver(2), 0);
  EXPECT_TRUE(planner.idle());
}

TEST_F(Planner, IgnoresChunksOfOtherTransfersChannelsAndPeers) {
  fetch(2, mib);
  const wire::pull pull = asked[2].front();
  EXPECT_EQ(planner.chunk(2, {.from = 2, .transfer = 99}, pull.size).what, action::ignore);
  EXPECT_EQ(planner.chunk(3, {.from = 2, .transfer = pull.transfer}, pull.size).what,
            action::ignore);
  EXPECT_EQ(planner.chunk(2, {.from = 3, .transfer = pull.transfer}, pull.size).what,
            action::ignore);
  EXPECT_EQ(deliver(2), mib);
}

} // namespace
} // namespace roost::store
