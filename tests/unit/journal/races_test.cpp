// Orders of events that chance seldom brings about, played to a real scheduler step by step.

#include "actors/journal/recorder.hpp"
#include "actors/scheduler/scheduler_actor.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace roost::journal {
namespace {

const peer_info nanny{peer_kind::nanny, 1, "a"};
const peer_info caller{peer_kind::client, 2};
const wire::offer offer{.name = "a", .host = "here", .slots = 1, .memory = 1 << 30};

/// One life of a scheduler. Each peer's channel has the peer's id.
class stage : hub, disk {
public:
  explicit stage(std::string journal = write({.era = 1})) : bytes{std::move(journal)} {
    logic.start(*this);
    settle();
  }

  /// Until all is committed.
  void settle() {
    for (logic.settle(); committed_; logic.settle()) {
      std::exchange(committed_, {})({});
      now_ += std::chrono::milliseconds{10};
    }
  }

  void hear(const peer_info& who, wire::message message) {
    logic.received(who.id, std::move(message), {});
  }

  void join(const peer_info& who) {
    logic.opened(who.id, who);
    if (who.kind == peer_kind::nanny)
      hear(who, offer);
    settle();
  }

  void resume(const peer_info& who, wire::resume state, const std::vector<wire::message>& again) {
    logic.opened(who.id, who);
    state.resent = again.size();
    hear(who, std::move(state));
    for (const auto& each : again)
      hear(who, each);
    settle();
  }

  template <class Message>
  std::vector<Message> told(const peer_info& who) {
    std::vector<Message> found;
    for (const auto& each : sent[who.id])
      if (const auto* one = std::get_if<Message>(&each))
        found.push_back(*one);
    return found;
  }

  std::string bytes;
  std::map<channel_id, std::vector<wire::message>> sent;
  std::map<channel_id, error> farewells;

private:
  scheduler_settings settings_{.open = [](hub&) {}};
  std::unique_ptr<scheduler_role> scheduler_ = make_scheduler(settings_);
  std::function<void(const error&)> committed_;
  time_point now_{std::chrono::hours{1}};

public:
  recorder logic{*scheduler_, *this, std::chrono::minutes{1}};

private:
  std::string take_contents() override {
    auto whole = read(bytes, "staged");
    ++whole.generation;
    return bytes = write(whole);
  }
  void append(hub& /*host*/, std::string commit, std::function<void(const error&)> done) override {
    bytes += commit;
    committed_ = std::move(done);
  }

  void send(channel_id to, wire::message&& message) override {
    sent[to].push_back(std::move(message));
  }
  void close(channel_id channel, const error& reason) override {
    farewells.emplace(channel, reason);
  }
  [[nodiscard]] time_point now() const override { return now_; }

