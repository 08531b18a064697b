#include "tests/unit/values/support.hpp"

#include <gmock/gmock.h>

#include <list>

namespace {

using namespace roost;
using namespace roost::value_testing;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

template <class Rate>
struct rated_layer {
  Rate rate{};
};
ROOST_FIELDS(rated_layer<double>, rate);
ROOST_FIELDS(rated_layer<std::optional<double>>, rate);

template <class Rate>
struct model {
  std::vector<rated_layer<Rate>> layers;
};
ROOST_FIELDS(model<double>, layers);
ROOST_FIELDS(model<std::optional<double>>, layers);

struct padded {
  std::size_t size;
  operator std::string() const { return std::string(size, 'x'); }
};

static_assert(passable_as<int, long> && passable_as<int, double> && passable_as<double, float>);
static_assert(passable_as<const char*, std::string> &&
              passable_as<decltype("a"), std::string_view>);
static_assert(passable_as<std::vector<int>, const std::span<const int>&>);
static_assert(!passable_as<double, int> && !passable_as<const char*, bool>);
static_assert(!passable_as<decltype("a"), bool> && !passable_as<std::nullptr_t, std::string>);
static_assert(!passable_as<double, std::optional<int>> && !passable_as<int, std::vector<int>>);
static_assert(!passable_as<std::pair<double, int>, std::pair<int, int>>);
static_assert(passable_as<handle<int>, long> && passable_as<handle<int>, double>);
static_assert(passable_as<handle<tensor<float>>, tensor_view<float>>);
static_assert(passable_as<handle<void>, handle<void>> && !passable_as<handle<void>, int>);
static_assert(!passable_as<handle<long>, int> && !passable_as<handle<long>, double>);
static_assert(!passable_as<handle<int>, unsigned long> && !passable_as<handle<int>, handle<long>>);
static_assert(!passable_as<std::vector<handle<double>>, std::vector<int>>);
static_assert(!passable_as<std::array<handle<int>, 2>, std::array<int, 3>>);

class Arguments : public ::testing::Test {
protected:
  template <class... Params>
  void write(const auto&... arguments) {
    write_arguments<Params...>(encoder.root(), arguments...);
    flat = encoder.flatten();
  }
  template <class... Params>
  std::tuple<Params...> read() {
    return read_arguments<Params...>(decoder.emplace(bytes_of(flat), &store).root());
  }
  template <class... Params>
  std::tuple<Params...> pass(const auto&... arguments) {
    write<Params...>(arguments...);
    return read<Params...>();
  }

