// A listener whose peers each have a key of their own.

#include "actors/channel/session/admission.hpp"
#include "tests/unit/channel/tcp_fixture.hpp"

#include <gmock/gmock.h>

namespace roost::testing {
namespace {

const std::string other_key(32, 'o');

std::string listen_for_two(peer& server) {
  std::string bound;
  server.run([&](hub& host) {
    bound = host.listen_with("127.0.0.1:0",
                             [](const std::string& name) {
                               return name == "ours"    ? std::optional{right_key}
                                      : name == "other" ? std::optional{other_key}
                                                        : std::nullopt;
                             })
                .back();
  });
  return bound;
}

TEST(KeyRing, TellsTheRoleWhichKeyWasProvedWhateverThePeerCallsItself) {
  peer server{as_scheduler};
  peer client{{.self = {.kind = peer_kind::node, .id = 7, .name = "other", .key_name = "other"}}};
  dial(client, route{.addresses = {listen_for_two(server)}, .key = right_key, .key_name = "ours"});
  server.await_opened();
  EXPECT_EQ(server.so_far().opened.at(0).second.key_name, "ours");
}

TEST(KeyRing, RefusesAnUnknownNameAndAKeyUnderAnothersName) {
  peer server{as_scheduler};
  const auto address = listen_for_two(server);
  for (const auto* name : {"other", "stranger", ""}) {
    peer client{as_client};
    dial(client, route{.addresses = {address}, .key = right_key, .key_name = name});
    EXPECT_EQ(client.await_closed().kind(), "access_denied") << name;
  }
  EXPECT_THAT(server.so_far().opened, ::testing::IsEmpty());
}

TEST(KeyRing, LetsOnlyTheHolderOfAChannelsKeyResumeIt) {
  channel::admission door{as_scheduler};
  wire::hello hello{.oldest_version = 2, .newest_version = 2, .id = 7, .channel = 99};
  door.add(hello, 5, "ours");
  EXPECT_EQ(door.judge(hello, {}, "other").known, 0);
  hello.resumes = true;
  EXPECT_EQ(door.judge(hello, {}, "ours").known, 5);
  const auto verdict = door.judge(hello, {}, "other");
  EXPECT_EQ(verdict.known, 0);
  EXPECT_TRUE(verdict.refusal);
}

} // namespace
} // namespace roost::testing
