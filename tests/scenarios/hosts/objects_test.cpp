// The ways of objects between hosts, and to disk.

#include "tests/scenarios/hosts/tasks.hpp"
#include "tests/scenarios/support/processes.hpp"

#include <gmock/gmock.h>

#include <filesystem>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace testing;

std::pair<std::uint64_t, std::uint64_t> seed_and_size(blob_view bytes) {
  return {seed_of(bytes), bytes.size()};
}
ROOST_TASK(seed_and_size);

std::uint64_t carried(host& by) {
  const auto counts = by.link().counts();
  return counts.bytes_to_target + counts.bytes_from_target;
}

/// How many bytes pass between `a` and the scheduler while 16 MiB go from `a` to `b`.
std::uint64_t carried_for_a_transfer(cluster& lab, host& a) {
  const auto object = lab.on("a").submit(make, 7UL, 16_MiB);
  EXPECT_THAT(lab.user().who_has(object), ElementsAre("a/0"));
  const auto before = carried(a);
  EXPECT_EQ(value_of(lab.on("b").submit(seed_of, object)), 7);
  EXPECT_THAT(lab.user().who_has(object), UnorderedElementsAre("a/0", "b/0"));
  return carried(a) - before;
}

TEST(Objects, GoStraightFromNannyToNanny) {
  cluster lab;
  auto& a = lab.add("a", {.link = fault_options{}});
  lab.add("b");
  EXPECT_LT(carried_for_a_transfer(lab, a), 1_MiB);
}

TEST(Objects, AreRelayedFromANannyThatDoesNotListen) {
  cluster lab;
  auto& a = lab.add("a", {.flags = {"--relay-only"}, .link = fault_options{}});
  lab.add("b");
  EXPECT_THAT(a.status().addresses, IsEmpty());
  EXPECT_GT(carried_for_a_transfer(lab, a), 16_MiB);
}

TEST(Objects, AreRelayedBetweenHostsThatHaveNoRoute) {
  if (!has_namespaces())
    GTEST_SKIP() << no_namespaces;
  cluster lab;
  auto& a = lab.add("a", {.link = fault_options{}});
  a.lose_route_to(lab.add("b").address());
  EXPECT_GT(carried_for_a_transfer(lab, a), 16_MiB);
}

TEST(Objects, ComeAndGoForAClientThatReachesOnlyTheScheduler) {
  cluster lab;
  if (has_namespaces())
    lab.add("a").lose_route_to(machine::client_address);
  else
    lab.add("a", {.flags = {"--relay-only"}});
  const auto& client = lab.user();
  const auto sum =
      client.submit(join, client.put(make(3, 16_MiB)), client.submit(make, 4UL, 1_MiB));
  const auto bytes = value_of(sum);
  EXPECT_EQ(seed_of(bytes), 7);
  EXPECT_EQ(bytes.size(), 16_MiB);
}

TEST(Objects, GoOnThroughTheSchedulerWhenTheirRouteFails) {
  if (!has_namespaces())
    GTEST_SKIP() << no_namespaces;
  cluster lab{{.liveness = short_liveness}};
  auto& a = lab.add("a", {.link = fault_options{}});
  auto& b = lab.add("b");
  EXPECT_LT(carried_for_a_transfer(lab, a), 1_MiB);
  a.lose_route_to(b.address());
  const auto object = lab.on("a").submit(make, 8UL, 1_MiB);
  // Well short of the default liveness: the scheduler's setting also holds between nannies.
  EXPECT_EQ(lab.on("b").submit(seed_of, object).get(10 * short_liveness), 8);
  EXPECT_THAT(lab.user().explain(object).history, IsEmpty());
}

TEST(Objects, AreNamedAsTheReasonWhileATaskWaitsForThem) {
  cluster lab;
  auto& a = lab.add("a");
  lab.add("b");
  const auto object = lab.on("a").submit(make, 7UL, 1_MiB);
  ASSERT_FALSE(object.error(patience));
  value_of(lab.on("b").submit(where)); // Or the reason would be that its worker starts.
  a.freeze();
  const auto task = lab.on("b").submit(seed_of, object);
  EXPECT_THAT(as<wait_timed_out>(task.error(seconds{0.2})).reason,
              HasSubstr("waits for its input " + to_string(object.id())));
  a.thaw();
  EXPECT_EQ(value_of(task), 7);
}

TEST(Objects, AreBroadcastToEveryHostAndFreedOnAll) {
  cluster lab;
  for (const auto* name : {"a", "b", "c"})
    lab.add(name);
  const auto& client = lab.user();
  const auto stored = [&](std::uint64_t count) {
    return eventually([&] {
      return std::ranges::all_of(lab.status().hosts,
                                 [&](const auto& each) { return each.objects == count; });
    });
  };
  {
    const auto object = client.put(make(7, 8_MiB));
    client.broadcast(object);
    ASSERT_TRUE(stored(1));
    EXPECT_THAT(client.who_has(object), UnorderedElementsAre("a/0", "b/0", "c/0"));
    EXPECT_THAT(lab.status().hosts,
                Each(Field(&host_status::received_bytes, AllOf(Ge(8_MiB), Lt(9_MiB)))));
    EXPECT_THAT(client.who_has(client.put(7)), IsEmpty());
  }
  EXPECT_TRUE(stored(0));
}

