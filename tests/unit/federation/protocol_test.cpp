// The decisions of link and node, and the files that they read.

#include "actors/federation/access/key_table.hpp"
#include "actors/federation/link/round_tracker.hpp"
#include "actors/federation/node/node_core.hpp"
#include "actors/federation/storage/transfer_limits.hpp"
#include "tests/scenarios/support/scratch.hpp"
#include "tests/unit/federation/support.hpp"

#include <cmath>

namespace roost::fl::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

const std::string model_hash(32, 'a');
const std::string update_hash(32, 'b');
const wire::fl_task task{7, 2, false, model_hash};
const wire::fl_work work{task, 100};
const wire::fl_outcome trained{
    .task = task, .num_examples = 5, .update_hash = update_hash, .update_bytes = 100};
constexpr time_point start{};

std::string name_of(const wire::fl_message& message) {
  if (const auto* order = std::get_if<wire::fl_order>(&message))
    return order->duty == wire::fl_duty::work ? "work" : "rest";
  if (const auto* need = std::get_if<wire::fl_need>(&message))
    return "need " + std::to_string(need->offset);
  return std::holds_alternative<wire::fl_offer>(message) ? "offer" : "holding";
}

template <class Machine>
std::vector<std::string> effects_of(Machine& machine, const std::vector<std::string>& names) {
  std::vector<std::string> all;
  for (const auto& each : machine.take_effects())
    all.push_back(each.index() == 0 ? name_of(std::get<0>(each).message)
                                    : names.at(each.index() - 1));
  return all;
}

auto effects(round_tracker& link) {
  return effects_of(link, {"discard", "commit"});
}

auto effects(node_core& node) {
  return effects_of(node, {"discard", "check", "run", "cancel", "upload", "drop", "leave"});
}

round_tracker uploading() {
  round_tracker link{{.work = work, .roster = {"a"}, .update_bytes_max = 200}, start + 10s};
  link.connected("a");
  link.on("a", wire::fl_offer{trained});
  EXPECT_THAT(effects(link), ElementsAre("work", "discard", "need 0"));
  return link;
}

TEST(Link, CountsAnUpdateOnlyOnceItIsStoredHoweverOftenItIsSent) {
  auto link = uploading();
  EXPECT_TRUE(link.admit("a", {update_hash, 0}, 60));
  EXPECT_FALSE(link.admit("a", {update_hash, 0}, 60));
  link.disconnected("a");
  link.connected("a");
  link.on("a", wire::fl_offer{trained});
  link.on("a", wire::fl_offer{trained});
  EXPECT_THAT(effects(link), ElementsAre("work", "need 60"));
  EXPECT_TRUE(link.admit("a", {update_hash, 60}, 40));
  link.on("a", wire::fl_commit{update_hash});
  link.on("a", wire::fl_commit{update_hash});
  EXPECT_THAT(effects(link), ElementsAre("commit"));
  EXPECT_FALSE(link.may_close(start + 1h)) << "a commit that came in time is waited for";
  link.stored("a");
  link.on("a", wire::fl_offer{trained});
  EXPECT_THAT(effects(link), ElementsAre("rest"));
  EXPECT_TRUE(link.may_close(start));
  EXPECT_EQ(link.results().at(0).num_examples, 5);
}

TEST(Link, SilenceClosesNothingBeforeTheDeadline) {
  auto link = uploading();
  EXPECT_TRUE(link.admit("a", {update_hash, 0}, 60));
  link.disconnected("a");
  EXPECT_THAT(effects(link), IsEmpty());
  EXPECT_FALSE(link.may_close(start + 9s));
  EXPECT_TRUE(link.may_close(start + 10s));
  EXPECT_EQ(link.results().at(0).absence, "still uploading, with 60 B of 100 B, and not connected");
}

