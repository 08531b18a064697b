#include "apps/roost/output/backlog.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <malloc.h>
#include <numeric>
#include <random>
#include <sys/stat.h>

namespace roost::cli {
namespace {

using namespace testing;
namespace fs = std::filesystem;

class Spool : public Test {
protected:
  Spool() { EXPECT_NE(::mkdtemp(directory.data()), nullptr); }
  ~Spool() override { EXPECT_TRUE(fs::remove(directory)); } // It fails unless the folder is empty.

  /// Of the nameless files that this process has open in the directory.
  [[nodiscard]] std::uint64_t disk_bytes() const {
    std::uint64_t bytes = 0;
    for (const auto& entry : fs::directory_iterator{"/proc/self/fd"}) {
      struct stat status{};
      if (fs::read_symlink(entry).string().starts_with(fs::canonical(directory).string()) &&
          ::stat(entry.path().c_str(), &status) == 0)
        bytes += static_cast<std::uint64_t>(status.st_blocks) * 512;
    }
    return bytes;
  }

  void expect_level_memory_behind_a_slow_task(std::uint64_t count) const;

  std::string directory = TempDir() + "roost-spool-XXXXXX";
};

std::string contents(const output_store& store, const stored_output& output) {
  std::string bytes;
  store.read(output, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

task_result numbered(std::uint64_t index, std::size_t output_bytes = 10) {
  return {.index = index,
          .input = std::to_string(index),
          .out = {.head = std::string(output_bytes, 'x')}};
}

TEST_F(Spool, KeepsInterleavedOutputsApartAndGivesTheirSpaceBack) {
  output_store store{directory};
  std::array<stored_output, 2> outputs;
  std::array<std::string, 2> expected;
  std::mt19937 random{1};
  for (int piece = 0; piece < 400; ++piece) {
    const std::string bytes(random() % 100'000, static_cast<char>(piece));
    store.append(outputs[piece % 2], bytes);
    expected[piece % 2] += bytes;
  }
  EXPECT_TRUE(contents(store, outputs[0]) == expected[0]);
  EXPECT_GT(disk_bytes(), expected[0].size() + expected[1].size() - (1 << 20));
  store.release(outputs[0]);
  EXPECT_LT(disk_bytes(), expected[1].size() + (1 << 20));

  store.append(outputs[0], expected[0]);
  EXPECT_TRUE(contents(store, outputs[0]) == expected[0]);
  EXPECT_TRUE(contents(store, outputs[1]) == expected[1]);
  store.release(outputs[0]);
  store.release(outputs[1]);
  EXPECT_EQ(disk_bytes(), 0U);
}

TEST_F(Spool, NeedsNoDiskForShortOutputAndSaysWhenLongOutputHasNone) {
  output_store store{directory + "/missing"};
  stored_output output;
  store.append(output, "short");
  EXPECT_EQ(contents(store, output), "short");
  EXPECT_THAT([&] { store.append(output, std::string(1 << 20, 'x')); },
              ThrowsMessage<spool_error>(AllOf(HasSubstr("/missing"), HasSubstr("TMPDIR"))));
}

TEST_F(Spool, KeepsEveryFieldOfAResult) {
  const auto copy = unpack(
      pack({7, "in", {"out", {1, 2}, 9}, {"err", {3}, 8}, 2, 0.5, 64, "k", "m", "{}", "row", 4}));
  EXPECT_THAT(copy,
              FieldsAre(7, "in", FieldsAre("out", ElementsAre(1, 2), 9),
                        FieldsAre("err", ElementsAre(3), 8), 2, 0.5, 64, "k", "m", "{}", "row", 4));
  EXPECT_EQ(unpack(pack({})).input, std::nullopt);
}

TEST_F(Spool, GivesResultsBackInOrderHoweverTheyArrive) {
  for (const std::ptrdiff_t disorder : {10, 500, 5000}) {
    std::vector<std::uint64_t> order(5000);
    std::iota(order.begin(), order.end(), 0);
    std::mt19937 random{1};
    for (auto from = order.begin(); from != order.end(); from += disorder)
      std::shuffle(from, from + disorder, random);

    backlog waiting{directory};
    std::uint64_t next = 0;
    for (const auto index : order) {
      waiting.add(numbered(index, index % 1000));
      for (; const auto due = waiting.take_next(); ++next)
        ASSERT_EQ(pack(*due), pack(numbered(next, next % 1000)));
    }
    EXPECT_EQ(next, order.size());
    EXPECT_EQ(disk_bytes(), 0U);
  }
}

TEST_F(Spool, GivesSpaceBackWhileLaterResultsStillWait) {
  backlog waiting{directory};
  for (std::uint64_t index = 1; index < 2000; ++index)
    if (index != 1990)
      waiting.add(numbered(index, 8000));
  EXPECT_GT(disk_bytes(), 12U << 20);
  waiting.add(numbered(0));
  while (waiting.take_next()) {
  }
  EXPECT_THAT(disk_bytes(), AllOf(Gt(0U), Lt(3U << 20)));
}

TEST_F(Spool, LosesNoResultWithoutADiskButAsksForAPause) {
  backlog waiting{directory + "/missing"};
  for (std::uint64_t index = 200; index-- > 0;)
    waiting.add(numbered(index));
  EXPECT_THAT(waiting.obstacle(), HasSubstr("/missing"));
  for (std::uint64_t index = 0; index < 200; ++index)
    ASSERT_EQ(waiting.take_next().value().index, index);
  EXPECT_EQ(waiting.obstacle(), "");
}

void Spool::expect_level_memory_behind_a_slow_task(std::uint64_t count) const {
  const auto allocated = [] { return ::mallinfo2().uordblks + ::mallinfo2().hblkhd; };
  backlog waiting{directory};
  const auto before = allocated();
  for (std::uint64_t index = 1; index < count; ++index)
    waiting.add(numbered(index));
  EXPECT_LT(allocated(), before + (128 << 10));
  waiting.add(numbered(0));
  for (std::uint64_t index = 0; index < count; ++index)
    ASSERT_EQ(waiting.take_next().value().index, index);
}

TEST_F(Spool, HoldsManyResultsBehindASlowTaskInLevelMemory) {
  expect_level_memory_behind_a_slow_task(20'000);
}

using SlowSpool = Spool;

TEST_F(SlowSpool, HoldsAMillionResultsBehindASlowTaskInLevelMemory) {
  expect_level_memory_behind_a_slow_task(1'000'000);
}

} // namespace
} // namespace roost::cli
