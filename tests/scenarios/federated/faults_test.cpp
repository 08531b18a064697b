// Bad networks, killed processes, and peers that break the rules.

#include "actors/federation/records/keys.hpp"
#include "actors/federation/storage/outflow.hpp"
#include "actors/os/files.hpp"
#include "tests/scenarios/federated/federation.hpp"
#include "tests/scenarios/support/child_program.hpp"
#include "tests/scenarios/support/eventually.hpp"
#include "tools/fault_proxy/fault_proxy.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <csignal>
#include <random>

#include <fcntl.h>

namespace roost::scenario {
namespace {

using namespace literals;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::vector<std::string> four{"a", "b", "c", "d"};

fl::run_result hundred_rounds(bool bad_network) {
  federation world;
  std::optional<fault_proxy> proxy;
  std::mt19937_64 random{1};
  auto options = world.options(100, 4, 10'000);
  options.liveness = 1500ms;
  options.on_round = [&](const fl::round_result& result) {
    if (!proxy)
      return;
    proxy->set_rate(2_MB + random() % 30_MB);
    proxy->set_delay(std::chrono::microseconds{random() % 6000});
    if (result.round % 20 == 10)
      proxy->stall_all();
    if (result.round == 55)
      proxy->reset_all();
  };
  const fl::link server{options};
  if (bad_network)
    proxy.emplace(fault_options{.target = server.addresses().at(0),
                                .reset_every_bytes = 300_kB,
                                .stall_every_bytes = 1_MB,
                                .stall_time = 100ms});
  for (const auto& name : four) {
    world.invite(name, proxy ? proxy->address() : "");
    world.start_node(name);
  }
  auto result = result_of(server);
  for (std::uint32_t round = 1; round <= 100; ++round) {
    EXPECT_EQ(counted(result.history.at(round).training), four) << round;
    EXPECT_EQ(counted(result.history.at(round).evaluation), four) << round;
    for (const auto& name : four)
      EXPECT_EQ(world.times(name + "-train-" + std::to_string(round)), 1);
  }
  if (proxy) {
    EXPECT_GT(proxy->counts().resets, 50);
    EXPECT_GT(proxy->counts().stalls, 10);
  }
  return result;
}

TEST(BadNetwork, LosesNoneOf400UpdatesAndChangesNoBit) {
  const auto troubled = hundred_rounds(true);
  EXPECT_THAT(troubled.model.at("tally").values<std::int64_t>(), Each(100));
  EXPECT_TRUE(troubled.model == hundred_rounds(false).model);
}

TEST(BadNetwork, NeverTakesASlowNodeForDead) {
  federation world;
  auto options = world.options(1, 1, 100'000);
  options.liveness = 600ms; // Each transfer takes several times this, and so does each chunk.
  options.fraction_evaluate = 0;
  const fl::link server{options};
  const fault_proxy proxy{{.target = server.addresses().at(0), .bytes_per_second = 200_kB}};
  world.invite("a", proxy.address());
  world.start_node("a");
  EXPECT_THAT(counted(result_of(server).history.at(1).training), ElementsAre("a"));
  EXPECT_EQ(world.times("a-train-1"), 1);
}

/// A link and the nodes a and b as processes, with a behind a proxy.
class processes {
public:
  static constexpr std::uint64_t model_bytes = 8_MiB;
  static constexpr std::uint64_t update_bytes = model_bytes / 2 + 32_KiB;

  void start() {
    start_link();
    ASSERT_TRUE(eventually([&] { return std::filesystem::exists(world / "link/run"); }));
    proxy.emplace(fault_options{
        .target = fl::read_record<wire::fl_run>(world / "link/run")->addresses.at(0)});
    world.invite("a", proxy->address());
    world.invite("b");
    start_a();
    b_.emplace(std::vector<std::string>{os::own_executable(), "node", world.path(), "b"});
  }

  void kill_and_restart(bool the_link) {
    auto& victim = the_link ? link_ : a_;
    proxy->partition();
    ::kill(victim->pid(), SIGKILL);
    ASSERT_EQ(victim->await_exit().signal, SIGKILL);
    proxy->reset_all();
    proxy->set_rate(0);
    proxy->heal();
    // The victim's own children have to end by themselves.
    victims_.push_back(std::move(victim));
    the_link ? start_link() : start_a();
  }

  std::string final_hash() {
    for (auto* each : {link_.get(), a_.get(), &*b_})
      EXPECT_EQ(each->await_exit().exit_code, 0) << each->err();
    const auto history = fl::status(world / "link").history;
    for (std::size_t round = 1; round <= 3; ++round)
      EXPECT_THAT(counted(history.at(round).evaluation), ElementsAre("a", "b"));
    return history.at(3).model_hash;
  }

  federation world;
  std::optional<fault_proxy> proxy;

private:
  void start_link() {
    link_ = std::make_unique<child_program>(
        std::vector<std::string>{os::own_executable(), "link", world.path()});
  }
  void start_a() {
    a_ = std::make_unique<child_program>(
        std::vector<std::string>{os::own_executable(), "node", world.path(), "a"});
  }

  std::unique_ptr<child_program> link_;
  std::unique_ptr<child_program> a_;
  std::optional<child_program> b_;
  std::vector<std::unique_ptr<child_program>> victims_;
};

/// The run is held at `step`. Then `go_on` brings it to the moment of the kill.
struct stage {
  const char* name;
  const char* step;
  void (*go_on)(processes&, const char* step) = nullptr;
};

void until_downloading(processes& run, const char* step) {
  run.proxy->set_rate(2_MB);
  run.world.release(step);
  ASSERT_TRUE(eventually([&] {
    const auto arrived = bytes_in(run.world / "a/node-files", "model-");
    return (arrived > 1_MiB && arrived < processes::model_bytes) ||
           run.world.times("a-evaluate-1") > 0;
  }));
}

void until_held_by_the_node(processes& run, const char* step) {
  run.proxy->partition();
  run.world.release(step);
  ASSERT_TRUE(eventually([&] {
    return fl::read_record<wire::fl_held>(run.world / "a/held")->outcome.task.round == 2;
  }));
}

void until_uploading(processes& run, const char* step) {
  run.proxy->set_rate(1500_kB);
  run.world.release(step);
  ASSERT_TRUE(eventually([&] {
    return bytes_in(run.world / "link/inbox/000002-train", "a@") >= 1_MiB ||
           run.world.times("combine-2") > 0;
  }));
}

void until_stored(processes& run, const char* /*step*/) {
  ASSERT_TRUE(eventually(
      [&] { return std::filesystem::exists(run.world / "link/inbox/000002-train/a@receipt"); }));
}

const std::array stages{stage{"Opening", "configure-2"},
                        stage{"Downloading", "central-1", until_downloading},
                        stage{"Training", "a-train-2"},
                        stage{"HeldByTheNode", "a-train-2", until_held_by_the_node},
                        stage{"Uploading", "a-train-2", until_uploading},
                        stage{"Stored", "b-train-2", until_stored},
                        stage{"Aggregating", "combine-2"},
                        stage{"Checkpointed", "central-2"},
                        stage{"Evaluating", "a-evaluate-2"},
                        stage{"Recorded", "report-2"}};

void expect_to_survive(bool kill_the_link) {
  processes clean;
  clean.start();
  const auto expected = clean.final_hash();
  for (const auto& at : stages) {
    SCOPED_TRACE(at.name);
    processes run;
    run.world.hold(at.step);
    run.start();
    run.world.await(at.step);
    if (at.go_on != nullptr)
      at.go_on(run, at.step);
    run.kill_and_restart(kill_the_link);
    run.world.release(at.step);
    EXPECT_EQ(run.final_hash(), expected);
    const bool work_was_lost = !kill_the_link && std::string_view{at.name} == "Training";
    EXPECT_EQ(run.world.times("a-train-2"), work_was_lost ? 2 : 1);
    EXPECT_EQ(run.world.times("b-train-2"), 1);
    // Less is sent again than had arrived of an interrupted transfer.
    const auto sent = run.proxy->counts();
    EXPECT_LT(sent.bytes_to_target, 3 * processes::update_bytes + 1_MiB);
    EXPECT_LT(sent.bytes_from_target,
              4 * processes::model_bytes +
                  (at.go_on == until_downloading ? 1_MiB : processes::model_bytes));
  }
}

TEST(Killed, ALinkResumesFromEachStageOfARound) {
  expect_to_survive(true);
}

TEST(Killed, ANodeResumesFromEachStageOfARound) {
  expect_to_survive(false);
}

/// Holds a's key, calls itself b, and answers the first order with a script of the test's.
class scripted_node final : public role {
public:
  using script = std::function<void(
      const wire::fl_task&, const std::function<void(const wire::fl_message&, std::string)>&)>;

  scripted_node(const federation& world, script answer)
      : key_{fl::read_invitation(world / "a.invitation")}, answer_{std::move(answer)} {
    run_broker(*this, {.self = {.kind = peer_kind::node, .id = 5, .name = "b"}});
  }

  error reason; ///< Why the link closed the channel, if it did.

private:
  void start(hub& host) override {
    host_ = &host;
    host.dial({.find = [this] { return route{key_.addresses, key_.key, 0, key_.key_name}; },
               .patience = patience});
  }
  void opened(channel_id /*channel*/, const peer_info& /*peer*/) override {}
  void received(channel_id channel, wire::message&& message,
                std::span<const std::byte> /*payload*/) override {
    const auto inner = fl::unwrapped(message);
    const auto* order = std::get_if<wire::fl_order>(&inner);
    if (order != nullptr && order->duty != wire::fl_duty::work)
      host_->quit();
    else if (order != nullptr)
      answer_(order->work.task, [&](const wire::fl_message& what, std::string bytes) {
        const auto owner = std::make_shared<const std::string>(std::move(bytes));
        host_->send_bulk(channel, fl::wrapped(what), {owner, std::as_bytes(std::span{*owner})});
      });
  }
  void closed(channel_id /*channel*/, const error& why) override {
    reason = why;
    host_->quit();
  }
  std::optional<time_point> settle() override { return std::nullopt; }

  fl::invitation key_;
  script answer_;
  hub* host_ = nullptr;
};

/// Why a's answer was not counted in a round that b completes.
std::string verdict_on(const scripted_node::script& answer) {
  federation world;
  auto options = world.options(1, 2);
  options.fraction_evaluate = 0;
  options.liveness = 3s;
  const fl::link server{options};
  world.hold("b-train-1");
  world.invite("a");
  world.start_node("b");
  const scripted_node rogue{world, answer};
  EXPECT_TRUE(eventually([&] { return bytes_in(world / "link/inbox/000001-train") == 0; }));
  world.release("b-train-1");
  const auto result = result_of(server);
  EXPECT_THAT(counted(result.history.at(1).training), ElementsAre("b"));
  EXPECT_THAT(result.model.at("tally").values<std::int64_t>(), ElementsAre(0, 4, 0, 0));
  return result.history.at(1).training.nodes.at(0).absence;
}

TEST(RogueNode, CannotAnswerAsAnotherOrGetABadUpdatePastTheLink) {
  const scratch_folder folder;
  auto poisoned = model_of(1000);
  poisoned["w"].edit<float>()[999] = std::nanf("");
  fl::save(folder / "update", poisoned);
  const auto file = fl::identify(folder / "update");
  const auto verdict = verdict_on([&](const auto& task, const auto& send) {
    send(wire::fl_offer{{task, {}, 1, {}, file.hash, file.bytes}}, "");
    send(wire::fl_chunk{file.hash, 0}, *fl::contents_of(folder / "update"));
    send(wire::fl_commit{file.hash}, "");
  });
  EXPECT_THAT(verdict, AllOf(HasSubstr("node a is rejected"), HasSubstr("'w' holds NaN")));
}

TEST(RogueNode, CannotFillTheLinksDisk) {
  for (const auto announced : {1_TiB, std::uint64_t{4000}}) {
    const auto verdict = verdict_on([&](const auto& task, const auto& send) {
      std::string hash;
      for (const char digit : std::string{"0123456789"}) {
        hash.assign(32, digit);
        send(wire::fl_offer{{task, {}, 1, {}, hash, announced}}, "");
        send(wire::fl_chunk{hash, 0}, std::string(3000, 'x'));
        send(wire::fl_chunk{hash, 1_GiB}, "x");
      }
      send(wire::fl_chunk{hash, 3000}, std::string(1_MiB, 'x'));
    });
    EXPECT_THAT(verdict, HasSubstr(announced == 4000 ? "longer than was announced"
                                                     : "an update of this model has at most"));
  }
}

/// While it lives, the link's disk writer blocks at its next status: opening a file for writing
/// waits for whoever holds a lease on it.
class stalled_disk {
public:
  /// Waits until the status shows the node at that stage, after which the link has none to write.
  stalled_disk(const federation& world, const std::string& node, const std::string& stage) {
    EXPECT_TRUE(eventually([&] {
      return std::ranges::any_of(fl::status(world / "link").nodes, [&](const auto& each) {
        return each.node == node && each.stage == stage;
      });
    }));
    draft_ = os::open_file(world / "link/.status", O_RDONLY | O_CREAT);
    ::fcntl(draft_.get(), F_SETSIG, SIGURG); // The lease's own signal would end this process.
    EXPECT_EQ(::fcntl(draft_.get(), F_SETLEASE, F_RDLCK), 0);
  }

  [[nodiscard]] bool blocks() const { return ::fcntl(draft_.get(), F_GETLEASE) == F_UNLCK; }

private:
  os::descriptor draft_;
};

TEST(StalledDisk, StopsNoHeartbeatOrOtherNodeAndHoldsAnUploadToItsCredit) {
  constexpr auto window_bytes = fl::transfer_limits{}.window_bytes_max;
  federation world;
  auto options = world.options(1, 1, (window_bytes + 8_MiB) / sizeof(float));
  options.fraction_evaluate = 0;
  options.liveness = 3s;
  const fl::link server{options};
  const fault_proxy proxy{{.target = server.addresses().at(0)}};
  world.invite("a", proxy.address());
  world.invite("b");
  world.hold("a-train-1");
  world.start_node("a");
  {
    const stalled_disk disk{world, "a", "working"};
    world.start_node("b");
    ASSERT_TRUE(eventually([&] { return disk.blocks(); }));
    world.release("a-train-1");
    world.await("b-train-1");
    ASSERT_TRUE(eventually([&] { return proxy.counts().bytes_to_target > window_bytes - 1_MiB; }));
    const auto since = std::chrono::steady_clock::now();
    for (auto heard = since; heard < since + options.liveness / 2;
         heard = std::chrono::steady_clock::now()) {
      const auto before = proxy.counts().bytes_from_target;
      ASSERT_TRUE(eventually([&] { return proxy.counts().bytes_from_target > before; }, 10s));
    }
    EXPECT_LT(proxy.counts().bytes_to_target, window_bytes + 1_MiB);
    EXPECT_TRUE(disk.blocks());
  }
  EXPECT_THAT(counted(result_of(server).history.at(1).training), ElementsAre("a", "b"));
}

TEST(StalledDisk, ANodeThatIgnoresItsCreditIsDisconnected) {
  constexpr auto update_bytes = fl::transfer_limits{}.window_bytes_max + 8_MiB;
  federation world;
  const fl::link server{world.options(1, 1, update_bytes / sizeof(float))};
  world.invite("a");
  world.hold("b-train-1");
  world.start_node("b");
  const stalled_disk disk{world, "b", "working"};
  const scripted_node rogue{world, [&](const auto& task, const auto& send) {
                              ASSERT_TRUE(eventually([&] { return disk.blocks(); }));
                              const std::string hash(32, 'a');
                              send(wire::fl_offer{{task, {}, 1, {}, hash, update_bytes}}, "");
                              for (std::uint64_t at = 0; at < update_bytes; at += 1_MiB)
                                send(wire::fl_chunk{hash, at}, std::string(1_MiB, 'x'));
                            }};
  EXPECT_EQ(rogue.reason.kind(), "limit_exceeded");
}

TEST(Access, AnUninvitedNodeAndOneWithAnothersNameAreRefused) {
  federation world;
  const fl::link server{world.options(1, 2)};
  fl::invite(world / "elsewhere", "x", world / "x.invitation", server.addresses().at(0));
  world.invite("a");
  world.invite("b");
  auto forged = *fl::contents_of(world / "a.invitation");
  const auto own_name = fl::read_invitation(world / "a.invitation").key_name;
  forged.replace(forged.find(own_name), own_name.size(),
                 fl::read_invitation(world / "b.invitation").key_name);
  fl::write_durably(world / "a.invitation", forged);
  EXPECT_EQ(failure_of(world.start_node("x")).kind(), "access_denied");
  EXPECT_EQ(failure_of(world.start_node("a")).kind(), "access_denied");
}

TEST(Access, ARevokedNodeIsPutOutAtOnceAndTheRoundGoesOn) {
  federation world;
  const fl::link server{world.options(2, 2)};
  world.hold("a-train-1");
  world.hold("b-train-2");
  const auto& revoked = world.start_node("a");
  world.start_node("b");
  world.await("a-train-1");
  fl::revoke(world / "link", "a");
  EXPECT_THAT(failure_of(revoked).message(), HasSubstr("revoked"));
  EXPECT_EQ(failure_of(world.start_node("a")).kind(), "access_denied");
  world.release("b-train-2");
  const auto history = result_of(server).history;
  EXPECT_EQ(history.at(1).training.nodes.at(0).failure.kind(), "access_denied");
  EXPECT_EQ(history.at(2).training.nodes.size(), 1);
}

} // namespace
} // namespace roost::scenario