TEST(Spilling, ProcessesFiveTimesTheStoresLimit) {
  cluster lab;
  auto& a = lab.add("a", {.flags = {"--store-memory", "32MiB"}});
  auto& b = lab.add("b", {.flags = {"--store-memory", "32MiB"}});
  std::vector<future<blob>> parts;
  for (std::uint64_t seed = 0; seed < 40; ++seed)
    parts.push_back(lab.on("a").submit(make, seed, 4_MiB));
  ASSERT_TRUE(eventually([&] { return a.status().objects == 40; }));
  EXPECT_GE(a.status().spilled_bytes, 128_MiB);

  for (const auto* name : {"a", "b"})
    EXPECT_THAT(lab.user().gather(lab.on(name).map(seed_of, parts), patience),
                ElementsAreArray(numbers(40)));

  for (auto* each : {&a, &b})
    EXPECT_LE(store_bytes(each->nanny().pid()), 33_MiB);
  EXPECT_EQ(seed_of(value_of(parts[1])), 1);
  EXPECT_EQ(lab.status().finished, 120);
}

TEST(Spilling, ToAFullDiskLosesNothingAndNamesTheDirectory) {
  if (!has_namespaces())
    GTEST_SKIP() << no_namespaces;
  cluster lab;
  // The nanny may spill this program there too, and unpacks it beside that.
  const auto disk_bytes = 48_MiB + 2 * std::filesystem::file_size("/proc/self/exe");
  auto& a = lab.add("a", {.flags = {"--store-memory", "32MiB"}, .mounts = small_disk(disk_bytes)});
  std::vector<future<blob>> parts;
  error failure;
  while (!failure && parts.size() * 4_MiB < disk_bytes + 64_MiB) {
    parts.push_back(lab.user().submit(make, parts.size(), 4_MiB));
    failure = parts.back().error(patience);
  }
  parts.pop_back();

  EXPECT_THAT(as<storage_failed>(failure).reason,
              AllOf(HasSubstr(a.directory()), HasSubstr("No space left")));
  EXPECT_GT(parts.size(), 8);
  EXPECT_THAT(lab.user().gather(lab.user().map(seed_of, parts), patience),
              ElementsAreArray(numbers(parts.size())));

  parts.clear();
  ASSERT_TRUE(eventually([&] { return a.status().objects == 0; }));
  EXPECT_EQ(seed_of(value_of(lab.user().submit(make, 7UL, 4_MiB))), 7);
}

TEST(Objects, AreNotHeldBackByDockersSmallDevShm) {
  if (!has_namespaces())
    GTEST_SKIP() << no_namespaces;
  cluster lab;
  const host_options docker{.flags = {"--store-memory", "1GiB"},
                            .mounts = "mount -t tmpfs -o size=64m shm /dev/shm"};
  lab.add("a", docker);
  auto& b = lab.add("b", docker);
  const auto object = lab.on("a").submit(make, 7UL, 128_MiB);
  EXPECT_EQ(value_of(lab.on("b").submit(seed_of, object)), 7);
  EXPECT_GE(store_bytes(b.nanny().pid()), 128_MiB);
}

TEST(SlowObjects, CrossASatelliteLink) {
  cluster lab;
  lab.add("a", {.flags = {"--relay-only"}});
  lab.add("b", {.link = fault_options{.bytes_per_second = 15'000'000,
                                      .delay = std::chrono::milliseconds{300}}});
  const auto object = lab.on("a").submit(make, 7UL, 300'000'000UL);
  ASSERT_FALSE(object.error(patience));
  value_of(lab.on("b").submit(where));
  const auto start = std::chrono::steady_clock::now();

  EXPECT_EQ(lab.on("b").submit(seed_of, object).get(3 * patience), 7);

  const seconds took = std::chrono::steady_clock::now() - start;
  RecordProperty("megabits_per_second", static_cast<int>(300 * 8 / took.count()));
  EXPECT_THAT(lab.scheduler().err(), Not(HasSubstr("nanny.left")));
}

TEST(SlowObjects, OfFourGibibytesAndOneByteCrossIntactWithNoMissedHeartbeat) {
  constexpr std::uint64_t size = 4_GiB + 1;
  if (memory_figure(0, "MemAvailable") < 10_GiB)
    GTEST_SKIP() << "needs 10 GiB of free memory";
  // With this, a connection that has been silent for a third of the timeout is logged.
  const scoped_variable verbose{"ROOST_LOG", "debug"};
  cluster lab{{.liveness = 3 * short_liveness}};
  const host_options roomy{.flags = {"--store-memory", "5GiB", "--memory", "5GiB"}};
  auto& a = lab.add("a", roomy);
  auto& b = lab.add("b", roomy);
  const auto object = lab.on("a").submit(make, 7UL, size);
  ASSERT_FALSE(object.error(2 * patience));
  const auto task = lab.on("b").submit(seed_and_size, object);

  EXPECT_THAT(task.get(2 * patience), Pair(7, size));
  EXPECT_EQ(task.usage().attempts, 1);
  EXPECT_THAT(lab.scheduler().err() + a.log() + b.log(),
              Not(AnyOf(HasSubstr("nanny.left"), HasSubstr("awaits a new connection"))));
  EXPECT_LT(memory_figure(b.nanny().pid(), "VmHWM"), size + 64_MiB);
}

} // namespace
} // namespace roost::scenario
