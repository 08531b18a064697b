// version1.bin is what one end of a channel sent under version 1 of the protocol: a hello, every
// message of version1.txt, an error of each kind, a value of each kind, a payload and a farewell.
// Every later version must read it as it is. Never write it again.

#include "actors/channel/session.hpp"
#include "messages/wire/protocol.capnp.h"

#include <roost/codec.hpp>

#include <capnp/any.h>
#include <capnp/message.h>
#include <capnp/serialize-text.h>
#include <capnp/serialize.h>
#include <gmock/gmock.h>

#include <cstring>
#include <fstream>
#include <sstream>

namespace roost::channel {
namespace {

using namespace testing;
using namespace std::literals;

const broker_options sender{.self = {peer_kind::nanny, 0xABCDEF012345, "gpu-3"}, .liveness = 7s};
const std::string payload = "bytes beside a message";
const error last_words = cancelled{{}, "the transcript ends"};

/// Each line names a message's fields, so it means the same under any numbering of the schema.
std::vector<std::pair<std::string, wire::message>> listed_messages() {
  std::vector<std::pair<std::string, wire::message>> listed;
  std::ifstream lines{FOLDER "/version1.txt"};
  for (std::string line; std::getline(lines, line);) {
    capnp::MallocMessageBuilder builder;
    capnp::TextCodec{}.decode(line.c_str(), builder.initRoot<wire::schema::Message>());
    const auto words = capnp::messageToFlatArray(builder);
    EXPECT_TRUE(wire::decode({words.asChars().begin(), words.asChars().size()},
                             listed.emplace_back(line, wire::message{}).second));
  }
  return listed;
}

std::vector<error> listed_errors() {
  const error_context whom{{1, 2}, "function", "worker", "host", 3};
  const error cause = host_lost{whom, "cause"};
  return {task_failed{whom, "type", "text", "traceback", 4},
          memory_budget_exceeded{whom, 5'000'000'000, 6'000'000'000, true},
          time_limit_exceeded{whom, 1500ms},
          worker_crashed{whom, 9, 10, "tail", "reason"},
          environment_failed{whom, "reason", "tail"},
          serialization_failed{whom, "where", "expected", "found"},
          dependency_failed{whom, cause},
          unschedulable{whom, "needs", "offered", {"first", "second"}},
          workers_unavailable{whom, {{"id", "state", "reason", "tail"}}},
          gang_failed{whom, 11, cause},
          actor_died{whom, cause, 12},
          quorum_not_met{whom, {{"node", "reason"}}},
          version_mismatch{whom, "ours", "theirs", "peer"},
          limit_exceeded{whom, "what", 13, 14},
          wait_timed_out{whom, 2500ms, "reason"},
          cancelled{whom, "reason"},
          host_lost{whom, "reason"},
          data_lost{whom, "reason"},
          scheduler_lost{whom, "reason"},
          access_denied{whom, "reason"},
          invalid_request{whom, "reason"},
          storage_failed{whom, "reason"}};
}

std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span{text});
}

std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

class Transcript : public Test, protected session::events {
protected:
  void SetUp() override {
    std::ostringstream file;
    file << std::ifstream{FOLDER "/version1.bin", std::ios::binary}.rdbuf();
    recorded = file.str();
    receiver.read(recorded);
  }

  void opened(const peer_info& /*peer*/) override {}
  void received(wire::message&& message, std::span<const std::byte> beside) override {
    messages.push_back(std::move(message));
    payloads += text_of(beside);
  }

  const broker_options options{.versions = {1, 1}};
  session receiver{session::side::adopted, options, *this};
  const std::vector<std::pair<std::string, wire::message>> listed = listed_messages();
  std::string recorded;
  std::vector<wire::message> messages;
  std::string payloads;
};

