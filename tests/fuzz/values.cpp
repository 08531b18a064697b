// Encoded values. Whatever opens can be read to its last byte, and copied.

#include "tests/fuzz/harness.hpp"

#include <roost/codec.hpp>

#include <map>

namespace roost::fuzz {
namespace {

/// Every input is the same value.
class one_input : public decode_context {
public:
  explicit one_input(std::string bytes) : bytes_{std::move(bytes)} {}
  std::span<const std::byte> input(object_id /*id*/) override {
    return std::as_bytes(std::span{bytes_});
  }

private:
  std::string bytes_;
};

void copy(value_reader from, value_writer to) {
  switch (from.kind()) {
  case value_kind::null:
    return to.null();
  case value_kind::boolean:
    return to.boolean(from.boolean());
  case value_kind::integer:
    return to.integer(from.integer());
  case value_kind::unsigned_integer:
    return to.unsigned_integer(from.unsigned_integer());
  case value_kind::floating:
    return to.floating(from.floating());
  case value_kind::text:
    return to.text(from.text());
  case value_kind::bytes:
    return to.bytes(from.bytes());
  case value_kind::opaque:
    return to.opaque(from.opaque());
  case value_kind::reference:
    return to.reference(from.reference());
  case value_kind::tensor:
    return to.tensor(from.tensor());
  case value_kind::list:
  case value_kind::tuple: {
    const auto items = from.list();
    const auto places = to.list(items.size());
    for (std::size_t i = 0; i < items.size(); ++i)
      copy(items[i], places[i]);
    return;
  }
  case value_kind::map:
  case value_kind::record: {
    const auto entries = from.map();
    const auto places = to.map(entries.size());
    for (std::size_t i = 0; i < entries.size(); ++i) {
      copy(entries.key(i), places.key(i));
      copy(entries.value(i), places.value(i));
    }
  }
  }
}

std::string copied(std::string_view bytes, std::string_view input) {
  one_input inputs{std::string{input}};
  value_decoder decoder{std::as_bytes(std::span{bytes}), &inputs};
  value_encoder encoder;
  copy(decoder.root(), encoder.root().copying());
  return encoder.flatten();
}

struct layer {
  std::string name{};
  std::vector<float> weights{};
  std::map<std::string, std::optional<std::int8_t>> options{};
};
ROOST_FIELDS(layer, name, weights, options);

/// As a task would, which also finds and describes the place of a mismatch.
template <class T>
void read_as(std::string_view bytes) {
  try {
    decode<T>(bytes);
  } catch (const error& failure) {
    require(failure.is<serialization_failed>());
  }
}

} // namespace

std::vector<std::string> seeds() {
  value_encoder rare;
  const auto items = rare.root().tuple(3);
  items[0].input({1, 2});
  items[1].reference({3, 4});
  items[2].opaque(std::as_bytes(std::span{"opaque"}));
  return {rare.flatten(),
          encode(std::vector<layer>{{"one", {1, 2}, {{"a", 1}, {"b", {}}}}}),
          encode(std::tuple{true, -1, UINT64_MAX, 0.5}),
          encode(std::vector<std::uint8_t>{1, 2, 3}),
          encode(std::string(4096, 'x')),
          encode(7)};
}

void examine(std::string_view input) {
  const auto list = encode(std::vector<std::string>{"input"});
  std::string first;
  try {
    // First as another value's input, which is opened in a way of its own.
    value_encoder stand_in;
    stand_in.root().input({1, 2});
    copied(stand_in.flatten(), input);
  } catch (const error& failure) {
    require(failure.is<serialization_failed>() || failure.is<limit_exceeded>());
  }
  try {
    first = copied(input, list);
  } catch (const error& failure) {
    require(failure.is<serialization_failed>() || failure.is<limit_exceeded>());
    return;
  }
  require(copied(first, list) == first);
  read_as<std::vector<layer>>(input);
  read_as<std::vector<std::int16_t>>(input);
  read_as<std::tuple<bool, int, std::uint64_t, float>>(input);
  read_as<tensor<std::uint8_t>>(input);
}

} // namespace roost::fuzz
