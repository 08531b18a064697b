// Values and futures on their way to tasks and back, and the life of an object.

#include "tests/scenarios/local/tasks.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <numeric>

#include <unistd.h>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace testing;

struct layer {
  double rate = 0;
};
ROOST_FIELDS(layer, rate);

struct misdescribed_layer {
  std::string rate;
};
ROOST_FIELDS(misdescribed_layer, rate);

struct empties {
  std::string text;
  std::vector<double> numbers;
  std::vector<std::string> texts;
  std::map<std::string, long> names;
  std::optional<long> maybe;

  bool operator==(const empties&) const = default;
};
ROOST_FIELDS(empties, text, numbers, texts, names, maybe);

using grid = std::map<std::tuple<long, std::string>, double>;
using bytes = std::vector<std::uint8_t>;

template <class T>
T echo(T value) {
  return value;
}
ROOST_TASK_AS("echo<grid>", echo<grid>);
ROOST_TASK_AS("echo<empties>", echo<empties>);
ROOST_TASK_AS("echo<string>", echo<std::string>);
ROOST_TASK_AS("echo<strings>", echo<std::vector<std::string>>);
ROOST_TASK_AS("echo<longs>", echo<std::vector<long>>);

bytes copy_of(std::span<const std::uint8_t> input) {
  return {input.begin(), input.end()};
}
ROOST_TASK(copy_of);

tensor<float> transposed(tensor_view<const float> input) {
  const auto rows = input.shape()[0];
  const auto columns = input.shape()[1];
  tensor<float> output{{columns, rows}};
  for (std::size_t at = 0; at < input.size(); ++at)
    output.data()[at % columns * rows + at / columns] = input.data()[at];
  return output;
}
ROOST_TASK(transposed);

std::size_t count_layers(const std::string& run_file, const std::vector<layer>& layers) {
  note_run(run_file);
  return layers.size();
}
ROOST_TASK(count_layers);

long total(const std::vector<long>& list, const std::map<std::string, long>& named,
           std::optional<long> maybe, std::pair<long, long> both) {
  long sum = maybe.value_or(0) + both.first + both.second;
  for (const long each : list)
    sum += each;
  for (const auto& [name, each] : named)
    sum += each;
  return sum;
}
ROOST_TASK(total);

std::size_t length_of(std::string_view text) {
  return text.size();
}
ROOST_TASK(length_of);

std::size_t length_after(long /*signal*/, std::string_view text) {
  return text.size();
}
ROOST_TASK(length_after);

future<std::string> delegates(std::uint64_t count) {
  return client::current().submit(repeated, 'd', count);
}
ROOST_TASK(delegates);

future<std::string> puts(std::uint64_t count) {
  return client::current().put(std::string(count, 'p'));
}
ROOST_TASK(puts);

long starts_then_reads(const future<long>& input, const std::string& run_file) {
  note_run(run_file);
  return input.get() + 1;
}
ROOST_TASK(starts_then_reads);

TEST(Values, AMapWithTupleKeysAndNaNComesBackEqual) {
  const auto client = client::local({.workers = 1});
  const grid sent{{{1, "a"}, 0.5}, {{1, ""}, NAN}, {{-2, "b"}, -HUGE_VAL}};
  EXPECT_THAT(value_of(client.submit(echo<grid>, sent)),
              ElementsAre(Pair(FieldsAre(-2, "b"), -HUGE_VAL), Pair(FieldsAre(1, ""), IsNan()),
                          Pair(FieldsAre(1, "a"), 0.5)));
}

