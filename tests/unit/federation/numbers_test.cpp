// Strategies, rounding, compression and partitions, against cases worked out from the formulas.

#include "actors/federation/numbers.hpp"
#include "actors/federation/storage/deltas.hpp"
#include "actors/federation/strategies/sampling.hpp"
#include "tests/unit/federation/support.hpp"

#include <cmath>
#include <numeric>
#include <random>
#include <set>

namespace roost::fl::testing {
namespace {

using ::testing::AllOf;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <class T = double>
tensors model_of(std::vector<T> values) {
  return {{"w", vector_of(std::move(values))}};
}

std::vector<update> scalars(const std::vector<double>& values) {
  std::vector<update> updates;
  updates.reserve(values.size());
  for (const auto each : values)
    updates.push_back({model_of({each}), 1});
  return updates;
}

double step(strategy& method, double from, const std::vector<double>& to) {
  return values_of<double>(method.aggregate(model_of({from}), scalars(to))).at(0);
}

array noise(std::size_t size, std::mt19937_64& random) {
  array made{dtype::float64, {size}};
  for (auto& each : made.edit<double>())
    each = std::normal_distribution{}(random);
  return made;
}

TEST(Strategy, FedAvgWeighsByExamples) {
  const auto next = make_strategy("FedAvg")->aggregate(
      model_of<float>({0, 0}),
      {{model_of<float>({1, 8}), 3}, {model_of<float>({5, 0}), 1}, {model_of<float>({99, 99}), 0}});
  EXPECT_THAT(values_of<float>(next), ElementsAre(2, 6));
}

TEST(Strategy, FedProxAveragesAndTellsTheNodesItsMu) {
  const auto method = make_strategy("FedProx", {{"proximal_mu", 0.25}});
  settings config;
  method->configure(config);
  EXPECT_EQ(config.at("proximal-mu"), setting{0.25});
  EXPECT_EQ(step(*method, 0, {1, 3}), 2);
}

TEST(Strategy, FedAvgMCarriesMomentum) {
  const auto method =
      make_strategy("FedAvgM", {{"server_learning_rate", 0.5}, {"server_momentum", 0.5}});
  EXPECT_EQ(step(*method, 10, {6}), 8); // The velocity is 4,
  EXPECT_EQ(step(*method, 8, {6}), 6);  // and then 2 + 2.
}

TEST(Strategy, AdaptiveOptimisersFollowTheirFormulas) {
  const std::map<std::string, double> chosen{
      {"eta", 1}, {"beta_1", 0.5}, {"beta_2", 0.75}, {"tau", 1}};
  const auto adam = make_strategy("FedAdam", chosen); // m is 2 and then 2; v is 4 and then 4.
  EXPECT_NEAR(step(*adam, 0, {4}), std::sqrt(1 - 0.5625) / 0.75 * 2 / 3, 1e-15);
  EXPECT_NEAR(step(*adam, 0, {2}), std::sqrt(1 - 0.421875) / 0.875 * 2 / 3, 1e-15);
  const auto yogi = make_strategy("FedYogi", chosen); // m is 2 and then 1.5; v is 4 and then 3.75.
  EXPECT_NEAR(step(*yogi, 0, {4}), 2.0 / 3, 1e-15);
  EXPECT_NEAR(step(*yogi, 0, {1}), 1.5 / (std::sqrt(3.75) + 1), 1e-15);
  const auto adagrad = make_strategy("FedAdagrad", {{"eta", 1}, {"tau", 1}}); // v is 9 and then 25.
  EXPECT_NEAR(step(*adagrad, 0, {3}), 3.0 / 4, 1e-15);
  EXPECT_NEAR(step(*adagrad, 0, {4}), 4.0 / 6, 1e-15);
}

TEST(Strategy, RobustOnesIgnoreOutliers) {
  EXPECT_EQ(step(*make_strategy("FedMedian"), 0, {9, 1e9, 2}), 9);
  EXPECT_EQ(step(*make_strategy("FedMedian"), 0, {9, 1e9, 2, 3}), 6);
  EXPECT_NEAR(step(*make_strategy("FedTrimmedAvg"), 0, {-1e9, 1, 2, 6, 1e9}), 3, 1e-15);
  // With two neighbours each, the scores are 10, 5, 13, 52 and a huge one.
  const std::vector<double> points{0, 1, 3, 7, 1000};
  EXPECT_EQ(step(*make_strategy("Krum", {{"num_malicious_nodes", 1}}), 0, points), 1);
  EXPECT_EQ(
      step(*make_strategy("MultiKrum", {{"num_malicious_nodes", 1}, {"num_nodes_to_select", 2}}), 0,
           points),
      0.5);
  EXPECT_EQ(step(*make_strategy("Krum"), 0, {4}), 4);
}

TEST(Strategy, KrumRefusesARoundThatTheMaliciousNodesCouldWin) {
  const auto krum = make_strategy("Krum", {{"num_malicious_nodes", 2}});
  EXPECT_EQ(step(*krum, 0, {1000, 1000, 0, 1, 3, 7}), 1);
  EXPECT_THAT(thrown([&] { step(*krum, 0, {1000, 1000, 0, 1, 3}); }),
              HasSubstr("needs 6 updates to withstand 2 malicious nodes, and has 5"));
}

TEST(Strategy, KrumMaySelectAnUpdateWithoutWeight) {
  auto updates = scalars({0, 1, 3, 7});
  updates[1].num_examples = 0;
  EXPECT_THAT(values_of<double>(make_strategy("Krum")->aggregate(model_of({9.0}), updates)),
              ElementsAre(1));
}

TEST(Strategy, IntegersAreExactAndRoundToEven) {
  constexpr auto big = (std::int64_t{1} << 62) + 1;
  using whole = std::int64_t;
  const std::vector<update> updates{{model_of<whole>({big, -big, 1, 2, -1, -2}), 1000},
                                    {model_of<whole>({big + 4, -big - 4, 2, 3, -2, -3}), 1000}};
  for (const auto* name : {"FedAvg", "FedAdam", "FedMedian", "FedTrimmedAvg"})
    EXPECT_THAT(values_of<whole>(make_strategy(name)->aggregate(updates[0].model, updates)),
                ElementsAre(big + 2, -big - 2, 2, 2, -2, -2))
        << name;
  const auto top = model_of<std::uint64_t>({UINT64_MAX});
  EXPECT_EQ(make_strategy("FedAvg")->aggregate(top, {{top, whole{1} << 48}, {top, 7}}), top);
}

TEST(Strategy, EveryOrderOfArrivalGivesTheSameBits) {
  std::mt19937_64 random{1};
  const tensors model{{"w", noise(20'000, random)}};
  std::vector<update> updates(7);
  for (auto& each : updates)
    each = {{{"w", noise(20'000, random)}}, 10};
  for (const auto* name : {"FedAvg", "FedAvgM", "FedYogi", "FedTrimmedAvg", "Krum"}) {
    const auto first = make_strategy(name)->aggregate(model, updates);
    for (int i = 0; i < 5; ++i) {
      std::shuffle(updates.begin(), updates.end(), random);
      EXPECT_TRUE(make_strategy(name)->aggregate(model, updates) == first) << name;
    }
  }
}

TEST(Strategy, BuffersStayOutOfTheOptimiser) {
  const auto at = [](double x) {
    return tensors{{"w", vector_of<double>({x})}, {"bn.running_var", vector_of<double>({x})}};
  };
  const auto next = make_strategy("FedAdagrad", {{"eta", 1}, {"tau", 1}}, {"*.running_*"})
                        ->aggregate(at(0), {{at(3), 1}});
  EXPECT_THAT(values_of<double>(next), ElementsAre(0.75));
  EXPECT_THAT(values_of<double>(next, "bn.running_var"), ElementsAre(3));
}

TEST(Strategy, HalfPrecisionIsSummedInDoubleAndKeepsItsType) {
  for (const auto type : {dtype::float16, dtype::bfloat16}) {
    const auto as = [&](double x) {
      return tensors{{"w", converted(vector_of<double>({x}), type)}};
    };
    std::vector<update> updates(3000, {as(49152), 1});
    updates.push_back({as(16384), 3000});
    EXPECT_EQ(make_strategy("FedAvg")->aggregate(as(0), updates), as(32768));
  }
}

TEST(Strategy, ABadUpdateIsRefusedByNodeAndTensor) {
  const auto model = model_of({1.0, 2.0});
  const auto fault_of = [&](tensors bad, std::int64_t weight = 1) {
    return thrown([&] {
      make_strategy("FedAvg")->aggregate(model, {{model, 1}, {std::move(bad), weight, {}, "n7"}});
    });
  };
  const auto names = [](const char* what) { return AllOf(HasSubstr("node n7"), HasSubstr(what)); };
  EXPECT_THAT(fault_of(model_of({1.0, std::nan("")})), names("'w' holds NaN"));
  EXPECT_THAT(fault_of(model_of({-HUGE_VAL, 1.0})), names("'w' holds NaN or infinity"));
  EXPECT_THAT(fault_of(model_of({1.0})), names("'w' has the shape [1]"));
  EXPECT_THAT(fault_of(model_of<int>({1, 2})), names("'w' holds int32"));
  EXPECT_THAT(fault_of({}), names("'w' is missing"));
  EXPECT_THAT(fault_of({{"w", model.at("w")}, {"x", {}}}), names("'x' is not in the model"));
  EXPECT_THAT(fault_of(model, -1), names("negative"));
}

TEST(Strategy, AFailedRoundLeavesTheStateAlone) {
  const auto method =
      make_strategy("FedAvgM", {{"server_learning_rate", 1e30}, {"server_momentum", 0.5}});
  method->aggregate(model_of<float>({0}), {{model_of<float>({1}), 1}});
  const auto before = method->state;
  EXPECT_THAT(thrown([&] { method->aggregate(model_of<float>({0}), {{model_of<float>({1}), 0}}); }),
              HasSubstr("total weight of the 1 updates is zero"));
  EXPECT_THAT(
      thrown([&] { method->aggregate(model_of<float>({0}), {{model_of<float>({1e30F}), 1}}); }),
      HasSubstr("gave a bad model"));
  EXPECT_EQ(method->state, before);
}

TEST(Strategy, WrongNamesAndValuesAreExplained) {
  EXPECT_THAT(thrown([] { make_strategy("fedavg"); }), HasSubstr("FedAvg, FedAvgM"));
  EXPECT_THAT(thrown([] { make_strategy("FedAdagrad", {{"lr", 1}}); }),
              HasSubstr("eta, eta_l, tau"));
  EXPECT_THAT(thrown([] { make_strategy("FedTrimmedAvg", {{"beta", 0.5}}); }),
              HasSubstr("under 0.5"));
}

template <class Narrow>
void expect_exact_rounding(std::uint16_t infinity) {
  const auto bits_of = [](double value) {
    return converted(vector_of<double>({value}), dtype_of<Narrow>)
        .template values<Narrow>()[0]
        .bits;
  };
  for (std::uint16_t bits = 0; bits + 1 < infinity; ++bits) {
    const auto next = static_cast<std::uint16_t>(bits + 1);
    const double low = static_cast<float>(Narrow{bits});
    const double middle = (low + static_cast<float>(Narrow{next})) / 2;
    ASSERT_EQ(converted(vector_of<Narrow>({{bits}}), dtype::float64), vector_of<double>({low}));
    ASSERT_EQ(bits_of(-low), bits | 0x8000);
    ASSERT_EQ(bits_of(std::nextafter(middle, 0)), bits);
    ASSERT_EQ(bits_of(middle), bits % 2 == 0 ? bits : next);
    ASSERT_EQ(bits_of(std::nextafter(middle, HUGE_VAL)), next);
  }
  EXPECT_EQ(bits_of(1e300), infinity);
  EXPECT_GT(bits_of(std::nan("")), infinity);
}

TEST(Rounding, IsToNearestEvenForEveryHalfPrecisionNumber) {
  expect_exact_rounding<float16>(0x7c00);
  expect_exact_rounding<bfloat16>(0x7f80);
}

TEST(Deltas, ErrorFeedbackDeliversWhatIsTooSmallForOneRound) {
  for (const auto how : {compression::int8, compression::float16}) {
    tensors model{{"w", array{dtype::float64, {2, 300}}}, {"steps", vector_of<int>({0})}};
    tensors residual;
    for (int round = 0; round < 1000; ++round) {
      auto trained = model;
      trained["w"].edit<double>()[0] += 1;
      trained["w"].edit<double>()[1] += 0.001; // An eighth of what int8 can tell beside it.
      trained["steps"].edit<int>()[0] += 1;
      model = expand(model, compress(model, trained, how, residual));
    }
    EXPECT_THAT(model.at("w").values<double>()[1], DoubleNear(1, 0.004));
    EXPECT_THAT(values_of<int>(model, "steps"), ElementsAre(1000));
  }
}

TEST(Deltas, PartsThatDoNotFitAreRefused) {
  const tensors model{{"w", array{dtype::float32, {2, 300}}}};
  tensors residual;
  auto parts = compress(model, model, compression::int8, residual);
  parts["scale/w"] = vector_of<float>({1});
  EXPECT_THAT(thrown([&] { expand(model, parts); }), HasSubstr("'w' do not have its shape"));
  EXPECT_THAT(thrown([&] { expand(model, {}); }), HasSubstr("'w' is missing"));
}

TEST(Partition, GivesEachExampleToOneNodeAndSkewsWithAlpha) {
  std::vector<std::int64_t> labels(5000);
  for (std::size_t i = 0; i < labels.size(); ++i)
    labels[i] = static_cast<std::int64_t>(i % 50);
  // The mean over labels of the sum of the nodes' squared shares.
  const auto concentration = [&](const partition& parts) {
    std::set<std::uint64_t> seen;
    double sum = 0;
    for (const auto& part : parts) {
      EXPECT_FALSE(part.empty());
      std::map<std::int64_t, double> counts;
      for (const auto each : part) {
        EXPECT_TRUE(seen.insert(each).second);
        counts[labels.at(each)] += 1;
      }
      for (const auto& [label, count] : counts)
        sum += count * count / (100 * 100);
    }
    EXPECT_EQ(seen.size(), labels.size());
    return sum / 50;
  };
  EXPECT_NEAR(concentration(iid_partition(labels.size(), 4)), 0.25, 0.02);
  for (const auto alpha : {1e-6, 0.5, 100.0})
    EXPECT_NEAR(concentration(dirichlet_partition(labels, 4, alpha)), (alpha + 1) / (4 * alpha + 1),
                0.06);
  concentration(dirichlet_partition(labels, 500, 1e-3));
  EXPECT_NE(dirichlet_partition(labels, 4, 1, 1), dirichlet_partition(labels, 4, 1, 2));
  EXPECT_THAT(thrown([] { iid_partition(3, 4); }), HasSubstr("3 examples cannot"));
}

TEST(Sampling, TakesTheShareAndAtLeastTheQuorum) {
  std::vector<std::string> nodes;
  nodes.reserve(100);
  for (int i = 0; i < 100; ++i)
    nodes.push_back(std::to_string(i));
  EXPECT_EQ(sample(nodes, 0.07, 1, 1).size(), 7);
  EXPECT_EQ(sample(nodes, 0.07, 9, 1).size(), 9);
  EXPECT_NE(sample(nodes, 0.07, 1, 1), sample(nodes, 0.07, 1, 2));
  EXPECT_EQ(sample(nodes, 0.07, 1, 1), sample({nodes.rbegin(), nodes.rend()}, 0.07, 1, 1));
}

} // namespace
} // namespace roost::fl::testing
