#include "actors/channel/session/reasons.hpp"
#include "tests/unit/channel/peer.hpp"

#include <gmock/gmock.h>

#include <filesystem>
#include <future>

#include <fcntl.h>
#include <unistd.h>

namespace roost::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

const broker_options as_nanny{.self = {.kind = peer_kind::nanny, .id = 1, .name = "n"}};
const broker_options as_worker{.self = {.kind = peer_kind::worker, .id = 2, .name = "w"}};

channel_id adopt(peer& one, os::descriptor socket) {
  channel_id id = 0;
  one.run([&](hub& host) { id = host.adopt(std::move(socket)); });
  return id;
}

std::pair<channel_id, channel_id> join(peer& left, peer& right) {
  auto sockets = os::socket_pair();
  return {adopt(left, std::move(sockets.first)), adopt(right, std::move(sockets.second))};
}

/// A role on the test's own thread.
struct script final : role {
  void start(hub& host) override { on_start(*(self = &host)); }
  void opened(channel_id, const peer_info&) override {}
  void received(channel_id, wire::message&&, std::span<const std::byte>) override {}
  void closed(channel_id, const error&) override {}
  std::optional<time_point> settle() override { return on_settle(); }

  hub* self = nullptr;
  std::function<void(hub&)> on_start = [](hub&) {};
  std::function<std::optional<time_point>()> on_settle = [] { return std::nullopt; };
};

auto open_descriptors() {
  return std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
}

