#include "actors/federation/numbers.hpp"

#include <roost/error.hpp>

#include <bit>
#include <cmath>
#include <limits>

namespace roost::fl {

namespace {

/// A 16-bit floating-point format.
template <int FractionBits, int Bias>
struct narrow_real {
  static constexpr int dropped_bits = 52 - FractionBits;
  static constexpr std::uint64_t infinity = 0x7fff >> FractionBits << FractionBits;
  static constexpr std::uint64_t rebias = std::uint64_t{1023 - Bias} << 52;

  std::uint16_t bits;

  /// Straight from double: by way of float it would round twice.
  explicit narrow_real(double value) {
    constexpr auto smallest_normal = rebias + (std::uint64_t{1} << 52);
    // Adding this leaves a subnormal's fraction, rounded, in the lowest bits.
    constexpr auto aligner = rebias + (std::uint64_t{dropped_bits + 1} << 52);
    const auto magnitude = std::bit_cast<std::uint64_t>(std::abs(value));
    const auto subnormal =
        std::bit_cast<std::uint64_t>(std::abs(value) + std::bit_cast<double>(aligner)) - aligner;
    const auto normal = (magnitude - rebias + (std::uint64_t{1} << (dropped_bits - 1)) - 1 +
                         (magnitude >> dropped_bits & 1)) >>
                        dropped_bits;
    const auto rounded = magnitude < smallest_normal ? subnormal : std::min(normal, infinity);
    bits = static_cast<std::uint16_t>((std::isnan(value) ? 0x7fff : rounded) |
                                      (std::signbit(value) ? 0x8000 : 0));
  }

  explicit operator double() const {
    if constexpr (Bias == 127) {
      return std::bit_cast<float>(std::uint32_t{bits} << 16);
    } else {
      const std::uint32_t magnitude = bits & 0x7fffU;
      const auto size = magnitude < 0x400
                            ? std::bit_cast<std::uint32_t>(
                                  static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F)
                            : (magnitude << 13) + ((magnitude >= infinity ? 224U : 112U) << 23);
      return std::bit_cast<float>(size | (bits & 0x8000U) << 16);
    }
  }
};

using half = narrow_real<10, 15>;
using brain = narrow_real<7, 127>;

/// Calls `visit` with a null pointer to the element type.
template <class Visitor>
void with_element(dtype type, const Visitor& visit) {
  const auto as = [&]<class T>(std::type_identity<T>) { visit(static_cast<T*>(nullptr)); };
  switch (type) {
  case dtype::int8:
    return as(std::type_identity<std::int8_t>{});
  case dtype::int16:
    return as(std::type_identity<std::int16_t>{});
  case dtype::int32:
    return as(std::type_identity<std::int32_t>{});
  case dtype::int64:
    return as(std::type_identity<std::int64_t>{});
  case dtype::boolean:
  case dtype::uint8:
    return as(std::type_identity<std::uint8_t>{});
  case dtype::uint16:
    return as(std::type_identity<std::uint16_t>{});
  case dtype::uint32:
    return as(std::type_identity<std::uint32_t>{});
  case dtype::uint64:
    return as(std::type_identity<std::uint64_t>{});
  case dtype::float16:
    return as(std::type_identity<half>{});
  case dtype::bfloat16:
    return as(std::type_identity<brain>{});
  case dtype::float32:
    return as(std::type_identity<float>{});
  case dtype::float64:
    return as(std::type_identity<double>{});
  }
}

/// Valid until the thread's next call.
template <class T>
const T* fetch(const array& from, std::size_t first, std::size_t count) {
  thread_local std::vector<T> block(block_elements, T{0});
  from.copy_out(first, std::as_writable_bytes(std::span{block}.first(count)));
  return block.data();
}

[[noreturn]] void refuse_nan() {
  invalid_request fault;
  fault.reason = "NaN cannot be stored in a tensor of integers";
  throw error{fault};
}

template <class T>
T nearest(double value) {
  if constexpr (std::is_integral_v<T>) {
    using limits = std::numeric_limits<T>;
    if (std::isnan(value))
      refuse_nan();
    const auto whole = std::nearbyint(value);
    if (whole >= static_cast<double>(limits::max()))
      return limits::max();
    return static_cast<T>(std::max(whole, static_cast<double>(limits::min())));
  } else {
    return static_cast<T>(value);
  }
}

/// A word that holds an exponent of all ones is NaN or infinite.
template <class Word>
bool no_word_has(const array& values, Word exponent) {
  Word found = 0;
  for_each_block(values.size(), [&](std::size_t first, std::size_t count) {
    const auto* words = fetch<Word>(values, first, count);
    Word any = 0;
    for (std::size_t i = 0; i < count; ++i)
      any |= static_cast<Word>((words[i] & exponent) == exponent);
    found |= any;
  });
  return found == 0;
}

} // namespace

bool is_real(dtype type) {
  return type == dtype::float16 || type == dtype::bfloat16 || type == dtype::float32 ||
         type == dtype::float64;
}

void read_block(const array& from, std::size_t first, std::span<double> to) {
  with_element(from.type(), [&]<class T>(T*) {
    const auto* values = fetch<T>(from, first, to.size());
    for (std::size_t i = 0; i < to.size(); ++i)
      to[i] = static_cast<double>(values[i]);
  });
}

void read_block(const array& from, std::size_t first, std::span<wide_integer> to) {
  with_element(from.type(), [&]<class T>(T*) {
    if constexpr (std::is_integral_v<T>)
      std::copy_n(fetch<T>(from, first, to.size()), to.size(), to.begin());
  });
  if (from.type() == dtype::boolean)
    for (auto& each : to)
      each = each != 0 ? 1 : 0;
}

void write_block(array& to, std::size_t first, std::span<const double> from) {
  with_element(to.type(), [&]<class T>(T*) {
    auto* values = reinterpret_cast<T*>(to.edit_bytes().data()) + first;
    for (std::size_t i = 0; i < from.size(); ++i)
      values[i] = nearest<T>(from[i]);
  });
}

void write_block(array& to, std::size_t first, std::span<const wide_integer> from) {
  with_element(to.type(), [&]<class T>(T*) {
    if constexpr (std::is_integral_v<T>)
      std::transform(from.begin(), from.end(), reinterpret_cast<T*>(to.edit_bytes().data()) + first,
                     [](wide_integer each) { return static_cast<T>(each); });
  });
}

void round_to(dtype type, std::span<double> values) {
  with_element(type, [&]<class T>(T*) {
    for (auto& each : values)
      each = static_cast<double>(nearest<T>(each));
  });
}

array converted(const array& from, dtype to) {
  if (from.type() == to)
    return from;
  array made{to, from.shape()};
  std::vector<double> block;
  for_each_block(from.size(), [&](std::size_t first, std::size_t count) {
    block.resize(count);
    read_block(from, first, block);
    write_block(made, first, block);
  });
  return made;
}

bool all_finite(const array& values) {
  switch (values.type()) {
  case dtype::float16:
    return no_word_has<std::uint16_t>(values, half::infinity);
  case dtype::bfloat16:
    return no_word_has<std::uint16_t>(values, brain::infinity);
  case dtype::float32:
    return no_word_has<std::uint32_t>(values, 0xffU << 23);
  case dtype::float64:
    return no_word_has<std::uint64_t>(values, std::uint64_t{0x7ff} << 52);
  default:
    return true;
  }
}

} // namespace roost::fl
