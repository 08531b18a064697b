// How a channel over TCP begins: addresses, keys, versions, and strangers on the port.

#include "actors/channel/connection/listener.hpp"
#include "tests/unit/channel/tcp_fixture.hpp"

#include <gmock/gmock.h>
#include <openssl/ssl.h>

#include <atomic>
#include <filesystem>

namespace roost::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using enum held_port::manner;

void expect_a_conversation(peer& client, channel_id to_server, peer& server) {
  client.run([&](hub& host) { host.send(to_server, numbered(0)); });
  server.await_numbers(1);
  const auto to_client = server.await_opened();
  server.run([&](hub& host) { host.send(to_client, numbered(0)); });
  EXPECT_EQ(client.await_numbers(1).opened.at(0).second.id, as_scheduler.self.id);
  EXPECT_EQ(server.so_far().opened.size(), 1);
}

TEST(Dial, ReachesAListenerByName) {
  peer server{as_scheduler};
  peer client{as_client};
  const auto port = os::split_address(listen(server)).port;
  const auto id = dial(client, "localhost:" + std::to_string(port));
  expect_a_conversation(client, id, server);
  client.run([&](hub& host) { EXPECT_EQ(host.local_address(id), "127.0.0.1"); });
}

TEST(Dial, ReachesAListenerOverIpv6) {
  try {
    os::listen_on(os::resolve({.host = "::1"}).front());
  } catch (const std::exception& thrown) {
    GTEST_SKIP() << thrown.what();
  }
  peer server{as_scheduler};
  peer client{as_client};
  const auto address = listen(server, "[::1]:0");
  EXPECT_THAT(address, StartsWith("[::1]:"));
  expect_a_conversation(client, dial(client, address), server);
}

TEST(Listen, OffersLoopbackLastForAWildcard) {
  const auto found = os::interface_endpoints(os::resolve({.host = "0.0.0.0", .port = 7}).front());
  ASSERT_FALSE(found.empty());
  EXPECT_THAT(os::join_address(found.back().numeric()), ::testing::MatchesRegex("127\\..*:7"));
}

TEST(Listen, SaysWhyItCannot) {
  const held_port taken{stays_silent};
  peer server{as_scheduler};
  const auto refusal = [&](const std::string& address, const std::string& key) -> std::string {
    try {
      return listen(server, address, key);
    } catch (const error& thrown) {
      return thrown.message();
    }
  };
  EXPECT_THAT(refusal(taken.address, right_key), AllOf(HasSubstr(taken.address), HasSubstr("use")));
  EXPECT_THAT(refusal("127.0.0.1:0", "short"), HasSubstr("32 bytes"));
  for (const auto* address : {"", "127.0.0.1", ":1", "::1:1", "127.0.0.1:65536", "127.0.0.1:1x"})
    EXPECT_THAT(refusal(address, right_key), HasSubstr("HOST:PORT")) << address;
}

TEST(Dial, WaitsForARouteAndKeepsWhatWasSentMeanwhile) {
  peer server{as_scheduler};
  const auto address = listen(server);
  std::atomic<int> asked = 0;
  peer client{as_client};
  client.run([&](hub& host) {
    const auto find = [&] {
      if (++asked < 4)
        throw error{scheduler_lost{{}, "no cluster file yet"}};
      return route{.addresses = {address}, .key = right_key};
    };
    host.send(host.dial({.find = find}), numbered(0));
  });
  EXPECT_EQ(server.await_numbers(1).numbers, sequence(1));
}

TEST(Dial, FindsTheRightAddressBehindWrongRefusingAndSilentOnes) {
  auto other = as_scheduler;
  other.self.id = 11;
  peer stranger{other};
  peer server{as_scheduler};
  peer client{as_client};
  const held_port refusing{refuses};
  const held_port silent{stays_silent};
  const auto id = dial(client, {.addresses = {listen(stranger, "127.0.0.1:0", wrong_key),
                                              listen(stranger), "nonsense", refusing.address,
                                              silent.address, listen(server), listen(server)},
                                .key = right_key,
                                .expected = as_scheduler.self.id});
  expect_a_conversation(client, id, server);
  EXPECT_TRUE(stranger.so_far().opened.empty());
}

TEST(Dial, SaysWhatEachAddressAnsweredWhenPatienceEnds) {
  const held_port refusing{refuses};
  const held_port silent{stays_silent};
  peer client{as_client};
  dial(client, {.addresses = {refusing.address, silent.address}, .key = right_key}, 1500ms);
  const auto reason = client.await_closed();
  EXPECT_TRUE(reason.is<host_lost>());
  EXPECT_THAT(reason.message(), AllOf(HasSubstr(refusing.address + ": Connection refused"),
                                      HasSubstr(silent.address + ": no answer")));
}

