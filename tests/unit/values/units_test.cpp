#include <roost/units.hpp>

#include <gmock/gmock.h>

namespace {

using namespace roost;
using namespace roost::literals;
using testing::AllOf;
using testing::HasSubstr;

static_assert(512_MiB == 536'870'912 && 1.5_GiB == 1536_MiB && 3_GB == 3'000'000'000);
static_assert(0.001_kB == 1 && 1_TiB == 1024_GiB && 1_TB == 1'000'000_MB);

TEST(Sizes, ReadInBinaryAndDecimalUnits) {
  EXPECT_EQ(*parse_size("512MiB"), 512_MiB);
  EXPECT_EQ(*parse_size("3GB"), 3_GB);
  EXPECT_EQ(*parse_size(" 0.93 GiB "), 998'579'896U);
  EXPECT_EQ(*parse_size("4g"), 4_GiB);
  EXPECT_EQ(*parse_size("2kb"), 2000U);
  EXPECT_EQ(*parse_size("1e"), 1ULL << 60);
  EXPECT_EQ(*parse_size("0"), 0U);
  EXPECT_EQ(*parse_size("18446744073709551615"), UINT64_MAX);
}

TEST(Sizes, ThatMakeNoSenseAreRefused) {
  for (const char* text : {"", "MiB", "-1", "1.5", "12 parsecs", "1GiB2", "nan", "inf", "0x10", ".",
                           "16EiB", "18446744073709551616", "1e99999"}) {
    const auto size = parse_size(text);
    EXPECT_TRUE(size.error().is<invalid_request>()) << text;
    EXPECT_THAT(size.error().message(), HasSubstr(text));
  }
}

TEST(Sizes, PrintInTheLargestUnitThatFits) {
  EXPECT_EQ(format_size(0), "0 B");
  EXPECT_EQ(format_size(1000), "1000 B");
  EXPECT_EQ(format_size(512_MiB), "512 MiB");
  EXPECT_EQ(format_size(1.5_GiB), "1.5 GiB");
  EXPECT_EQ(format_size(1_GiB - 1), "1 GiB");
  EXPECT_EQ(format_size(UINT64_MAX), "16 EiB");
}

TEST(Times, ReadWithUnitsOrAsAClock) {
  EXPECT_EQ(*parse_time("90"), 90s);
  EXPECT_EQ(*parse_time("500ms"), 500ms);
  EXPECT_EQ(*parse_time("1.5h"), 90min);
  EXPECT_EQ(*parse_time("1h30m"), 90min);
  EXPECT_EQ(*parse_time("2 days"), 48h);
  EXPECT_EQ(*parse_time("12:00:00"), 12h);
  EXPECT_EQ(*parse_time("1-12:00:00"), 36h);
  EXPECT_EQ(*parse_time("1-12:30"), 36h + 30min);
}

TEST(Times, ThatMakeNoSenseAreRefused) {
  for (const char* text : {"", "s", "-5s", "1h30", "30m1h", "1:2:3:4", "1:60:00", "1::0",
                           "1:00:", "a-1:00:00", "5 weeks", "inf", "1e300s"})
    EXPECT_TRUE(parse_time(text).error().is<invalid_request>()) << text;
}

TEST(Times, WithOneColonAreRefusedWithBothReadings) {
  EXPECT_THAT(parse_time("12:00").error().message(),
              AllOf(HasSubstr("12 hours"), HasSubstr("12 minutes"), HasSubstr("12h0m")));
}

TEST(Times, PrintAsTheyAreRead) {
  for (const char* text : {"0s", "20us", "250ms", "1.5s", "10s", "1m", "1h30m", "2d3h4s"})
    EXPECT_EQ(format_time(*parse_time(text)), text);
  EXPECT_EQ(format_time(seconds{59.999}), "1m");
}

TEST(Ids, ReadAsTheyArePrinted) {
  const object_id id{0x0f9c2e1a77b0, 17};
  EXPECT_EQ(to_string(id), "0f9c2e1a77b0-17");
  EXPECT_EQ(parse_id(to_string(id)), id);
  for (const char* text : {"", "17", "-17", "ab-", "xyz-1", "ab-1x", "ab--1"})
    EXPECT_FALSE(parse_id(text)) << text;
}

} // namespace