  fake_store store;
  value_encoder encoder;
  std::string flat;
  std::optional<value_decoder> decoder;
};

TEST_F(Arguments, AreConvertedToTheirParameters) {
  const auto [text, number, numbers, absent, present, long_text, c_text] =
      pass<std::string, double, std::span<const int>, std::optional<int>, std::optional<long>,
           std::string, const char*>("a", 2, std::vector{3}, std::nullopt, 4, padded{9000}, "b");
  EXPECT_EQ(text, "a");
  EXPECT_EQ(number, 2.0);
  EXPECT_THAT(numbers, ElementsAre(3));
  EXPECT_EQ(absent, std::nullopt);
  EXPECT_EQ(present, 4);
  EXPECT_EQ(long_text, std::string(9000, 'x'));
  EXPECT_STREQ(c_text, "b");
}

TEST_F(Arguments, MayBeNone) {
  EXPECT_EQ(pass<>(), std::tuple{});
}

TEST_F(Arguments, AreNotCutToFitANarrowerInteger) {
  EXPECT_EQ(thrown_by([&] { pass<int>(1L << 40); }).where, "argument 1");
}

TEST_F(Arguments, MapTheInputThatAStandInNames) {
  const auto data = store.put(std::vector<float>(5000, 1));
  const auto [view, copy, same] =
      pass<std::span<const float>, std::vector<float>, handle<std::vector<float>>>(data, data,
                                                                                   data);
  EXPECT_TRUE(lies_in(view.data(), store.input(data.id)));
  EXPECT_EQ(copy.size(), 5000U);
  EXPECT_EQ(same.id, data.id);
  EXPECT_THAT(encoder.inputs(), ElementsAre(data.id));
  EXPECT_THAT(encoder.references(), ElementsAre(data.id));
}

TEST_F(Arguments, TakeStandInsAtAnyDepth) {
  const auto one = store.put(1);
  const auto two = store.put(2);
  using given = std::map<std::string, std::list<std::pair<std::optional<handle<int>>, int>>>;
  using wanted = std::map<std::string, std::vector<std::pair<std::optional<long>, double>>>;
  const auto [view, nested, maybe] = pass<std::span<const int>, wanted, std::optional<int>>(
      std::vector{two, one, two}, given{{"k", {{one, 5}, {std::nullopt, 6}}}}, two);
  EXPECT_THAT(view, ElementsAre(2, 1, 2));
  EXPECT_EQ(nested, (wanted{{"k", {{1, 5.0}, {std::nullopt, 6.0}}}}));
  EXPECT_EQ(maybe, 2);
  EXPECT_THAT(encoder.inputs(), ElementsAre(two.id, one.id));
  EXPECT_THAT(encoder.references(), IsEmpty());
}

TEST_F(Arguments, NameThePlaceOfAMismatchInsideAnInput) {
  using loose = model<std::optional<double>>;
  const auto input = store.put(loose{{{1}, {2}, {3}, {}}});
  write<loose, loose>(input, input);
  const auto failure = thrown_by([&] { read<loose, model<double>>(); });
  EXPECT_EQ(failure.where, "argument 2.layers[3].rate");
  EXPECT_EQ(failure.expected, "a number");
  EXPECT_EQ(failure.found, "null");
}

TEST_F(Arguments, AskOnceForEachNumberInAnyOrder) {
  const std::array in{store.put(10), store.put(11), store.put(12), store.put(13)};
  const auto [all] =
      pass<std::vector<int>>(std::vector{in[1], in[3], in[0], in[3], in[2], in[1], in[0], in[2]});
  EXPECT_THAT(all, ElementsAre(11, 13, 10, 13, 12, 11, 10, 12));
  EXPECT_EQ(store.asked, 4);
}

TEST_F(Arguments, NameThePlaceOfAnInputThatIsTheWrongNumber) {
  write<std::vector<double>>(std::vector{store.put(0.5), store.put(1.5)});
  const auto failure = thrown_by([&] { read<std::vector<std::string>>(); });
  EXPECT_EQ(failure.where, "argument 1[0]");
  EXPECT_EQ(failure.found, "the floating-point number 0.5");
}

TEST_F(Arguments, CheckAnInputOfANumbersSizeThatHoldsAPointer) {
  auto forged = encode(std::string{"abc"});
  ASSERT_EQ(forged.size(), encode(1).size() + 8);
  // The text itself is cut off, and its pointer now leads past the end.
  forged.resize(forged.size() - 8);
  forged.replace(0, 8, encode(1), 0, 8);
  write<std::string>(handle<std::string>{store.put_encoded(forged)});
  EXPECT_THAT(thrown_by([&] { read<std::string>(); }).found, HasSubstr("malformed"));
}

TEST_F(Arguments, NameTheFirstThatIsMissingOrExtra) {
  write<int, int>(1, 2);
  EXPECT_EQ(thrown_by([&] { read<int>(); }).where, "argument 2");
  EXPECT_EQ(thrown_by([&] { read<int, int, int>(); }).where, "argument 3");
}

TEST_F(Arguments, NameAnInputThatIsMalformedOrAbsent) {
  write<int>(handle<int>{store.put_encoded("these bytes are no value")});
  EXPECT_EQ(thrown_by([&] { read<int>(); }).where, "argument 1");
  EXPECT_THAT(thrown_by([&] { decode<std::tuple<int>>(flat); }).found, HasSubstr("not at hand"));
}

TEST_F(Arguments, EndAtAnInputThatStandsForItself) {
  value_encoder circle;
  circle.root().input({1, 1});
  write<int>(handle<int>{store.put_encoded(circle.flatten())});
  EXPECT_THAT(thrown_by([&] { read<int>(); }).found, HasSubstr("nested"));
}

} // namespace
