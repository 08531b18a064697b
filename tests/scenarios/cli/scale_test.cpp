#include "tests/scenarios/cli/shell.hpp"

namespace roost::cli {
namespace {

using namespace testing;

#ifdef __SANITIZE_ADDRESS__
/// What ASan keeps of freed memory, by tools/setup/sanitizer_options.c.
constexpr std::uint64_t quarantine_bytes = 4 << 20;
#else
constexpr std::uint64_t quarantine_bytes = 0;
#endif

class Scale : public Shell {
protected:
  void expect_level_memory_for_output(std::uint64_t bytes) {
    const auto script = [](std::uint64_t size) {
      return "set -o pipefail; roost run --json -- sh -c 'yes abcdefg | head -c " +
             std::to_string(size) + "' | wc -c";
    };
    const auto small = run(script(8));
    const auto large = run(script(bytes));
    ASSERT_EQ(large.status, 0) << large.err;
    // Each line gains a backslash; the figures at the end vary in length.
    EXPECT_NEAR(std::stod(large.out) - std::stod(small.out), static_cast<double>(bytes) / 8 * 9,
                50);
    EXPECT_LT(large.peak_bytes, small.peak_bytes + (32 << 20));
  }

  /// `words` run a task for each line and print a line for each task.
  void expect_level_memory_for_lines(int count, const std::string& words,
                                     const std::string& cluster = "--workers 2",
                                     std::uint64_t allowed_bytes = 0) {
    const auto script = [&](int lines) {
      return "rm -f last; LAST=" + std::to_string(lines) +
             "; seq $LAST | roost run --each - --json " + cluster + ' ' + words + " | wc -l";
    };
    const auto few = run(script(1000));
    const auto many = run(script(count));
    EXPECT_EQ(many.out, std::to_string(count) + "\n") << many.err;
    EXPECT_LT(many.peak_bytes, few.peak_bytes + (2 << 20) + quarantine_bytes + allowed_bytes);
  }
};

/// Such tasks pass through the client and the scheduler without the cost of a process each.
constexpr const char* refused_at_once = "--cpus 3 -- true";
/// The script expands LAST, since a cluster's commands have their nanny's environment.
constexpr const char* first_ends_last =
    "-- sh -c 'case {} in 1) until [ -e last ]; do sleep 0.1; done;; '$LAST') : > last;; esac'";

TEST_F(Scale, LongOutputTakesLevelMemory) {
  expect_level_memory_for_output(128 << 20);
}

TEST_F(Scale, ManyLinesTakeLevelMemory) {
  expect_level_memory_for_lines(30'000, refused_at_once);
}

using SlowScale = Scale;

TEST_F(SlowScale, GigabytesOfOutputTakeLevelMemory) {
  expect_level_memory_for_output(5ULL << 30);
}

TEST_F(SlowScale, AMillionLinesTakeNoMoreMemoryThanAThousand) {
  expect_level_memory_for_lines(1'000'000, refused_at_once);
}

TEST_F(SlowScale, CommandsBehindASlowFirstOneTakeLevelMemory) {
  // Only the client is measured, since the others are not the measured scripts' children.
  const auto hosts =
      start("exec &> hosts.log; roost scheduler --cluster c.json & roost nanny --cluster c.json "
            "--workers 2; wait");
  expect_level_memory_for_lines(50'000, first_ends_last, "--cluster c.json");
  EXPECT_EQ(run("roost down --cluster c.json").status, 0);
  finish(hosts);
}

TEST_F(SlowScale, ALocalClusterKeepsOnlyItsHistoryOfCommandsThatHaveRun) {
  constexpr std::uint64_t run_bytes = 80;            // Of each of the scheduler's latest 100,000.
  constexpr std::uint64_t arguments_bytes = 4 << 20; // Of the latest commands together.
  expect_level_memory_for_lines(50'000, first_ends_last, "--workers 2",
                                (50'000 * run_bytes) + arguments_bytes);
}

} // namespace
} // namespace roost::cli
