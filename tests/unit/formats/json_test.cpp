#include "actors/formats/error_json.hpp"
#include "actors/formats/json_writer.hpp"
#include "actors/formats/status.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <random>

namespace roost::formats {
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

TEST(Json, WritesRandomBytesInRandomPiecesAsIfTheyWereWhole) {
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

TEST(Json, AddsNoBytesForAReplacementCharacterThatTheTextHad) {
  EXPECT_EQ(object_of("a\uFFFDb"), R"({"x":"a�b"})");
}

TEST(Json, HasTheHelpersOfTheSchedulerAndOfEachHost) {
  const auto status = json::parse(status_json(
      {.hosts = {{.helpers = {{"disk writer", 3, 7, 1}}}}, .helpers = {{"journal", 0, 0, 2}}}));
  EXPECT_EQ(status["hosts"][0]["helpers"],
            R"([{"name":"disk writer","jobs":3,"busy_seconds":7,"restarts":1}])"_json);
  EXPECT_EQ(status["helpers"],
            R"([{"name":"journal","jobs":0,"busy_seconds":0,"restarts":2}])"_json);
}

TEST(Json, KeepsTheShapesOfAStatusThatPythonsLacks) {
  const auto status = json::parse(status_json({.hosts = {{.resources = {{"a\"b", 1.5}}}},
                                               .queued = 4,
                                               .oldest = {{.function = "f", .history = {"x"}}}}));
  EXPECT_EQ(status["hosts"][0]["resources"], R"([{"name":"a\"b","amount":1.5}])"_json);
  EXPECT_EQ(status["tasks"]["queued"], 4);
  EXPECT_EQ(
      status["oldest"][0],
      (json{{"task", to_string(task_id{})}, {"function", "f"}, {"state", ""}, {"reason", ""}}));
}

} // namespace
} // namespace roost::formats