TEST(Values, ManyInputsOfAllSizesArriveInTheirPlaces) {
  const auto client = client::local({.workers = 2});
  std::vector<std::string> texts;
  std::vector<future<std::string>> inputs;
  for (std::size_t i = 0; i < 600; ++i) {
    const auto& text =
        texts.emplace_back(std::to_string(i) + std::string(i % 97 ? i : 70'000, 'x'));
    inputs.push_back(i % 2 ? client.put(text) : client.submit(echo<std::string>, text));
  }
  for (const std::size_t again : {5, 97, 599}) {
    texts.push_back(texts[again]);
    inputs.push_back(inputs[again]);
  }
  std::ranges::reverse(texts);
  std::ranges::reverse(inputs);
  EXPECT_TRUE(value_of(client.submit(echo<std::vector<std::string>>, inputs)) == texts);

  std::vector<long> roots(1000);
  std::iota(roots.begin(), roots.end(), 0);
  const auto squares = client.map(square, roots);
  EXPECT_EQ(value_of(client.submit(echo<std::vector<long>>, squares)), client.gather(squares));
}

TEST(Values, EmptyOnesComeBackEqual) {
  const auto client = client::local({.workers = 1});
  EXPECT_TRUE(value_of(client.submit(echo<empties>, empties{})) == empties{});
  EXPECT_THAT(value_of(client.submit(echo<grid>, grid{})), IsEmpty());
  EXPECT_THAT(value_of(client.submit(copy_of, client.put(bytes{}))), IsEmpty());
  EXPECT_THAT(client.gather(client.map(square, std::vector<long>{})), IsEmpty());
}

TEST(Values, ArgumentsAndResultsOfAnySizeComeBackEqual) {
  const auto client = client::local({.workers = 2});
  std::vector<std::uint64_t> sizes{1, 1_MiB, 40_MiB};
  // Around 64 KiB a value stops travelling inside messages.
  for (auto size = 64_KiB - 128; size <= 64_KiB + 8; size += 8)
    sizes.push_back(size);
  for (const auto size : sizes) {
    std::string sent(size, '\xff');
    sent[size / 2] = '\0';
    EXPECT_TRUE(value_of(client.submit(echo<std::string>, sent)) == sent) << size;
    EXPECT_TRUE(value_of(client.put(sent)) == sent) << size;
  }
}

TEST(Values, ATensorKeepsItsShape) {
  const auto client = client::local({.workers = 1});
  const auto input = client.put(tensor<float>{{2, 3}, {1, 2, 3, 4, 5, 6}});
  const auto output = value_of(client.submit(transposed, input));
  EXPECT_THAT(output.shape(), ElementsAre(3, 2));
  EXPECT_THAT(std::vector(output.data(), output.data() + 6), ElementsAre(1, 4, 2, 5, 3, 6));
}

TEST(SlowValues, ThreeGiBComeBackEqual) {
  if (static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)) < 14_GiB)
    GTEST_SKIP() << "this needs a host with 14 GiB of memory";
  // Each block is unique, so one that is misplaced by a 32-bit offset shows.
  const auto block_at = [](std::uint64_t offset) {
    bytes block(1_MiB, static_cast<std::uint8_t>(offset / 1_MiB));
    std::memcpy(block.data(), &offset, sizeof offset);
    return block;
  };
  const auto client = client::local({.workers = 1, .memory = 4_GiB, .store_memory = 7_GiB});
  const auto task = [&] {
    bytes sent;
    sent.reserve(3_GiB);
    while (sent.size() < 3_GiB) {
      const auto block = block_at(sent.size());
      sent.insert(sent.end(), block.begin(), block.end());
    }
    return client.submit(copy_of, sent);
  }();
  const auto received = task.get(4 * patience);
  ASSERT_EQ(received.size(), 3_GiB);
  for (std::uint64_t offset = 0; offset < 3_GiB; offset += 1_MiB)
    ASSERT_EQ(std::memcmp(&received[offset], block_at(offset).data(), 1_MiB), 0) << offset;
}

TEST(Values, AnUndecodableArgumentFailsItsTaskAloneAndNamesThePlace) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1}).options({.retries = 3});
  const future<std::vector<layer>> wrong{
      client.put(std::vector<misdescribed_layer>{{"fast"}}).state()};
  const auto before = client.submit(count_layers, folder / "good", std::vector<layer>(2));
  const auto bad = client.submit(count_layers, folder / "bad", wrong);
  const auto after = client.submit(count_layers, folder / "good", std::vector<layer>(3));

  const auto failure = error_of<serialization_failed>(bad);
  EXPECT_EQ(failure.where, "argument 2[0].rate");
  EXPECT_THAT(failure.found, HasSubstr("text"));
  EXPECT_THAT(failure.expected, Not(IsEmpty()));
  EXPECT_EQ(failure.attempts, 1U);
  EXPECT_EQ(value_of(before) + value_of(after), 5U);
  EXPECT_EQ(runs(folder / "bad"), 0U);
  EXPECT_EQ(await_run(folder / "good", 1), await_run(folder / "good", 2)) << "the worker lives on";
}

TEST(Futures, StandForArgumentsAlsoInsideContainers) {
  const auto client = client::local({.workers = 2});
  const auto list = client.map(square, std::vector{1, 2, 3});
  const std::map<std::string, future<long>> named{{"put", client.put(100L)}, {"again", list[1]}};
  const std::optional maybe = client.submit(square, list[2]);
  const auto sum = client.submit(total, list, named, maybe, std::pair{list[0], 1000L});
  EXPECT_EQ(value_of(sum), 14 + 104 + 81 + 1001);
}

