#include "tests/unit/values/support.hpp"

#include <cmath>
#include <deque>
#include <list>
#include <set>
#include <unordered_map>
#include <unordered_set>

namespace other_library {
struct point {
  int x = 0;
  bool operator==(const point&) const = default;
};
} // namespace other_library

ROOST_FIELDS(other_library::point, x);

namespace {

using namespace roost;
using namespace std::literals;
using roost::value_testing::thrown_by;

enum class colour : std::uint8_t { red, green };

struct layer {
  double rate = 0;
  std::string name;
  bool operator==(const layer&) const = default;
};
ROOST_FIELDS(layer, rate, name);

struct later_layer {
  std::string name;
  std::optional<int> width;
  float rate = 0;
};
ROOST_FIELDS(later_layer, name, width, rate);

struct tree {
  std::vector<tree> children;
  bool operator==(const tree&) const = default;
};
ROOST_FIELDS(tree, children);

struct nothing {
  bool operator==(const nothing&) const = default;
};
ROOST_FIELDS(nothing);

struct wide {
  int a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, a1, b1, c1, d1,
      e1, f1;
  bool operator==(const wide&) const = default;
};
ROOST_FIELDS(wide, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, a1,
             b1, c1, d1, e1, f1);

struct label {
  std::string_view text;
};
ROOST_FIELDS(label, text);

static_assert(encodable<tree> && !encodable<int*> && !encodable<std::vector<void*>>);
static_assert(!borrows<tree> && !borrows<tensor<float>> && borrows<tensor_view<float>>);
static_assert(borrows<const char*> && borrows<std::map<int, std::optional<std::vector<label>>>>);

template <class... T>
void expect_round_trips(const T&... values) {
  const auto check = []<class U>(const U& value) {
    EXPECT_TRUE(decode<U>(encode(value)) == value) << typeid(U).name();
  };
  (check(values), ...);
}

template <class T>
serialization_failed mismatch(const auto& written) {
  return thrown_by([&] { decode<T>(encode(written)); });
}

TEST(Codec, RoundTripsScalars) {
  expect_round_trips(true, 'x', '\xff', INT64_MIN, UINT64_MAX, 0.1, 0.1F, -HUGE_VAL, HUGE_VALF,
                     colour::green, "a\0\xff"s, std::monostate{}, 1500ms, seconds{0.25},
                     std::chrono::nanoseconds::max(), object_id{1, 2});
  EXPECT_TRUE(std::isnan(decode<double>(encode(std::nan("")))));
  EXPECT_TRUE(std::isnan(decode<std::vector<float>>(encode(std::vector{std::nanf("")})).at(0)));
  EXPECT_TRUE(std::signbit(decode<double>(encode(-0.0))));
  EXPECT_EQ(decode<std::string>(encode("literal")), "literal");
}

TEST(Codec, RoundTripsContainers) {
  expect_round_trips(std::vector{1, 2}, std::vector{true, false}, std::vector{std::byte{200}},
                     std::array{1.5, 2.5}, std::array{true}, std::deque{"a"s}, std::list{1},
                     std::multiset{1, 1}, std::unordered_set{1, 2},
                     std::multimap<int, int>{{1, 2}, {1, 1}},
                     std::unordered_map<std::string, int>{{"a", 1}},
                     std::map<std::tuple<int, std::string>, double>{{{1, "a"}, 2}, {{1, "b"}, 3}},
                     tensor<float>{{2, 1}, {1, 2}}, tensor<float16>{{}, {{0x3c00}}});
}

TEST(Codec, RoundTripsEmptyValues) {
  expect_round_trips(""s, std::vector<int>{}, std::vector<std::byte>{}, std::map<int, int>{},
                     std::tuple{}, std::array<int, 0>{}, nothing{}, tensor<int>{},
                     tensor<int>{tensor_shape{3, 0}});
}

TEST(Codec, TellsApartOptionalsAndAlternativesThatLookAlike) {
  using nested = std::optional<std::optional<int>>;
  using twins = std::variant<int, int, std::monostate>;
  expect_round_trips(nested{}, nested{std::in_place}, nested{1}, std::optional{std::monostate{}},
                     twins{std::in_place_index<0>, 1}, twins{std::in_place_index<1>, 1},
                     twins{std::monostate{}});
}

TEST(Codec, RoundTripsStructs) {
  wide many{};
  many.f1 = 32;
  expect_round_trips(layer{0.5, "a"}, tree{{tree{}, tree{{tree{}}}}}, other_library::point{3},
                     many);
}

TEST(Codec, ReadsFieldsByName) {
  const auto later = decode<later_layer>(encode(layer{0.5, "a"}));
  EXPECT_EQ(later.rate, 0.5F);
  EXPECT_EQ(later.width, std::nullopt);
  EXPECT_EQ(decode<layer>(encode(later)), (layer{0.5, "a"}));
  EXPECT_EQ(mismatch<layer>(nothing{}).expected, "a record with the field \"rate\"");
}

TEST(Codec, ReadsNumbersAndSequencesAsRelatedTypes) {
  EXPECT_EQ(decode<double>(encode(-3)), -3.0);
  EXPECT_EQ(decode<std::vector<int>>(encode(std::list{1, 2})), (std::vector{1, 2}));
  EXPECT_EQ(decode<std::list<double>>(encode(std::vector{1, -2})), (std::list{1.0, -2.0}));
  EXPECT_EQ(decode<std::vector<float>>(encode(tensor<float16>{{3}, {{0xc100}, {1}, {0x7c00}}})),
            (std::vector{-2.5F, 0x1p-24F, HUGE_VALF}));
  EXPECT_EQ(decode<std::vector<float>>(encode(tensor<bfloat16>{{1}, {{0x3fc0}}})).at(0), 1.5F);
}

TEST(Codec, RefusesWhatDoesNotFit) {
  const auto narrow = mismatch<std::int8_t>(128);
  EXPECT_EQ(narrow.expected, "an integer from -128 to 127");
  EXPECT_EQ(narrow.found, "the integer 128");
  EXPECT_EQ(mismatch<std::uint64_t>(-1).found, "the integer -1");
  EXPECT_EQ(mismatch<std::int64_t>(UINT64_MAX).found, "the integer 18446744073709551615");
  EXPECT_EQ(mismatch<int>(1.5).expected, "an integer");
  EXPECT_EQ(mismatch<float>(1e300).expected, "a number within the range of float");
  EXPECT_EQ(mismatch<std::chrono::seconds>(5ms).found, "a time in units of 1/1000 s");
  EXPECT_EQ(mismatch<tensor<int>>(tensor<float>{tensor_shape{2, 3}}).found,
            "a tensor of float32 with shape [2, 3]");
  EXPECT_EQ((mismatch<std::array<int, 3>>(std::vector{1}).expected), "a tuple or list of 3 items");
}

TEST(Codec, NamesThePlaceOfAMismatch) {
  using by_name = std::map<std::string, int>;
  using by_number = std::map<int, int>;
  EXPECT_EQ(mismatch<int>("a").where, "value");
  EXPECT_EQ(mismatch<by_name>(std::map<std::string, double>{{"k", 0.5}}).where, "value[\"k\"]");
  EXPECT_EQ(mismatch<by_number>(std::map<int, double>{{7, 0.5}}).where, "value[7]");
  EXPECT_EQ(mismatch<by_number>(by_name{{"k", 1}}).where, "value.keys[0]");
  EXPECT_EQ(
      mismatch<std::vector<std::vector<char>>>(std::list<std::vector<int>>{{}, {1, 999}}).where,
      "value[1][1]");
}

TEST(Codec, RefusesToNestPastItsLimit) {
  tree deep;
  for (int i = 1; i < 128; ++i)
    deep = tree{{std::move(deep)}};
  expect_round_trips(deep);
  EXPECT_EQ(thrown_by<limit_exceeded>([&] { encode(tree{{deep}}); }).limit, 256U);
}

TEST(Tensors, CheckTheirShapeAndIndices) {
  const tensor<int> grid{{2, 3}, {0, 1, 2, 3, 4, 5}};
  EXPECT_EQ(tensor_view<int>{grid}(1, 2), 5);
  EXPECT_THROW(grid(2, 0), error);
  EXPECT_THROW(grid(0), error);
  EXPECT_THROW((tensor<int>{{2, 3}, {1}}), error);
  EXPECT_THROW((tensor<int>{tensor_shape{1ULL << 40, 1ULL << 40}}), error);
}

} // namespace
