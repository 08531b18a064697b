#include "apps/roost/output/failure_summary.hpp"
#include "apps/roost/output/progress.hpp"
#include "apps/roost/text/text.hpp"

#include <gmock/gmock.h>

namespace roost::cli {
namespace {

using namespace std::literals;
using namespace testing;

TEST(Printable, EscapesWhatCouldSteerATerminal) {
  EXPECT_EQ(printable("é\n\x1B[2J\u009B\xFF\x7F"), R"(é\n\x1b[2J\xc2\x9b\xff\x7f)");
}

TEST(Printable, LeavesOutTheMiddleWithoutCuttingACharacter) {
  EXPECT_EQ(printable("éééééééééé", 6), "éé...é");
  EXPECT_EQ(printable_lines("a\nroost: b\r\x1B", 100), "a\n  roost: b\\x0d\\x1b");
  EXPECT_EQ(printable_lines("a\nb23456789c\nd", 6, "> "), "a\n> b...c\n> d");
}

task_result failed(std::string input, std::string kind, std::string message) {
  return {.input = input, .error_kind = kind, .error_message = message};
}

TEST(FailureSummary, CountsByKindWithTheFirstExamples) {
  failure_summary summary;
  summary.add({.input = "fine"});
  EXPECT_TRUE(summary.empty());
  summary.add(failed("\x1B", "cancelled", "two\nlines"));
  for (const char* input : {"a", "b", "c", "d", "e"})
    summary.add(failed(input, "task_failed", "status 1"));
  EXPECT_EQ(summary.text(), R"(6 of 7 tasks failed
  5 task_failed
    'a': status 1
    'b': status 1
    'c': status 1
    and 2 more (--json lists them all)
  1 cancelled
    '\x1b': two\nlines)");
}

TEST(FailureSummary, StaysShortWhateverFailed) {
  failure_summary summary;
  for (int task = 0; task < 1000; ++task)
    summary.add(failed(std::string(9999, 'i'), "task_failed", std::string(9999, 'm')));
  EXPECT_LT(summary.text().size(), 2500U);
}

TEST(Progress, HasABarOnlyWhenTheTotalIsKnown) {
  EXPECT_EQ(progress_line({.done = 25, .failed = 2, .total = 100, .elapsed = 30s}, 80),
            "[######                  ] 25/100 done, 2 failed, 0:30, about 1:30 left");
  EXPECT_EQ(progress_line({.done = 25, .elapsed = 3661s}, 80), "25 done, 1:01:01");
}

TEST(Progress, NeverReachesTheLastColumn) {
  for (std::size_t columns = 1; columns < 100; ++columns)
    EXPECT_LT(progress_line({.done = 1, .failed = 1, .total = 9, .elapsed = 9s}, columns).size(),
              columns);
}

} // namespace
} // namespace roost::cli