TEST_F(Transcript, OpensCarriesItsPayloadAndEndsWithItsReason) {
  greeting_reader first;
  std::string_view bytes = recorded;
  ASSERT_EQ(first.read(bytes), greeting_reader::status::complete);
  EXPECT_EQ(first.hello(), (wire::hello{.oldest_version = 1,
                                        .newest_version = 1,
                                        .kind = static_cast<std::uint32_t>(peer_kind::nanny),
                                        .id = 0xABCDEF012345,
                                        .name = "gpu-3",
                                        .liveness_ns = 7'000'000'000}));
  ASSERT_EQ(messages.size(), listed.size() + listed_errors().size() + 2);
  EXPECT_EQ(messages.back(), (wire::message{wire::chunk{.transfer = 1}}));
  EXPECT_EQ(payloads, payload);
  EXPECT_EQ(receiver.reason(), last_words);
}

TEST_F(Transcript, IsWrittenAsTheLibraryWouldWriteIt) {
  const auto canonical = [](capnp::AnyStruct::Reader root) {
    const auto words = root.canonicalize();
    return std::string{words.asChars().begin(), words.asChars().size()};
  };
  for (const auto& [line, message] : listed) {
    capnp::MallocMessageBuilder theirs;
    capnp::TextCodec{}.decode(line.c_str(), theirs.initRoot<wire::schema::Message>());
    const auto bytes = wire::encoded(message);
    capnp::FlatArrayMessageReader ours{
        {reinterpret_cast<const capnp::word*>(bytes.data()), bytes.size() / sizeof(capnp::word)}};
    const auto root = ours.getRoot<wire::schema::Message>();
    // An error is a message of its own, whose bytes may change when it is written again.
    if (line.find("encoded =") == std::string::npos) {
      EXPECT_EQ(canonical(root), canonical(theirs.getRoot<wire::schema::Message>().asReader()))
          << line;
    }
    // The framing and the root's pointer, and no word to spare.
    EXPECT_EQ(bytes.size(), (2 + root.totalSize().wordCount) * sizeof(capnp::word)) << line;
  }
  for (const auto& each : messages) {
    wire::message again;
    ASSERT_TRUE(wire::decode(wire::encoded(each), again));
    EXPECT_TRUE(again == each) << each.index();
  }
}

TEST_F(Transcript, IsReadWithoutTheLibraryWhenThisReleaseHasWrittenIt) {
  for (const auto& each : messages) {
    const auto unaligned = ' ' + wire::encoded(each);
    wire::message again;
    ASSERT_TRUE(wire::decode_flat(std::string_view{unaligned}.substr(1), again)) << each.index();
    EXPECT_TRUE(again == each) << each.index();
  }
}

TEST_F(Transcript, IsReadAsTheLibraryWouldReadItWhicheverBitIsWrong) {
  std::size_t read_directly = 0;
  std::size_t left_to_the_library = 0;
  for (const auto& [line, message] : listed) {
    const auto sound = wire::encoded(message);
    for (std::size_t bit = 0; bit < 8 * sound.size(); ++bit) {
      auto bytes = sound;
      bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ 1 << bit % 8);
      wire::message ours;
      if (!wire::decode(bytes, ours))
        continue;
      wire::message scratch;
      ++(wire::decode_flat(bytes, scratch) ? read_directly : left_to_the_library);
      // Only the library takes a word beyond the message's end.
      bytes.append(8, '\0');
      wire::message theirs;
      ASSERT_FALSE(wire::decode_flat(bytes, scratch));
      ASSERT_TRUE(wire::decode(bytes, theirs)) << "bit " << bit << " of " << line;
      ASSERT_EQ(wire::encoded(ours), wire::encoded(theirs)) << "bit " << bit << " of " << line;
    }
  }
  EXPECT_GT(read_directly, 10'000U);
  EXPECT_GT(left_to_the_library, 1000U);
}

TEST_F(Transcript, IsRefusedWhereverItIsCutShort) {
  for (const auto& [line, message] : listed)
    for (auto bytes = wire::encoded(message); bytes.size() > 16;) {
      bytes.resize(bytes.size() - 8);
      const auto words = static_cast<std::uint32_t>(bytes.size() / 8 - 1);
      std::memcpy(&bytes[4], &words, sizeof words);
      wire::message read;
      EXPECT_FALSE(wire::decode(bytes, read)) << words << " words of " << line;
    }
}

TEST_F(Transcript, HasEveryFieldOfEveryMessage) {
  ASSERT_GT(listed.size(), 70U);
  for (std::size_t i = 0; i < listed.size(); ++i)
    EXPECT_TRUE(messages.at(i) == listed[i].second) << listed[i].first;
  const auto& first = std::get<wire::submit>(messages[0]);
  EXPECT_EQ(first.spec.function, "function4");
  EXPECT_EQ(first.spec.memory, 5'000'000'008U);
  EXPECT_EQ(first.spec.priority, -70'012);
  EXPECT_TRUE(first.detached);
}

TEST_F(Transcript, HasEveryFieldOfEveryError) {
  auto place = listed.size();
  for (const auto& each : listed_errors())
    EXPECT_EQ(std::get<wire::finished>(messages.at(place++)).outcome.error, each);
}

TEST_F(Transcript, HasEveryKindOfValue) {
  const auto& put = std::get<wire::put>(messages.at(listed.size() + listed_errors().size()));
  value_decoder decoder{bytes_of(put.outcome.value)};
  const auto items = decoder.root().tuple(12);
  EXPECT_TRUE(items[0].is_null());
  EXPECT_TRUE(items[1].boolean());
  EXPECT_EQ(items[2].integer(), INT64_MIN);
  EXPECT_EQ(items[3].unsigned_integer(), UINT64_MAX);
  EXPECT_EQ(items[4].floating(), 0.5);
  EXPECT_EQ(items[5].text(), std::string(4096, 't'));
  EXPECT_EQ(text_of(items[6].bytes()), "bytes");
  EXPECT_EQ(text_of(items[7].opaque()), "opaque");
  EXPECT_EQ(items[8].reference(), (object_id{1, 2}));
  EXPECT_EQ(items[9].map().key(0).integer(), 3);
  EXPECT_EQ(items[9].map().value(0).list().size(), 0U);
  EXPECT_EQ(items[10].kind(), value_kind::record);
  EXPECT_EQ(items[10].record().find("field").value().text(), "text");
  EXPECT_EQ(items[11].tensor().type, dtype::int16);
  EXPECT_EQ(items[11].tensor().shape.size(), 2U);
  EXPECT_EQ(text_of(items[11].tensor().bytes), "abcd");
}

std::string every_kind_of_value() {
  const std::string large(4096, 't');
  const std::array<std::uint64_t, 2> shape{1, 2};
  value_encoder encoder;
  const auto items = encoder.root().tuple(12);
  items[1].boolean(true);
  items[2].integer(INT64_MIN);
  items[3].unsigned_integer(UINT64_MAX);
  items[4].floating(0.5);
  items[5].text(large);
  items[6].bytes(bytes_of("bytes"));
  items[7].opaque(bytes_of("opaque"));
  items[8].reference({1, 2});
  const auto map = items[9].map(1);
  map.key(0).integer(3);
  map.value(0).list(0);
  items[10].record(1).field(0, "field").text("text");
  items[11].tensor({dtype::int16, shape, bytes_of("abcd")});
  return encoder.flatten();
}

/// For the fixture of a new version: writes transcript.bin into the working directory.
TEST_F(Transcript, DISABLED_Record) {
  session speaker{session::side::adopted, sender, *this};
  for (auto [line, message] : listed)
    speaker.send(std::move(message));
  for (const auto& each : listed_errors())
    speaker.send(wire::finished{.outcome = {.error = each}});
  speaker.send(wire::put{.outcome = {.value = every_kind_of_value()}});
  speaker.send_bulk(wire::chunk{.transfer = 1}, {.bytes = bytes_of(payload)});
  speaker.close(last_words);
  std::ofstream file{"transcript.bin", std::ios::binary};
  for (auto pieces = speaker.output(); !pieces.empty(); pieces = speaker.output())
    for (const auto piece : pieces)
      file << piece;
  EXPECT_TRUE(file.flush());
}

} // namespace
} // namespace roost::channel
