#include "tests/unit/values/support.hpp"

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <cstring>
#include <sstream>

namespace {

using namespace roost;
using namespace roost::value_testing;

using sample = std::tuple<std::map<std::pair<int, std::string>, std::vector<double>>,
                          std::vector<std::string>, std::vector<bool>, std::uint64_t>;

void expect_property(auto property) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = 200;
  parameters.maxSize = 30;
  rc::detail::TestListenerAdapter listener;
  const auto outcome =
      rc::detail::checkTestable(property, rc::detail::TestMetadata{}, parameters, listener);
  std::ostringstream report;
  rc::detail::printResultMessage(outcome, report);
  EXPECT_TRUE(outcome.template is<rc::detail::SuccessResult>()) << report.str();
}

bool decodes(std::string_view bytes) {
  try {
    decode<sample>(bytes);
    return true;
  } catch (const error& failure) {
    EXPECT_EQ(failure.kind(), "serialization_failed");
    return false;
  }
}

std::string encoded_sample() {
  return encode(sample{{{{1, "a"}, {1.5, 2.5}}, {{2, "b"}, {}}},
                       {"short", std::string(4096, 'x')},
                       {true, false},
                       7});
}

TEST(CodecProperties, AnyValueComesBackEqual) {
  expect_property([](const sample& value) { RC_ASSERT(decode<sample>(encode(value)) == value); });
}

TEST(CodecProperties, BuffersOfAnySizeComeBackEqual) {
  expect_property([](const std::vector<std::uint16_t>& sizes) {
    std::vector<std::string> texts;
    for (const auto size : sizes)
      texts.emplace_back(size * 257 % 9000, static_cast<char>(size));
    RC_ASSERT(decode<std::vector<std::string>>(encode(texts)) == texts);
  });
}

TEST(CodecProperties, DamageGivesAValueOrSerializationFailed) {
  expect_property([](const sample& value, const std::vector<std::pair<unsigned, char>>& damage) {
    auto bytes = encode(value);
    for (const auto& [position, byte] : damage)
      bytes[position % bytes.size()] = byte;
    decodes(bytes);
  });
}

TEST(MalformedValues, ThatAreCutShortAreRefused) {
  const auto bytes = encoded_sample();
  ASSERT_TRUE(decodes(bytes));
  for (std::size_t size = 0; size < bytes.size(); ++size)
    ASSERT_FALSE(decodes(bytes.substr(0, size))) << size;
}

TEST(MalformedValues, WithAnyBitFlippedGiveAValueOrSerializationFailed) {
  const auto bytes = encoded_sample();
  std::size_t refused = 0;
  for (std::size_t bit = 0; bit < 8 * (bytes.size() - 4096); ++bit) {
    auto damaged = bytes;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ 1 << bit % 8);
    refused += decodes(damaged) ? 0 : 1;
  }
  EXPECT_GT(refused, 0U);
}

TEST(MalformedValues, ThatClaimManyItemsOfNoSizeAreRefused) {
  auto bytes = encode(std::vector<std::monostate>(1));
  // After the framing, the root's pointer and the root comes the tag of the list, which holds its
  // count and the size of an item.
  constexpr std::size_t tag_offset = 40;
  const std::uint64_t tag = std::uint64_t{500'000'000} << 2;
  std::memcpy(&bytes[tag_offset], &tag, sizeof tag);
  const auto failure = thrown_by([&] { decode<std::vector<std::monostate>>(bytes); });
  EXPECT_NE(failure.found.find("overlap"), std::string::npos) << failure.found;
}

} // namespace