TEST(Dial, WithAWrongKeyIsDeniedOnBothSides) {
  const held_port refusing{refuses};
  peer server{as_scheduler};
  peer client{as_client};
  ::testing::internal::CaptureStderr();
  dial(client, {.addresses = {refusing.address, listen(server)}, .key = wrong_key});
  const auto reason = client.await_closed();
  server.quit();
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("access_denied"));
  EXPECT_TRUE(reason.is<access_denied>()) << reason;
  EXPECT_TRUE(server.so_far().opened.empty());
}

TEST(Dial, WithAnotherVersionNamesBothOnBothSides) {
  auto newer = as_client;
  newer.versions = {.oldest = 7, .newest = 9};
  peer server{as_scheduler};
  peer client{newer};
  ::testing::internal::CaptureStderr();
  dial(client, listen(server));
  const auto reason = client.await_closed();
  server.quit();
  const auto both = AllOf(HasSubstr("version 7 to 9 "), HasSubstr("version 2 "));
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), AllOf(HasSubstr("version_mismatch"), both));
  EXPECT_TRUE(reason.is<version_mismatch>());
  EXPECT_THAT(reason.message(), both);
}

TEST(Dial, EndsAtAnotherPeerThanTheOneExpected) {
  peer server{as_scheduler};
  peer client{as_client};
  dial(client, {.addresses = {listen(server)}, .key = right_key, .expected = 99});
  EXPECT_THAT(client.await_closed().message(), HasSubstr("another process"));
  EXPECT_TRUE(server.so_far().opened.empty());
}

template <class T>
using owned = std::unique_ptr<T, void (*)(T*)>;

TEST(Dial, RefusesAServerThatHasACertificateButNotTheKey) {
  const owned<EVP_PKEY> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free};
  const owned<X509> certificate{X509_new(), X509_free};
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_set_pubkey(certificate.get(), key.get());
  X509_sign(certificate.get(), key.get(), EVP_sha256());
  const owned<SSL_CTX> context{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  ASSERT_EQ(SSL_CTX_use_certificate(context.get(), certificate.get()), 1);
  ASSERT_EQ(SSL_CTX_use_PrivateKey(context.get(), key.get()), 1);

  const held_port port{stays_silent};
  peer client{as_client};
  dial(client, port.address);
  await_readable(port.socket.get());
  const os::descriptor socket{::accept(port.socket.get(), nullptr, nullptr)};
  const owned<SSL> ssl{SSL_new(context.get()), SSL_free};
  SSL_set_fd(ssl.get(), socket.get());
  EXPECT_NE(SSL_accept(ssl.get()), 1);
  const auto reason = client.await_closed();
  EXPECT_TRUE(reason.is<access_denied>());
  EXPECT_THAT(reason.message(), HasSubstr("certificate"));
}

TEST(Listen, DropsRubbishWithoutTellingTheRole) {
  peer server{as_scheduler};
  const auto address = listen(server);
  for (const auto& rubbish :
       {std::string{"GET / HTTP/1.1\r\nHost: x\r\n\r\n"}, std::string(64, '\xff'),
        std::string{"\x16\x03\x01\xff\xff"}, std::string{"\x16\x03\x01\x00\x04\x01\xff\xff\xff", 9},
        channel::framed(channel::hello_from(as_client))}) {
    const auto socket = connect_plainly(address);
    os::write_all(socket.get(), rubbish);
    EXPECT_LT(read_to_end(socket.get()).size(), 16) << "at most an alert";
  }
  peer client{as_client};
  expect_a_conversation(client, dial(client, address), server);
}

TEST(Listen, HoldsFewOfAThousandIdleConnectionsAndStillAdmitsAPeer) {
  if (os::raise_descriptor_limit() < 2000)
    GTEST_SKIP() << "needs 2000 descriptors";
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
  };
  for (const std::string_view opening : {"", "\x16"}) {
    peer server{as_scheduler};
    peer client{as_client};
    const auto address = listen(server);
    const auto before = descriptors();
    std::vector<os::descriptor> idle;
    for (int i = 0; i < 1000; ++i) {
      idle.push_back(connect_plainly(address));
      os::write_all(idle.back().get(), opening);
    }
    expect_a_conversation(client, dial(client, address), server);
    EXPECT_LE(descriptors() - before, 1000 + channel::listener::strangers_max + 20);
  }
}

} // namespace
} // namespace roost::testing
