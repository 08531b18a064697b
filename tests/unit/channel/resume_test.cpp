// Real brokers with a bad network between them.

#include "tests/unit/channel/tcp_fixture.hpp"
#include "tools/fault_proxy/fault_proxy.hpp"

#include <gmock/gmock.h>

namespace roost::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

/// An open channel through a proxy. Only the listener is told the liveness timeout.
struct proxied {
  explicit proxied(fault_options faults = {}, std::chrono::nanoseconds liveness = 30s)
      : server{{.self = as_scheduler.self, .liveness = liveness}},
        proxy{aimed(std::move(faults), listen(server))}, to_server{dial(client, proxy.address())},
        to_client{server.await_opened()} {
    client.await_opened();
  }

  static fault_options aimed(fault_options faults, std::string target) {
    faults.target = std::move(target);
    return faults;
  }

  void expect_one_unbroken_channel() {
    for (auto* side : {&client, &server}) {
      EXPECT_EQ(side->so_far().opened.size(), 1);
      EXPECT_THAT(side->so_far().closed, ::testing::IsEmpty());
      EXPECT_EQ(side->so_far().damaged_payloads, 0);
    }
  }

  peer server;
  peer client{as_client};
  fault_proxy proxy;
  channel_id to_server;
  channel_id to_client;
};

void send_chunks(peer& from, channel_id to, std::size_t count) {
  from.run([&](hub& host) {
    for (std::uint64_t i = 0; i < count; ++i)
      host.send_bulk(to, numbered(i), bulk_of(pattern(i, bulk_bytes_max)));
  });
}

history await_chunks(peer& at, std::size_t count) {
  return at.await([&](const auto& h) { return h.bulk_numbers.size() >= count; });
}

TEST(Resume, DeliversOnceAndInOrderThroughRandomResetsAndStalls) {
  proxied net{{.reset_every_bytes = 400'000, .stall_every_bytes = 3'000'000, .stall_time = 50ms}};
  send_chunks(net.client, net.to_server, 8);
  send_chunks(net.server, net.to_client, 8);
  for (std::uint64_t first = 0; first < 20'000; first += 200) {
    for (const auto& [from, to] :
         {std::pair{&net.client, net.to_server}, std::pair{&net.server, net.to_client}}) {
      from->run([first, id = to](hub& host) {
        for (auto i = first; i < first + 200; ++i)
          host.send(id, numbered(i, i % 100));
      });
    }
  }
  for (auto* side : {&net.client, &net.server}) {
    EXPECT_EQ(await_chunks(*side, 8).bulk_numbers, sequence(8));
    EXPECT_EQ(side->await_numbers(20'000).numbers, sequence(20'000));
  }
  net.expect_one_unbroken_channel();
  EXPECT_GT(net.proxy.counts().resets, 20);
  EXPECT_GT(net.proxy.counts().stalls, 0);
}

TEST(Resume, DoesNotStartATransferAgain) {
  proxied net;
  send_chunks(net.client, net.to_server, 16);
  await_chunks(net.server, 8);
  net.proxy.reset_all();
  await_chunks(net.server, 16);
  EXPECT_LT(net.proxy.counts().bytes_to_target, 22 << 20);
  EXPECT_EQ(net.proxy.counts().resets, 1);
  net.expect_one_unbroken_channel();
}

TEST(Resume, ReplacesAStalledConnectionBeforeThePeerCountsAsLost) {
  proxied net{{}, 3s};
  net.proxy.stall_all();
  net.client.run([&](hub& host) { host.send(net.to_server, numbered(0)); });
  EXPECT_EQ(net.server.await_numbers(1).numbers, sequence(1));
  net.expect_one_unbroken_channel();
}

TEST(Resume, TakesAnyByteAsLifeWhileOneChunkOutlastsTheTimeout) {
  proxied net{{.bytes_per_second = 300'000, .delay = 20ms}, 1500ms};
  const auto began = std::chrono::steady_clock::now();
  send_chunks(net.client, net.to_server, 1);
  await_chunks(net.server, 1);
  EXPECT_GT(std::chrono::steady_clock::now() - began, 3s) << "the proxy keeps to its rate";
  net.expect_one_unbroken_channel();
}

TEST(Resume, LosesAPartitionedPeerOnBothSidesByTheListenersTimeout) {
  proxied net{{}, 1s};
  net.proxy.partition();
  for (auto* side : {&net.client, &net.server}) {
    const auto reason = side->await_closed();
    EXPECT_TRUE(reason.is<host_lost>());
    EXPECT_THAT(reason.message(), HasSubstr("was silent for 1s"));
  }
}

TEST(Resume, CarriesAFarewellAcrossAReset) {
  proxied net;
  const error reason = cancelled{{}, "replaced"};
  net.proxy.partition();
  net.server.run([&](hub& host) {
    host.send(net.to_client, numbered(0));
    host.close(net.to_client, reason);
  });
  net.proxy.reset_all();
  net.proxy.heal();
  EXPECT_EQ(net.client.await_closed(), reason);
  EXPECT_EQ(net.client.so_far().numbers, sequence(1));
}

TEST(Resume, TellsAPeerThatWasFrozenWhyItsChannelIsGone) {
  proxied net{{}, 1s};
  net.client.run([&](hub&) { net.server.await_closed(); });
  EXPECT_EQ(net.client.await_closed(), net.server.await_closed());
}

TEST(Resume, EndsWhenTheListenerIsANewIncarnation) {
  for (const auto& key : {right_key, wrong_key}) {
    std::optional<peer> server{as_scheduler};
    const auto address = listen(*server);
    fault_proxy proxy{{.target = address}};
    peer client{as_client};
    dial(client, proxy.address());
    client.await_opened();
    proxy.partition();
    server.emplace(broker_options{.self = {.kind = peer_kind::scheduler, .id = 11}});
    listen(*server, address, key);
    proxy.reset_all();
    proxy.heal();
    EXPECT_THAT(client.await_closed().message(), HasSubstr("another process has its place"));
    EXPECT_TRUE(server->so_far().opened.empty());
  }
}

TEST(Resume, IsNotAwaitedFromAPeerThatQuits) {
  proxied net;
  net.client.run([&](hub& host) { host.send(net.to_server, numbered(0, 100'000)); });
  net.client.quit();
  EXPECT_THAT(net.server.await_closed().message(), HasSubstr("client c has shut down"));
  EXPECT_EQ(net.server.so_far().numbers, sequence(1));
}

} // namespace
} // namespace roost::testing
