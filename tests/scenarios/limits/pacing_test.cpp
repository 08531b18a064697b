// A client that submits faster than the cluster works.

#include "actors/client/pacing.hpp"
#include "actors/scheduler/core.hpp"
#include "tests/scenarios/support/outcomes.hpp"

#include <roost/client.hpp>

#include <gmock/gmock.h>

#include <future>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace testing;

constexpr peer_id producer = 7;
constexpr std::uint64_t room_for = 10;

/// Joins a session to a scheduler without hosts, where a task ends only by being cancelled.
class direct_port : public client_port {
public:
  void wake() override {
    const std::scoped_lock held{mutex_};
    for (auto& each : session->take_messages()) {
      questions += std::holds_alternative<wire::ask_room>(each) ? 1 : 0;
      scheduler_.from_client(session->id(), std::move(each), {});
    }
    scheduler_.settle({});
    scheduler_.validate();
    for (auto& each : std::exchange(scheduler_.out.messages, {}))
      session->receive(each.message);
    session->notify();
  }
  peer_id store(object_id /*id*/, std::span<const std::span<const std::byte>> /*all*/) override {
    throw std::logic_error{"nothing is stored"};
  }
  std::variant<loaded_object, load_failure> load(const wire::source& /*source*/) override {
    throw std::logic_error{"nothing is stored"};
  }
  [[nodiscard]] submitter on_behalf_of() const override {
    return {.parent = parent, .holds_slot = true};
  }
  wire::environment environment() override { return {}; }
  void report(const wire::waiting& waits) override { lends_slot = waits.lends_slot; }

  client_session* session = nullptr;
  task_id parent;
  std::atomic<int> questions = 0;
  std::atomic<bool> lends_slot = false;

private:
  std::recursive_mutex mutex_;
  scheduler::core scheduler_{{.intake_bytes_max = room_for * scheduler::intake::bytes_each}};
};

class Pacing : public Test {
protected:
  Pacing() { port->session = session.get(); }

  future_handle submit(std::string arguments = {}) {
    auto future = session->mint();
    session->submit({.function = "f"}, {{.id = future->id(), .arguments = std::move(arguments)}},
                    {&future, 1});
    return future;
  }

  /// Nobody holds their futures.
  void fill(std::uint64_t count = room_for) {
    for (std::uint64_t i = 0; i < count; ++i)
      ids.push_back(submit()->id());
  }

  std::future<void> start_to_wait() {
    auto waiter = std::async(std::launch::async, [this] { await_room(*session, {}, 1h); });
    EXPECT_TRUE(eventually([this] { return port->questions > 3; }));
    EXPECT_EQ(waiter.wait_for(0s), std::future_status::timeout);
    return waiter;
  }

  std::string state() {
    return session->ask<wire::room>(wire::ask_room{}, {}).is_full ? "full" : "open";
  }

  std::shared_ptr<direct_port> port = std::make_shared<direct_port>();
  std::shared_ptr<client_session> session = std::make_shared<client_session>(producer, port);
  std::vector<task_id> ids;
};

TEST_F(Pacing, AsksOnceWhileThereIsRoom) {
  fill(room_for - 1);
  await_room(*session);
  EXPECT_EQ(port->questions, 1);
  EXPECT_FALSE(port->lends_slot);
}

TEST_F(Pacing, HoldsAProducerUntilATaskEndsThoughItKeepsNoFuture) {
  fill();
  const auto waiter = start_to_wait();
  session->send(wire::cancel{{ids[0]}});
  EXPECT_EQ(waiter.wait_for(patience), std::future_status::ready);
}

TEST_F(Pacing, CountsTheBytesOfArguments) {
  const auto heavy = submit(std::string(room_for * scheduler::intake::bytes_each, 'x'));
  EXPECT_EQ(state(), "full");
  session->send(wire::cancel{{heavy->id()}});
  EXPECT_EQ(state(), "open");
}

TEST_F(Pacing, CountsATaskOnceAndOnlyAgainstItsOwnClient) {
  fill(room_for - 1);
  session->send(wire::submit{.spec = {.function = "f"}, .calls = {{ids[0]}, {{producer + 1, 1}}}});
  EXPECT_EQ(state(), "open");
}

TEST_F(Pacing, EndsTheWaitWhenTheClientIsClosedOrInterrupted) {
  fill();
  const auto waiter = start_to_wait();
  await_room(*session, [] { return true; });
  session->close(cancelled{{}, "closed"});
  EXPECT_EQ(waiter.wait_for(patience), std::future_status::ready);
}

TEST_F(Pacing, ATaskLendsItsSlotWhileItWaits) {
  port->parent = {1, 1};
  fill();
  const auto waiter = start_to_wait();
  EXPECT_TRUE(port->lends_slot);
  session->send(wire::cancel{ids});
  waiter.wait();
  EXPECT_FALSE(port->lends_slot);
}

TEST_F(Pacing, ATaskGoesOnWhenNoneOfItsTasksEnds) {
  port->parent = {1, 1};
  fill();
  await_room(*session, {}, 100ms);
  EXPECT_EQ(state(), "full");
}

TEST_F(Pacing, RefusesAClientThatDoesNotWait) {
  fill(2 * room_for);
  EXPECT_FALSE(submit()->done());
  EXPECT_EQ(as<limit_exceeded>(submit()->outcome().error).limit,
            2 * room_for * scheduler::intake::bytes_each);
  session->send(wire::cancel{ids});
  EXPECT_FALSE(submit()->done());
}

std::size_t size_of(std::string_view text) {
  return text.size();
}
ROOST_TASK(size_of);

void occupy() {
  std::this_thread::sleep_for(1h);
}
ROOST_TASK(occupy);

TEST(SlowPacing, SlowsAProducerOfTwoGibibytesAndLosesNothing) {
  const auto cluster = client::local({.workers = 1});
  const auto blocker = cluster.submit(occupy);
  const std::string text(60'000, 'x');
  constexpr std::size_t count = 37'000;
  std::atomic<std::size_t> submitted = 0;
  auto sizes = std::async(std::launch::async, [&] {
    std::vector<future<std::size_t>> all;
    for (; submitted < count; ++submitted)
      all.push_back(cluster.submit(size_of, text));
    return cluster.gather(all);
  });
  EXPECT_TRUE(eventually([&] { return submitted * text.size() > 2_GiB - 32_MiB; }, 200s));
  EXPECT_FALSE(eventually([&] { return submitted * text.size() > 2_GiB + 32_MiB; }, 3s));
  blocker.cancel();
  EXPECT_THAT(sizes.get(), AllOf(SizeIs(count), Each(text.size())));
}

} // namespace
} // namespace roost::scenario