TEST(Link, AfterItsQuorumWaitsThreeTimesTheSlowestAnswerAndNotWhileBytesMove) {
  round_tracker link{{.work = work,
                      .roster = {"a", "b", "c"},
                      .update_bytes_max = 200,
                      .stored = {{"b", trained}},
                      .quorum = 1,
                      .absent = {"c"},
                      .wait_min = 30s,
                      .slowest_answer = 20s},
                     {}};
  link.connected("a");
  link.note_time(start);
  EXPECT_EQ(link.deadline(), start + 60s);
  link.delivered("a", 50);
  link.note_time(start + 50s);
  link.delivered("a", 50);
  link.note_time(start + 60s);
  EXPECT_EQ(link.deadline(), start + 110s);
  link.on("a", wire::fl_offer{trained});
  EXPECT_TRUE(link.admit("a", {update_hash, 0}, 100));
  link.note_time(start + 100s);
  EXPECT_FALSE(link.may_close(start + 159s));
  EXPECT_TRUE(link.may_close(start + 160s));
  link.on("a", wire::fl_commit{update_hash});
  link.stored("a");
  EXPECT_TRUE(link.may_close(start + 100s)) << "c has never connected";
}

TEST(Link, IgnoresAnotherRunRoundModelOrNode) {
  round_tracker link{{.work = work, .roster = {"a"}, .update_bytes_max = 200}, {}};
  for (const auto& other : {wire::fl_task{8, 2, false, model_hash},
                            {7, 1, false, model_hash},
                            {7, 2, true, model_hash},
                            {7, 2, false, update_hash}}) {
    auto late = trained;
    late.task = other;
    link.on("a", wire::fl_offer{late});
  }
  link.on("b", wire::fl_offer{trained});
  EXPECT_FALSE(link.admit("a", {update_hash, 0}, 1));
  EXPECT_THAT(effects(link), IsEmpty());
}

TEST(Link, AsksAgainForADamagedUpdateButNotForEver) {
  auto link = uploading();
  for (int time = 1; time <= round_tracker::damaged_uploads_max; ++time) {
    EXPECT_FALSE(link.may_close(start));
    EXPECT_TRUE(link.admit("a", {update_hash, 0}, 100));
    link.on("a", wire::fl_commit{update_hash});
    link.damaged("a");
    EXPECT_THAT(effects(link), ElementsAre("commit", "discard", time < 3 ? "need 0" : "rest"));
  }
  EXPECT_THAT(link.results().at(0).absence, HasSubstr("did not match its hash"));
}

TEST(Link, KeepsOnlySoMuchOfANodesErrorAndNoHashThatIsAPath) {
  auto link = uploading();
  link.on("a", wire::fl_offer{{task, task_failed{{}, "E", std::string(1 << 20, 'x')}}});
  EXPECT_LT(encode_error(link.results().at(0).failure).size(), round_tracker::failure_bytes_max);
  auto other = uploading();
  auto odd = trained;
  odd.update_hash = "/../" + std::string(28, 'a');
  other.on("a", wire::fl_offer{odd});
  EXPECT_THAT(effects(other), ElementsAre("discard", "rest"));
}

TEST(Link, TakesNoExceptionObjectFromANode) {
  auto link = uploading();
  const task_failed thrown{{}, "E", "why", "frames", {}, {"pickle"}};
  link.on("a", wire::fl_offer{{task, dependency_failed{{}, thrown}}});
  EXPECT_EQ(link.results().at(0).failure, (task_failed{{.host = "a"}, "E", "why", "frames"}));
}

TEST(Node, WorksOnWithoutAConnectionAndKeepsItsUpdateUntilTheLinkHasIt) {
  node_core node{{}, {model_hash, 30}};
  node.connected(1);
  node.on(wire::fl_order{wire::fl_duty::work, work});
  EXPECT_THAT(effects(node), ElementsAre("holding", "need 30"));
  EXPECT_TRUE(node.admit({model_hash, 30}, 70));
  node.disconnected();
  node.model_checked(true);
  node.task_ended(trained);
  EXPECT_THAT(effects(node), ElementsAre("holding", "check", "run"));
  for (const auto link : {1U, 2U}) {
    node.connected(link);
    node.on(wire::fl_order{wire::fl_duty::work, work});
    node.on(wire::fl_need{update_hash, 0});
    EXPECT_THAT(effects(node), ElementsAre("offer", "upload"));
  }
  node.on(wire::fl_order{wire::fl_duty::rest, work});
  EXPECT_THAT(effects(node), ElementsAre("drop"));
}

