#include "apps/roost/output/error_json.hpp"
#include "apps/roost/output/failure_summary.hpp"
#include "apps/roost/output/progress.hpp"
#include "apps/roost/text/json_writer.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <random>

namespace roost::cli {
namespace {

using namespace std::literals;
using namespace testing;
using nlohmann::json;

std::string object_of(std::string_view bytes, std::size_t piece_size = 1) {
  std::string out;
  json_writer writer{[&](std::string_view piece) { out += piece; }};
  writer.text("x", [&](const byte_sink& to) {
    for (std::size_t at = 0; at < bytes.size(); at += piece_size)
      to(bytes.substr(at, piece_size));
  });
  writer.finish();
  return out;
}

TEST(Json, EscapesWhatItMustAndKeepsCharactersThatSpanPieces) {
  EXPECT_EQ(object_of("\"\\\n\0\x1B é鳥🐦"sv), R"({"x":"\"\\\n\u0000\u001b é鳥🐦"})");
}

TEST(Json, AddsTheExactBytesOfInvalidText) {
  EXPECT_EQ(object_of("\xFF"), R"({"x":"�","x_base64":"/w=="})");
  EXPECT_EQ(object_of("a\xC3"), R"({"x":"a�","x_base64":"YcM="})");
  EXPECT_EQ(object_of("\xED\xA0\x80"), R"({"x":"���","x_base64":"7aCA"})");
}

TEST(Json, AgreesWithAnotherLibraryOnRandomBytesInRandomPieces) {
  constexpr auto alphabet = "a\"\n\x80\x8F\x90\x9F\xA0\xBF\xC0\xC2\xE0\xE1\xED\xF0\xF4\xF5"sv;
  std::mt19937 random{1};
  for (int round = 0; round < 5000; ++round) {
    std::string bytes(random() % 10, ' ');
    for (char& byte : bytes)
      byte = alphabet[random() % alphabet.size()];
    const auto ours = json::parse(object_of(bytes, 1 + random() % 5));
    const auto theirs =
        json::parse(json(bytes).dump(-1, ' ', false, json::error_handler_t::replace));
    ASSERT_EQ(ours["x"], theirs) << PrintToString(bytes);
    ASSERT_EQ(ours.contains("x_base64"), theirs != bytes) << PrintToString(bytes);
  }
}

TEST(Json, HandsOnALongTextInPieces) {
  std::size_t largest = 0;
  json_writer writer{[&](std::string_view piece) { largest = std::max(largest, piece.size()); }};
  writer.text("x", [](const byte_sink& to) {
    for (int piece = 0; piece < 1000; ++piece)
      to(std::string(4096, '\xFF'));
  });
  writer.finish();
  EXPECT_THAT(largest, AllOf(Gt(0U), Lt(128U << 10)));
}

TEST(Json, HasEveryFieldOfAnErrorAndOfItsCause) {
  const error cause = unschedulable{{}, "4 cpus", "bad \xFF", {"a", "b"}};
  const auto object = json::parse(error_json(gang_failed{{.attempts = 2}, 3, cause}));
  EXPECT_EQ(object["kind"], "gang_failed");
  EXPECT_EQ(object["rank"], 3);
  EXPECT_EQ(object["attempts"], 2);
  EXPECT_EQ(object["cause"]["offered"], "bad \uFFFD");
  EXPECT_EQ(object["cause"]["offered_base64"], "YmFkIP8=");
  EXPECT_EQ(object["cause"]["holders"], json::array({"a", "b"}));
}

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