  [[noreturn]] static void unused() { throw std::logic_error{"the scheduler has no need of that"}; }
  channel_id adopt(os::descriptor /*socket*/) override { unused(); }
  std::vector<std::string> listen(const std::string& /*address*/,
                                  const std::string& /*key*/) override {
    unused();
  }
  channel_id dial(dial_options /*options*/) override { unused(); }
  void send_bulk(channel_id /*to*/, wire::message /*message*/, bulk /*payload*/) override {
    unused();
  }
  void watch(int /*descriptor*/, std::function<void()> /*readable*/) override { unused(); }
  void unwatch(int /*descriptor*/) override { unused(); }
  void offload(helper /*who*/, std::function<void()> /*work*/,
               std::function<void(const error&)> /*done*/) override {
    unused();
  }
  void quit() override { unused(); }
};

TEST(Race, APeerThatWasGivenUpDoesNotGetBackInThroughARestart) {
  stage first;
  first.join(caller);
  first.logic.closed(caller.id, host_lost{{}, "silence"});
  first.settle();
  first.join(caller); // The scheduler dies before it reads the `resume` that follows.
  const auto welcomes = first.told<wire::welcome>(caller);
  ASSERT_EQ(welcomes.size(), 2U);

  stage second{first.bytes};
  second.resume(caller, {.era = welcomes[0].era, .received = 1}, {});
  EXPECT_TRUE(second.farewells[caller.id].is<data_lost>());

  stage control{first.bytes};
  control.resume(caller, {.era = welcomes[1].era, .received = 1}, {});
  EXPECT_TRUE(control.farewells.empty());
}

TEST(Race, ATaskCancelledAsItEndsIsNotRerunAfterARestart) {
  const task_id id{caller.id, 1};
  const wire::submit task{.spec = {.function = "f", .cpus = 1}, .calls = {{.id = id}}};
  stage first;
  first.join(nanny);
  first.join(caller);
  first.hear(caller, task);
  first.settle();
  const auto state_of = [&](const peer_info& who) {
    return wire::resume{.era = first.told<wire::welcome>(who).at(0).era, .received = 1};
  };

  // Without a commit, it heard the cancellation and the report, and had the value dropped.
  stage second{first.bytes};
  auto host = state_of(nanny);
  host.offer = offer;
  second.resume(nanny, host,
                {offer, wire::report{.lease = first.told<wire::assign>(nanny).at(0).lease.id,
                                     .id = id,
                                     .outcome = {.stored_bytes = 1 << 20},
                                     .attempt = 1}});
  second.resume(caller, state_of(caller), {task, wire::cancel{{id}}});
  EXPECT_TRUE(second.told<wire::assign>(nanny).empty());
  const auto outcomes = second.told<wire::finished>(caller);
  ASSERT_EQ(outcomes.size(), 1U);
  EXPECT_TRUE(outcomes[0].outcome.error.is<cancelled>());
}

TEST(Race, AGangThatWasStoppedForAForgottenCauseStartsAgain) {
  const wire::submit gang{.spec = {.function = "f", .gang = {.size = 1}},
                          .calls = {{.id = {caller.id, 1}}}};
  stage first;
  first.join(nanny);
  first.join(caller);
  first.hear(caller, gang);
  first.settle();
  const auto member = first.told<wire::assign>(nanny).at(0);

  stage second{first.bytes};
  second.resume(nanny,
                {.era = first.told<wire::welcome>(nanny).at(0).era, .received = 1, .offer = offer},
                {offer, wire::report{.lease = member.lease.id,
                                     .id = member.tasks.at(0).id,
                                     .outcome = {.error = cancelled{}},
                                     .attempt = 1}});
  second.resume(caller, {.era = first.told<wire::welcome>(caller).at(0).era, .received = 1},
                {gang});
  EXPECT_TRUE(second.told<wire::finished>(caller).empty());
  EXPECT_EQ(second.told<wire::assign>(nanny).size(), 1U);
}

TEST(Race, NewsOfAnActorDoesNotFollowTheEndOfItsHost) {
  const object_id root{caller.id, 1};
  const object_id actor{caller.id, 2};
  stage only;
  only.join(nanny);
  only.join(caller);
  only.hear(caller, wire::spawn{.nodes = {{.id = root},
                                          {.id = actor,
                                           .parent = root,
                                           .spec = {.function = "a", .is_actor = true}}}});
  only.hear(caller, wire::subscribe{actor, true});
  only.settle();
  only.hear(nanny, wire::actor_up{only.told<wire::assign>(nanny).at(0).tasks.at(0).id});
  only.logic.closed(nanny.id, host_lost{{}, "silence"});
  only.settle();

  const auto& heard = only.sent[caller.id];
  const auto names_the_host = [](const wire::message& x) {
    const auto* news = std::get_if<wire::actor_news>(&x);
    return news != nullptr && news->nanny.peer == nanny.id;
  };
  const auto gone = std::ranges::find(heard, wire::message{wire::peer_gone{nanny.id}});
  ASSERT_NE(gone, heard.end());
  EXPECT_TRUE(std::any_of(heard.begin(), gone, names_the_host));
  EXPECT_TRUE(std::none_of(gone, heard.end(), names_the_host));
}

} // namespace
} // namespace roost::journal