TEST(Node, CancelsATaskWhoseRoundHasClosedAndReportsNothingOfIt) {
  node_core node{{}, {model_hash, 100}};
  node.connected(1);
  node.on(wire::fl_order{wire::fl_duty::work, work});
  node.model_checked(true);
  node.on(wire::fl_order{wire::fl_duty::work, {{7, 3, false, update_hash}, 100}});
  node.task_ended({task, cancelled{}});
  EXPECT_THAT(effects(node),
              ElementsAre("holding", "check", "run", "cancel", "holding", "discard", "need 0"));
}

TEST(Node, BlamesNoTaskForAFailedWriteOfAnEarlierModel) {
  node_core node{{}, {model_hash, 100}};
  node.connected(1);
  node.on(wire::fl_order{wire::fl_duty::work, work});
  node.on(wire::fl_order{wire::fl_duty::work, {{7, 3, false, update_hash}, 100}});
  EXPECT_THAT(effects(node), ElementsAre("holding", "check", "holding"));
  node.download_failed(storage_failed{});
  node.model_checked(false);
  EXPECT_THAT(effects(node), ElementsAre("discard", "discard", "need 0"));
}

TEST(Node, TriesAFailedTaskAgainOnlyForANewLink) {
  node_core node{{task, task_failed{}}, {model_hash, 100}};
  node.connected(0);
  node.on(wire::fl_order{wire::fl_duty::work, work});
  EXPECT_THAT(effects(node), ElementsAre("offer"));
  node.connected(2);
  node.on(wire::fl_order{wire::fl_duty::work, work});
  EXPECT_THAT(effects(node), ElementsAre("holding", "check"));
}

TEST(Safetensors, KeepsOrderTypesScalarsAndEmptyTensors) {
  const scenario::scratch_folder folder;
  const tensors model{{"z\"é", vector_of<std::int8_t>({1, 2, 3})},
                      {"b", vector_of<double>({0.5})},
                      {"none", array{dtype::float16, {0, 3}}},
                      {"a", tensor<std::int32_t>{{}, {7}}}};
  save(folder / "m", model);
  auto loaded = load(folder / "m");
  EXPECT_EQ(loaded, model);
  loaded["b"].edit<double>()[0] = 1;
  EXPECT_EQ(load(folder / "m"), model);
}

