// The direct writer against Cap'n Proto's own, on messages.txt: a message of every kind.

#include "messages/wire/protocol.capnp.h"
#include "messages/wire/protocol.hpp"

#include <capnp/any.h>
#include <capnp/message.h>
#include <capnp/serialize-text.h>
#include <capnp/serialize.h>
#include <gtest/gtest.h>

#include <cstring>
#include <fstream>
#include <set>

namespace roost {
namespace {

/// Each line names a message's fields, so it means the same under any numbering of the schema.
std::vector<std::pair<std::string, wire::message>> listed_messages() {
  std::vector<std::pair<std::string, wire::message>> listed;
  std::ifstream lines{FOLDER "/messages.txt"};
  for (std::string line; std::getline(lines, line);) {
    capnp::MallocMessageBuilder builder;
    capnp::TextCodec{}.decode(line.c_str(), builder.initRoot<wire::schema::Message>());
    const auto words = capnp::messageToFlatArray(builder);
    EXPECT_TRUE(wire::decode({words.asChars().begin(), words.asChars().size()},
                             listed.emplace_back(line, wire::message{}).second));
  }
  return listed;
}

TEST(Messages, OfEveryKindAreListed) {
  std::set<std::size_t> kinds{0};
  for (const auto& [line, message] : listed_messages())
    kinds.insert(message.index());
  EXPECT_EQ(kinds.size(), std::variant_size_v<wire::message::variant>);
}

TEST(Messages, AreWrittenAsTheLibraryWouldWriteThem) {
  const auto canonical = [](capnp::AnyStruct::Reader root) {
    const auto words = root.canonicalize();
    return std::string{words.asChars().begin(), words.asChars().size()};
  };
  for (const auto& [line, message] : listed_messages()) {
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
    wire::message again;
    ASSERT_TRUE(wire::decode(std::string_view{' ' + bytes}.substr(1), again)) << line;
    EXPECT_TRUE(again == message) << line;
  }
}

TEST(Messages, AreRefusedWhereverTheyAreCutShort) {
  for (const auto& [line, message] : listed_messages())
    for (auto bytes = wire::encoded(message); bytes.size() > 16;) {
      bytes.resize(bytes.size() - 8);
      const auto words = static_cast<std::uint32_t>(bytes.size() / 8 - 1);
      std::memcpy(&bytes[4], &words, sizeof words);
      wire::message read;
      EXPECT_FALSE(wire::decode(bytes, read)) << words << " words of " << line;
    }
}

} // namespace
} // namespace roost
