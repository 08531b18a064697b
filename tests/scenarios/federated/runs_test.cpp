// Rounds as a user sees them: quorum and deadline, nodes that fail, simulations, and the command.

#include "actors/os/files.hpp"
#include "tests/scenarios/federated/federation.hpp"
#include "tests/scenarios/support/child_program.hpp"
#include "tests/scenarios/support/eventually.hpp"

#include <gmock/gmock.h>

#include <filesystem>

namespace roost::scenario {
namespace {

using namespace literals;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

/// Long enough for a busy machine to train three tiny updates.
constexpr auto deadline = 8s;

std::string refusal_of(fl::link_options options) {
  try {
    const fl::link server{std::move(options)};
  } catch (const error& failure) {
    return failure.message();
  }
  return "it was not refused";
}

TEST(Quorum, ARoundClosesOnItsDeadlineAndALateUpdateStaysOutOfTheNext) {
  federation world;
  auto options = world.options(2, 4);
  options.quorum = 3;
  options.deadline = deadline;
  // The link has closed round 1 and not yet opened the next, so d finishes, stores and offers.
  options.evaluate = [&](std::uint32_t round, const fl::tensors&) {
    if (round == 1) {
      world.release("d-train-1");
      EXPECT_TRUE(eventually([&] { return std::filesystem::exists(world / "d/held"); }));
    }
    return fl::metric_map{};
  };
  const fl::link server{options};
  world.hold("d-train-1");
  for (const auto* name : {"a", "b", "c", "d"})
    world.start_node(name);
  const auto [model, history] = result_of(server);
  EXPECT_THAT(counted(history.at(1).training), ElementsAre("a", "b", "c"));
  EXPECT_EQ(history.at(1).training.nodes.at(3).absence, "still training");
  EXPECT_THAT(counted(history.at(2).training), ElementsAre("a", "b", "c", "d"));
  EXPECT_EQ(history.at(2).training.nodes.at(3).metrics.at("calls"), 2);
  EXPECT_THAT(model.at("tally").values<std::int64_t>(), ElementsAre(2, 2, 2, 1));
}

TEST(Quorum, TooFewNodesAreNamedAndTheirUpdatesServeTheNextTry) {
  federation world;
  auto options = world.options(1, 2);
  options.quorum = 3;
  options.deadline = deadline;
  options.liveness = 3s;
  {
    const fl::link server{options};
    world.invite("c");
    world.invite("d");
    world.start_node("a");
    world.start_node("b");
    const auto failure = failure_of(server);
    ASSERT_EQ(failure.kind(), "quorum_not_met");
    EXPECT_THAT(failure.get_if<quorum_not_met>()->missing,
                ElementsAre(FieldsAre("c", "not connected"), FieldsAre("d", "not connected")));
    EXPECT_EQ(fl::status(world / "link").failure, failure);
  }
  fl::revoke(world / "link", "d");
  options.deadline = 0s;
  const fl::link server{options};
  world.start_node("c");
  EXPECT_THAT(counted(result_of(server).history.at(1).training), ElementsAre("a", "b", "c"));
  EXPECT_EQ(world.times("a-train-1"), 1);
}

TEST(Failures, ReachTheLinkAsTheNodesTypedErrorAndTheNodeStays) {
  struct failing {
    std::string fault;
    const char* kind;
    const char* words;
  };
  const std::vector<failing> all{
      {"crash", "worker_crashed", "SIGSEGV"},
      {"leak", "memory_budget_exceeded", "64 MiB"},
      {"missing", "invalid_request", "node missing is rejected: the tensor 'tally' is missing"},
      {"nan", "invalid_request", "node nan is rejected: the tensor 'w' holds NaN"},
      {"negative", "invalid_request", "negative: -1"},
      {"shape", "invalid_request", "'w' has the shape [2]"},
      {"stall", "time_limit_exceeded", "3s"},
      {"throw", "task_failed", "no data today"}};
  federation world;
  auto options = world.options(2, 9, 5000);
  options.compression = fl::compression::int8;
  const fl::link server{options};
  for (const auto& each : all)
    world.start_node(each.fault,
                     {.parameters = {{"fault", each.fault}},
                      .limits = {.memory = 64_MiB, .time_limit = each.fault == "stall" ? 3s : 1h},
                      .share_errors = true});
  world.start_node("well");
  const auto history = result_of(server).history;
  EXPECT_THAT(counted(history.at(1).training), ElementsAre("well"));
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto& failure = history.at(1).training.nodes.at(i).failure;
    EXPECT_EQ(failure.kind(), all[i].kind);
    EXPECT_THAT(failure.message(), HasSubstr(all[i].words));
    EXPECT_EQ(failure.context().host, all[i].fault);
    EXPECT_THAT(history.at(2).training.nodes.at(i).metrics, ::testing::Contains(Pair("calls", 1)))
        << "a failed task changes no state";
  }
}

TEST(Failures, KeepTheirTextOnTheNodeByDefault) {
  federation world;
  const fl::link server{world.options(1, 2)};
  world.start_node("a", {.parameters = {{"fault", std::string{"throw"}}}});
  world.start_node("b");
  const auto failure = result_of(server).history.at(1).training.nodes.at(0).failure;
  EXPECT_THAT(failure.message(),
              AllOf(HasSubstr("threw std::runtime_error"), ::testing::Not(HasSubstr("no data"))));
  EXPECT_THAT(os::read_file(world / "a/errors.log").value_or(""), HasSubstr("no data today"));
}

TEST(Failures, ZeroTotalWeightLeavesTheModelAlone) {
  federation world;
  const fl::link server{world.options(1, 1)};
  world.start_node("a", {.parameters = {{"fault", std::string{"weightless"}}}});
  EXPECT_THAT(failure_of(server).message(), HasSubstr("total weight"));
  EXPECT_TRUE(fl::load(world / "link/model.safetensors") == model_of(1000));
  EXPECT_EQ(fl::status(world / "link").history.size(), 1);
}

TEST(Failures, ANodeWithoutALinkGivesUpAfterItsPatience) {
  federation world;
  const fl::link server{world.options(1, 1)};
  server.stop();
  EXPECT_EQ(failure_of(server).kind(), "cancelled");
  EXPECT_THAT(failure_of(world.start_node("a", {.patience = 200ms})).message(),
              AllOf(HasSubstr("node a found no link"), ::testing::Not(HasSubstr("scheduler"))));
}

TEST(Simulation, SamplesNodesAndGivesEachItsPartAndTheRoundsConfiguration) {
  const federation world;
  auto options = world.options(6, 1);
  options.directory.clear();
  options.fraction_train = 0.5;
  options.configure = [](std::uint32_t round) {
    return fl::settings{{"rate", std::int64_t{round}}};
  };
  const auto history =
      fl::simulate(walker, options,
                   {.parts = fl::iid_partition(70, 10), .parameters = {{"folder", world.path()}}})
          .history;
  for (std::uint32_t round = 1; round <= 6; ++round) {
    EXPECT_EQ(counted(history.at(round).training).size(), 5);
    EXPECT_EQ(history.at(round).training.nodes.at(0).num_examples, 7);
    EXPECT_EQ(history.at(round).training.metrics.at("rate"), round);
    EXPECT_EQ(counted(history.at(round).evaluation).size(), 10);
  }
  EXPECT_NE(counted(history.at(1).training), counted(history.at(2).training));
}

TEST(Directory, OfFormatVersion1IsResumedWithItsStrategysState) {
  const federation world;
  std::filesystem::copy(FIXTURES "/version-1", world / "link",
                        std::filesystem::copy_options::recursive);
  auto options = world.options(2, 1, 4);
  options.liveness = 100ms;
  EXPECT_THAT(refusal_of(options), HasSubstr("a run of the strategy FedAvgM"));
  const auto method = options.strategy = fl::make_strategy("FedAvgM", {{"server_momentum", 0.5}});
  options.model = model_of(5);
  EXPECT_THAT(refusal_of(options), HasSubstr("a run of another model"));
  options.model = {};
  options.listen = "127.0.0.1:0"; // Not where the fixture listened, so its port is not reused.
  const auto [model, history] = result_of(fl::link{options});
  EXPECT_THAT(model.at("w").values<float>(), ElementsAre(2.5, 2.5, 2.5, 2.5));
  EXPECT_THAT(method->state.at("momentum/w").values<double>(), ElementsAre(-1.5, -1.5, -1.5, -1.5));
  EXPECT_THAT(history.at(2).training.metrics, ElementsAre(Pair("loss", 0.5)));
}

TEST(Directory, ResumesARunThatItsOwnCallbackStopped) {
  federation world;
  auto options = world.options(3, 1);
  std::optional<fl::link> server;
  options.on_round = [&](const fl::round_result& done) {
    if (done.round == 1)
      server->stop();
  };
  server.emplace(options);
  world.start_node("a");
  EXPECT_EQ(failure_of(*server).kind(), "cancelled");
  EXPECT_EQ(fl::status(world / "link").state, "stopped");
  EXPECT_EQ(result_of(fl::link{options}).history.at(3).training.metrics.at("calls"), 3);
}

TEST(Directory, ServesOneLinkAtATime) {
  const federation world;
  const fl::link server{world.options(1, 1)};
  EXPECT_THAT(refusal_of(world.options(1, 1)), HasSubstr("already running"));
}

TEST(Command, RunsAFederationAndShowsItsProgress) {
  const federation world;
  const auto roost = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {ROOST_COMMAND, "fl"});
    return std::make_unique<child_program>(words, launch_options{.directory = world.path()});
  };
  const auto output_of = [&](std::vector<std::string> words, int status = 0) {
    const auto program = roost(std::move(words));
    EXPECT_EQ(program->await_exit().exit_code, status) << program->err();
    return program->out() + program->err();
  };
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  fl::save(world / "initial", model_of(5000));
  EXPECT_THAT(output_of({"link", "--state", "run"}, 2), HasSubstr("no initial model"));
  EXPECT_THAT(output_of({"status", "--state", "run"}, 2), HasSubstr("no link has run"));

  const auto server =
      roost({"link",       "--state",  "run",         "--model",  "initial",
             "--rounds",   "2",        "--min-nodes", "2",        "--quorum=1",
             "--strategy", "FedAdam",  "--param",     "eta=0.5",  "--compression",
             "int8",       "--config", "rate=0.25",   "--config", "folder=" + world.path(),
             "--",         self,       "answer"});
  ASSERT_TRUE(
      eventually([&] { return server->err().find("link.listening") != std::string::npos; }));
  EXPECT_EQ(output_of({"invite", "a", "--state", "run"}), "a.invitation\n");
  output_of({"invite", "b", "--state", "run", "--output", "b.json"});
  world.hold("a-train-2");
  const auto a =
      roost({"node", "--invitation", "a.invitation", "--state", "a", "--", self, "answer"});
  const auto b =
      roost({"node", "--invitation", "b.json", "--state", "b", "--", "sh", "-c", "exit 7"});
  world.await("a-train-2");
  EXPECT_TRUE(eventually([&] {
    return ::testing::Value(
        output_of({"status", "--state", "run"}),
        AllOf(HasSubstr("Round 2 of 2: training"), ContainsRegex("a +yes +working")));
  }));
  world.release("a-train-2");
  for (auto* each : {server.get(), a.get(), b.get()})
    EXPECT_EQ(each->await_exit().exit_code, 0) << each->err();
  EXPECT_THAT(
      server->out(),
      AllOf(ContainsRegex("round 2: 1 of 2 trained in .* calls=2 rate=0.25.*central first="),
            ContainsRegex("b did not train: task_failed: .*status 7")));
  EXPECT_THAT(output_of({"status", "--state", "run", "--json", "--plot", "history.svg"}),
              HasSubstr(R"("state":"finished")"));
  EXPECT_THAT(os::read_file(world / "history.svg").value_or(""), HasSubstr(">calls<"));
  output_of({"invite", "b", "--state", "run", "--revoke"});
  EXPECT_THAT(output_of({"invite", "b", "--state", "run", "--revoke"}, 2), HasSubstr("no node b"));
}

} // namespace
} // namespace roost::scenario