TEST(Safetensors, ExplainsAFileThatIsNone) {
  const scenario::scratch_folder folder;
  const auto fault_of = [&](const std::string& header) {
    const std::uint64_t length = header.size();
    write_durably(folder / "m",
                  std::string{reinterpret_cast<const char*>(&length), 8} + header + "abcd");
    return thrown([&] { load(folder / "m"); });
  };
  const std::string whole = R"({"dtype":"F32","shape":[1],"data_offsets":[0,4]})";
  EXPECT_EQ(fault_of(R"({"w":)" + whole + "}"), "nothing was thrown");
  EXPECT_THAT(fault_of(R"({"w":)" + whole + R"(,"v":)" + whole + "}"), HasSubstr("overlap"));
  EXPECT_THAT(fault_of(R"({"w":)" + whole + R"(,"w":)" + whole + "}"), HasSubstr("distinct"));
  EXPECT_THAT(fault_of(R"({"w":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}})"),
              HasSubstr("'w': it lies outside"));
  EXPECT_THAT(fault_of(R"({"w":{"dtype":"F32","shape":[-1],"data_offsets":[0,4]}})"),
              HasSubstr("its shape"));
  EXPECT_THAT(
      fault_of(R"({"w":{"dtype":"F32","shape":[4611686018427387905],"data_offsets":[0,4]}})"),
      HasSubstr("'w'"));
  EXPECT_THAT(fault_of(R"({"w":3})"), HasSubstr("dtype"));
  EXPECT_THAT(fault_of(std::string(100'000, '[')), HasSubstr("nested"));
  EXPECT_THAT(fault_of(R"({"__metadata__":{"roost_format":"2"}})"), HasSubstr("version_mismatch"));
  write_durably(folder / "m", "PK");
  EXPECT_THAT(thrown([&] { load(folder / "m"); }), HasSubstr("is not a safetensors file"));
}

TEST(Invitation, IsPrivateAndItsKeyEndsWithItsRevocation) {
  const scenario::scratch_folder folder;
  invite(folder / "link", "a", folder / "a", "example.invalid:1");
  const auto first = read_invitation(folder / "a");
  EXPECT_EQ(std::filesystem::status(folder / "a").permissions(), std::filesystem::perms{0600});
  EXPECT_EQ(read_keys(folder / "link").keys.at(first.key_name), first.key);
  EXPECT_THAT(thrown([&] { invite(folder / "link", "a", folder / "again", "h:1"); }),
              HasSubstr("already invited"));
  EXPECT_THAT(thrown([&] { invite(folder / "link", "b", folder / "a", "h:1"); }),
              HasSubstr("holds something else"));
  EXPECT_THAT(thrown([&] { invite(folder / "link", "../b", folder / "b", "h:1"); }),
              HasSubstr("a node's name"));
  EXPECT_THAT(thrown([&] { invite(folder / "link", "b", folder / "b"); }),
              HasSubstr("no link has listened"));
  revoke(folder / "link", "a");
  invite(folder / "link", "a", folder / "a", "example.invalid:1");
  EXPECT_FALSE(read_keys(folder / "link").keys.contains(first.key_name));
}

TEST(Keys, ADamagedOneSpoilsNoOther) {
  const scenario::scratch_folder folder;
  invite(folder / "link", "a", folder / "a", "example.invalid:1");
  write_durably(folder / "link/keys/b", "rubbish");
  const auto found = read_keys(folder / "link");
  EXPECT_EQ(found.keys.size(), 1);
  EXPECT_THAT(found.unreadable.at("b").message(), HasSubstr("is damaged"));
}

TEST(Keys, AnUnknownOneIsRefusedOnlyAfterAReadingThatBeganLater) {
  const std::string invited = "a:0000000000000001";
  const std::string stranger = "x:0000000000000002";
  key_table table;
  EXPECT_EQ(table.look_up("no key's name"), std::nullopt);
  EXPECT_FALSE(table.is_awaited());
  table.begin_reading();
  EXPECT_THROW(table.look_up(invited), error);
  EXPECT_THROW(table.look_up(stranger), error);
  table.replace({});
  EXPECT_THROW(table.look_up(invited), error);
  EXPECT_TRUE(table.is_awaited());
  table.begin_reading();
  EXPECT_FALSE(table.is_awaited());
  table.replace({.keys = {{invited, "key"}}});
  EXPECT_EQ(table.look_up(invited), "key");
  EXPECT_EQ(table.look_up(stranger), std::nullopt);
}

TEST(Transfers, ShareTheLinksMemoryAmongTheNodes) {
  const transfer_limits limits;
  EXPECT_EQ(limits.window_bytes(1), 32 << 20);
  EXPECT_EQ(limits.window_bytes(64), 2 << 20);
  EXPECT_EQ(limits.window_bytes(1000), limits.chunk_bytes);
}

TEST(Plot, KeepsAMetricsNameAsTextAndLeavesOutNaN) {
  const auto svg = plot({{.round = 0, .central = {{"<script>&\xff", 1}}},
                         {.round = 1, .central = {{"<script>&\xff", std::nan("")}}}});
  EXPECT_THAT(svg, AllOf(HasSubstr("&#60;script&#62;&#38;?"), Not(HasSubstr("nan"))));
}

} // namespace
} // namespace roost::fl::testing
