#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/input/line_splitter.hpp"
#include "apps/roost/input/substitution.hpp"
#include "apps/roost/text/exit_status.hpp"

#include <gmock/gmock.h>

namespace roost::cli {
namespace {

using namespace std::literals;
using namespace testing;

/// The lines, and then the refusal if there is one.
std::vector<std::string> split_in_pieces(std::string_view bytes, std::size_t piece_size) {
  line_splitter splitter{"the list"};
  std::vector<std::string> lines;
  try {
    for (std::size_t at = 0; !splitter.input_ended(); at += piece_size) {
      if (at < bytes.size())
        splitter.feed(bytes.substr(at, piece_size));
      else
        splitter.end_input();
      while (auto line = splitter.next())
        lines.push_back(*line);
    }
  } catch (const usage_error& failure) {
    lines.emplace_back(failure.what());
  }
  return lines;
}

std::vector<std::string> split(std::string_view bytes) {
  auto whole = split_in_pieces(bytes, bytes.size());
  for (const std::size_t piece_size : {1, 2, 3})
    EXPECT_EQ(split_in_pieces(bytes, piece_size), whole) << "in pieces of " << piece_size;
  return whole;
}

std::string utf16(std::u16string_view text, bool little_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(little_endian ? unit : unit >> 8);
    bytes += static_cast<char>(little_endian ? unit >> 8 : unit);
  }
  return bytes;
}

TEST(Lines, EndAtEveryKindOfLineEndingAndAtTheEndOfTheFile) {
  EXPECT_THAT(split("a\nb\r\nc\rd"), ElementsAre("a", "b", "c", "d"));
}

TEST(Lines, AreSkippedWhenBlankAndOtherwiseKeepTheirSpaces) {
  EXPECT_THAT(split("\n \t\r\n a b \n\n"), ElementsAre(" a b "));
  EXPECT_THAT(split(""), IsEmpty());
}

TEST(Lines, LoseByteOrderMarksAlsoWhereFilesWereJoined) {
  EXPECT_THAT(split("\uFEFFx\n\uFEFFy\n"), ElementsAre("x", "y"));
}

TEST(Lines, KeepBytesThatAreNotUtf8) {
  EXPECT_THAT(split("\xFF\ncaf\xE9"), ElementsAre("\xFF", "caf\xE9"));
}

TEST(Lines, BecomeUtf8FromUtf16OfEitherOrder) {
  for (const bool little_endian : {true, false})
    EXPECT_THAT(split(utf16(u"\uFEFFcafé\r\n\u0A0D鳥\U0001F426", little_endian)),
                ElementsAre("café", "\u0A0D鳥\U0001F426"));
}

TEST(Lines, ComeOutWithoutWaitingForWhatFollows) {
  line_splitter splitter{"the list"};
  splitter.feed("a\r");
  EXPECT_EQ(splitter.next(), "a");
  splitter.feed("\nb");
  EXPECT_EQ(splitter.next(), std::nullopt);
}

TEST(Lines, AreRefusedByNumberAfterThoseBeforeThem) {
  EXPECT_THAT(split("a\r\n\r\nb\0c\nd\n"sv),
              ElementsAre("a", StartsWith("line 3 of the list has a NUL byte")));
  const std::u16string half_a_pair{0xFEFF, 'a', '\n', 0xD800, 'b'};
  EXPECT_THAT(split(utf16(half_a_pair, true)),
              ElementsAre("a", StartsWith("line 2 of the list is not valid UTF-16")));
  EXPECT_THAT(split(utf16(u"\uFEFFa", true) + "b"), ElementsAre(HasSubstr("ends in the middle")));
}

TEST(Lines, AreRefusedOnceTooLongForAnArgument) {
  const std::string longest(line_splitter::line_bytes_max, 'x');
  EXPECT_THAT(split(longest + "\nx" + longest),
              ElementsAre(longest, StartsWith("line 2 of the list is longer than 131071 bytes")));
}

TEST(Substitution, FillsEveryPlaceholderAndLeavesOtherBraces) {
  EXPECT_THAT(substitute({"./{}", "{}.in:{}.out", "{print}", "{{}}", "{ }", ""}, "x"),
              ElementsAre("./x", "x.in:x.out", "{print}", "{x}", "{ }", ""));
}

TEST(Substitution, NeverLooksInsideTheLine) {
  EXPECT_THAT(substitute({"{}{}", "{}}"}, "{}{"), ElementsAre("{}{{}{", "{}{}"));
}

TEST(Substitution, AppendsTheLineWhenThereIsNoPlaceholder) {
  EXPECT_THAT(substitute({"awk", "{print}"}, "a b"), ElementsAre("awk", "{print}", "a b"));
}

TEST(FlagValues, AreRead) {
  EXPECT_EQ(read_count("--retries", "0"), 0);
  EXPECT_EQ(read_positive_count("--workers", "010"), 10);
  EXPECT_EQ(read_size("--memory", "4g"), 4ULL << 30);
  EXPECT_EQ(read_size("--memory", "268435456"), 256U << 20);
  EXPECT_EQ(read_time("--time-limit", "1h30m"), 90min);
}

TEST(FlagValues, AreRefusedNamingTheFlag) {
  const auto names_flag = ThrowsMessage<usage_error>(StartsWith("--flag: "));
  for (const char* text : {"0", "-1", "", "2x", "1.5", "99999999999"})
    EXPECT_THAT([&] { read_positive_count("--flag", text); }, names_flag) << text;
  for (const char* text : {"0", "0MiB", "512", "-1GiB", "lots"})
    EXPECT_THAT([&] { read_size("--flag", text); }, names_flag) << text;
  for (const char* text : {"0s", "12:00", "-5s", "soon"})
    EXPECT_THAT([&] { read_time("--flag", text); }, names_flag) << text;
}

} // namespace
} // namespace roost::cli