TEST(Broker, IntroducesPeersAndDeliversMessagesAndBulkInOrder) {
  peer nanny{as_nanny};
  peer worker{as_worker};
  const auto to_worker = join(nanny, worker).first;
  nanny.run([&](hub& host) {
    for (std::uint64_t i = 0; i < 8; ++i)
      host.send_bulk(to_worker, numbered(i), bulk_of(pattern(i, bulk_bytes_max - i)));
    for (std::uint64_t i = 0; i < 20'000; ++i)
      host.send(to_worker, numbered(i, i == 100 ? 5 << 20 : i % 50));
  });
  const auto seen = worker.await([](const auto& h) { return h.bulk_numbers.size() == 8; });
  EXPECT_EQ(seen.numbers, sequence(20'000));
  EXPECT_EQ(seen.bulk_numbers, sequence(8));
  EXPECT_EQ(seen.damaged_payloads, 0);
  EXPECT_EQ(seen.opened.at(0).second.name, "n");
  EXPECT_EQ(seen.opened.at(0).second.kind, peer_kind::nanny);
}

TEST(Broker, GivesThePeerTheReasonAfterWhatWasQueued) {
  peer nanny{as_nanny};
  peer worker{as_worker};
  const auto to_worker = join(nanny, worker).first;
  const error reason = cancelled{{}, "enough"};
  nanny.run([&](hub& host) {
    host.send(to_worker, numbered(0, 3 << 20));
    host.close(to_worker, reason);
    host.send(to_worker, numbered(1));
  });
  EXPECT_EQ(worker.await_closed(), reason);
  EXPECT_THAT(worker.so_far().numbers, ElementsAre(0));
  nanny.quit();
  EXPECT_TRUE(nanny.so_far().closed.empty());
}

TEST(Broker, DeliversTheLastWordsOfAPeerThatIsGoneEvenIfWritingToItFails) {
  auto sockets = os::socket_pair();
  peer worker{as_worker};
  const auto id = adopt(worker, std::move(sockets.first));
  worker.run([&](hub& host) {
    for (std::uint64_t i = 0; i < 60; ++i)
      host.send(id, numbered(i, 1000));
  });
  worker.quit();
  peer nanny{as_nanny};
  nanny.run([&](hub& host) { host.send(host.adopt(std::move(sockets.second)), numbered(0)); });
  EXPECT_THAT(nanny.await_closed().message(), HasSubstr("worker w has shut down"));
  EXPECT_EQ(nanny.so_far().numbers, sequence(60));
}

TEST(Broker, NamesBothVersionsOnBothSides) {
  auto newer = as_worker;
  newer.versions = {.oldest = 7, .newest = 9};
  peer nanny{as_nanny};
  peer worker{newer};
  join(nanny, worker);
  for (auto* side : {&nanny, &worker}) {
    const auto reason = side->await_closed();
    EXPECT_TRUE(reason.is<version_mismatch>());
    EXPECT_THAT(reason.message(), HasSubstr("7 to 9"));
    EXPECT_THAT(reason.message(), HasSubstr("version 2 "));
    EXPECT_TRUE(side->so_far().opened.empty());
  }
}

TEST(Broker, ClosesAChannelWhosePeerNeverSpoke) {
  peer nanny{as_nanny};
  adopt(nanny, os::socket_pair().first);
  EXPECT_TRUE(nanny.await_closed().is<host_lost>());
}

TEST(Broker, BoundsWhatWaitsForAPeerThatDoesNotRead) {
  auto options = as_nanny;
  options.backlog_bytes_max = 4 << 20;
  auto sockets = os::socket_pair();
  peer nanny{options};
  const auto id = adopt(nanny, std::move(sockets.first));
  nanny.run([&](hub& host) {
    for (std::uint64_t i = 0; i < 10; ++i)
      host.send(id, numbered(i, 1 << 20));
  });
  EXPECT_TRUE(nanny.await_closed().is<limit_exceeded>());
}

TEST(Broker, QuitsAndLeavesNoDescriptorEvenIfThePeerDoesNotRead) {
  auto sockets = os::socket_pair();
  const auto before = open_descriptors();
  script logic;
  logic.on_start = [&](hub& host) {
    host.send(host.adopt(std::move(sockets.first)), numbered(0, 8 << 20));
    host.close(host.adopt(os::socket_pair().first), {});
    host.quit();
  };
  run_broker(logic, as_nanny);
  EXPECT_EQ(open_descriptors(), before - 1);
}

TEST(Broker, SettlesAtTheTimeAskedFor) {
  script logic;
  time_point wanted;
  int settled = 0;
  logic.on_start = [&](hub& host) { wanted = host.now() + 30ms; };
  logic.on_settle = [&] {
    ++settled;
    if (logic.self->now() >= wanted)
      logic.self->quit();
    return wanted;
  };
  run_broker(logic, as_nanny);
  EXPECT_EQ(settled, 2);
}

TEST(Broker, ReportsThePipesEndUntilUnwatchedAndLetsItsNumberBeReused) {
  auto first = os::make_pipe();
  auto second = os::make_pipe();
  first.write.reset();
  os::write_all(second.write.get(), "x");
  const int number = first.read.get();
  int ends = 0;
  script logic;
  logic.on_start = [&](hub& host) {
    host.watch(number, [&] {
      if (++ends < 3)
        return;
      host.unwatch(number);
      ::dup2(second.read.get(), number);
      host.watch(number, [&] { host.quit(); });
    });
  };
  run_broker(logic, as_nanny);
  EXPECT_EQ(ends, 3);
  EXPECT_EQ(::fcntl(number, F_GETFL) & O_NONBLOCK, 0);
}

TEST(Broker, RunsOffloadedWorkInOrderElsewhereAndSurvivesWhatItThrows) {
  std::vector<std::string> outcomes;
  std::thread::id where;
  script logic;
  logic.on_start = [&](hub& host) {
    const auto note = [&](const error& thrown) { outcomes.emplace_back(thrown.kind()); };
    host.offload(helper::launcher, [] { throw error{cancelled{}}; }, note);
    host.offload(helper::launcher, [] { throw std::runtime_error{"disk"}; }, note);
    host.offload(helper::launcher, [&] { where = std::this_thread::get_id(); }, note);
    host.offload(helper::launcher, [] {}, [&](const error&) { host.quit(); });
  };
  run_broker(logic, as_nanny);
  EXPECT_THAT(outcomes, ElementsAre("cancelled", "storage_failed", ""));
  EXPECT_NE(where, std::this_thread::get_id());
}

TEST(Helpers, OneThatIsStuckHoldsUpNoOtherAndShowsInTheStatus) {
  std::promise<void> launched;
  std::vector<wire::helper_status> seen;
  script logic;
  logic.on_start = [&](hub& host) {
    host.offload(helper::disk_writer, [&] { launched.get_future().wait(); }, {});
    host.offload(helper::disk_writer, [] {}, [&](const error&) { host.quit(); });
    host.offload(
        helper::launcher, [] {},
        [&](const error&) {
          seen = host.helpers();
          launched.set_value();
        });
  };
  run_broker(logic, as_nanny);
  EXPECT_THAT(seen, ElementsAre(::testing::FieldsAre("disk writer", 2, ::testing::_, 0),
                                ::testing::FieldsAre("launcher", 0, 0, 0)));
}

TEST(Helpers, AFaultFailsOneJobAndTheNextLifeDoesTheRest) {
  std::vector<int> ran;
  std::vector<wire::helper_status> seen;
  script logic;
  logic.on_start = [&](hub& host) {
    host.offload(helper::launcher, [] { throw std::logic_error{"a bug"}; }, {});
    host.offload(helper::launcher, [&] { ran.push_back(1); }, {});
    host.offload(helper::launcher, [] { throw std::system_error{EIO, std::generic_category()}; },
                 {});
    host.offload(
        helper::launcher, [&] { ran.push_back(2); },
        [&](const error&) {
          seen = host.helpers();
          host.quit();
        });
  };
  run_broker(logic, as_nanny);
  EXPECT_THAT(ran, ElementsAre(1, 2));
  EXPECT_EQ(seen.at(0).restarts, 1U);
}

TEST(Helpers, TooManyFaultsEndTheBrokerWithTheLast) {
  int faults = 0;
  script logic;
  logic.on_start = [&](hub& host) {
    for (int i = 0; i < 20; ++i)
      host.offload(
          helper::launcher, [] { throw std::logic_error{"a bug"}; },
          [&](const error&) { ++faults; });
  };
  const auto ending = channel::thrown_by([&] { run_broker(logic, as_nanny); });
  EXPECT_EQ(ending.kind(), "actor_died");
  EXPECT_THAT(ending.message(), ::testing::HasSubstr("a bug"));
  EXPECT_EQ(faults, 11);
}

TEST(Broker, ThrowsWhatTheRoleThrowsOnceOffloadedWorkHasRun) {
  std::promise<void> thrown;
  int ran = 0;
  script logic;
  logic.on_start = [&](hub& host) {
    host.offload(helper::launcher, [&] { thrown.get_future().wait(); }, {});
    host.offload(helper::launcher, [&] { ++ran; }, {});
    thrown.set_value();
    throw std::logic_error{"broken"};
  };
  EXPECT_THROW(run_broker(logic, as_nanny), std::logic_error);
  EXPECT_EQ(ran, 1);
}

} // namespace
} // namespace roost::testing