TEST(Futures, EveryDependentOfAFailedTaskCarriesTheFirstCause) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1}).options({.retries = 1});
  const auto first = client.submit(meet, fate::throws, folder / "first");
  const auto second = client.submit(counted_square, first, folder / "dependents");
  const auto third = client.submit(counted_square, second, folder / "dependents");
  ASSERT_TRUE(third.wait(patience));
  const auto latecomer = client.submit(counted_square, third, folder / "dependents");

  for (const auto& dependent : {second, third, latecomer}) {
    const auto failure = error_of<dependency_failed>(dependent);
    EXPECT_EQ(failure.task, dependent.id());
    EXPECT_EQ(failure.cause, first.error());
    EXPECT_THAT(failure.message(), HasSubstr("the rate is negative"));
  }
  EXPECT_EQ(runs(folder / "dependents"), 0U);
}

TEST(Futures, OneThatATaskReturnsOutlivesThatTaskAndItsWorker) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1});
  const auto computed = value_of(client.submit(delegates, 1_MiB));
  const auto stored = value_of(client.submit(puts, 1_MiB));
  error_of<worker_crashed>(client.submit(meet, fate::segfaults, folder / "runs"));
  EXPECT_TRUE(value_of(computed) == std::string(1_MiB, 'd'));
  EXPECT_TRUE(value_of(stored) == std::string(1_MiB, 'p'));
  EXPECT_EQ(value_of(client.submit(length_of, computed)), 1_MiB);
}

TEST(Futures, AParameterOfFutureTypeDoesNotHoldItsTaskBack) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 2});
  const auto reader =
      client.submit(starts_then_reads, client.submit(gated, 41, folder / "input", folder / "gate"),
                    folder / "reader");
  await_run(folder / "reader");
  open_gate(folder / "gate");
  EXPECT_EQ(value_of(reader), 42);
}

TEST(Objects, AreFreedWithTheirLastFuture) {
  const auto client = client::local({.workers = 1});
  const auto nanny = await_descendant("roost-nanny");
  auto put = client.put(std::string(16_MiB, 'p'));
  auto result = client.submit(repeated, 'r', 32_MiB);
  auto copy = put;
  ASSERT_TRUE(eventually([&] { return store_bytes(nanny) >= 48_MiB; }));

  put = {};
  result = {};
  EXPECT_TRUE(eventually([&] { return store_bytes(nanny) < 17_MiB; }));
  EXPECT_EQ(value_of(client.submit(length_of, copy)), 16_MiB);

  copy = {};
  EXPECT_TRUE(eventually([&] { return store_bytes(nanny) == 0; }));
}

TEST(Objects, AreKeptForATaskThatStillNeedsThem) {
  const scratch_folder folder;
  const auto client = client::local({.workers = 1});
  const auto nanny = await_descendant("roost-nanny");
  const auto signal = client.submit(gated, 0, folder / "runs", folder / "gate");
  const auto task = client.submit(length_after, signal, client.put(std::string(8_MiB, 'p')));
  ASSERT_TRUE(eventually([&] { return store_bytes(nanny) >= 8_MiB; }));
  open_gate(folder / "gate");
  EXPECT_EQ(value_of(task), 8_MiB);
  EXPECT_TRUE(eventually([&] { return store_bytes(nanny) == 0; }));
}

TEST(Objects, AreFreedWithTheLastValueThatRefersToThem) {
  const auto client = client::local({.workers = 1});
  const auto nanny = await_descendant("roost-nanny");
  auto outer = client.submit(delegates, 8_MiB);
  ASSERT_TRUE(eventually([&] { return store_bytes(nanny) >= 8_MiB; }));
  EXPECT_EQ(value_of(value_of(outer)).size(), 8_MiB);
  EXPECT_EQ(value_of(value_of(outer)).size(), 8_MiB);
  outer = {};
  EXPECT_TRUE(eventually([&] { return store_bytes(nanny) == 0; }));
}

TEST(Objects, PastTheStoresMemoryGoToDiskAndComeBackEqual) {
  const scratch_folder folder;
  const auto client =
      client::local({.workers = 2, .store_memory = 16_MiB, .local_directory = folder.path()});
  const std::string letters = "abcdefgh";
  const auto results = client.map(repeated, letters, 6_MiB);
  ASSERT_THAT(wait(results, patience).pending, IsEmpty());
  const auto nanny = await_descendant("roost-nanny");
  EXPECT_TRUE(eventually([&] { return store_bytes(nanny) <= 16_MiB; }));
  for (std::size_t i = 0; i < letters.size(); ++i)
    EXPECT_TRUE(value_of(client.submit(echo<std::string>, results[i])) ==
                std::string(6_MiB, letters[i]));
}

} // namespace
} // namespace roost::scenario
