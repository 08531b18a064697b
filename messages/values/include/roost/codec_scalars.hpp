#pragma once

// The codecs of numbers, texts and the like. Include <roost/codec.hpp>.

#include <roost/codec_traits.hpp>
#include <roost/error.hpp>

#include <chrono>
#include <limits>
#include <string>
#include <string_view>
#include <variant>

namespace roost {

template <>
struct codec<bool> : detail::codec_of_parts<> {
  static void write(value_writer to, bool value) { to.boolean(value); }
  static bool read(value_reader from) { return from.boolean(); }
};

template <std::integral T>
  requires(sizeof(T) <= sizeof(std::uint64_t))
struct codec<T> : detail::codec_of_parts<> {
  static void write(value_writer to, T value) {
    if constexpr (std::is_signed_v<T>)
      to.integer(value);
    else
      to.unsigned_integer(value);
  }
  static T read(value_reader from) {
    using limits = std::numeric_limits<T>;
    if constexpr (std::is_signed_v<T>)
      return static_cast<T>(from.integer(limits::min(), limits::max()));
    else
      return static_cast<T>(from.unsigned_integer(limits::max()));
  }
};

template <>
struct codec<double> : detail::codec_of_parts<> {
  static void write(value_writer to, double value) { to.floating(value); }
  static double read(value_reader from) { return from.floating(); }
};

template <>
struct codec<float> : detail::codec_of_parts<> {
  static void write(value_writer to, float value) { to.floating(value); }
  static float read(value_reader from) {
    const double value = from.floating();
    const double magnitude = value < 0 ? -value : value;
    if (magnitude > std::numeric_limits<float>::max() &&
        magnitude <= std::numeric_limits<double>::max())
      from.mismatch("a number within the range of float");
    return static_cast<float>(value);
  }
};

template <class T>
  requires std::is_enum_v<T>
struct codec<T> : detail::codec_of_parts<> {
  using number = std::underlying_type_t<T>;
  static void write(value_writer to, T value) { write_value(to, static_cast<number>(value)); }
  static T read(value_reader from) { return static_cast<T>(read_value<number>(from)); }
};

template <>
struct codec<std::monostate> : detail::codec_of_parts<> {
  static constexpr bool nullable = true;
  static void write(value_writer to, std::monostate /*value*/) { to.null(); }
  static std::monostate read(value_reader from) {
    if (!from.is_null())
      from.mismatch("null");
    return {};
  }
};

template <>
struct codec<std::string> : detail::codec_of_parts<> {
  static void write(value_writer to, const std::string& value) { to.text(value); }
  static std::string read(value_reader from) { return std::string{from.text()}; }
};

template <>
struct codec<std::string_view> : detail::codec_of_parts<> {
  static constexpr bool is_view = true;
  static void write(value_writer to, std::string_view value) { to.text(value); }
  static std::string_view read(value_reader from) { return from.text(); }
};

template <class Char>
  requires std::same_as<const Char, const char>
struct codec<Char*> : detail::codec_of_parts<> {
  static constexpr bool is_view = true;
  static void write(value_writer to, const char* value) {
    if (value == nullptr)
      throw error{invalid_request{{}, "a null pointer was given where text is needed"}};
    to.text(value);
  }
  /// A copy, because encoded text ends in no zero.
  static Char* read(value_reader from) {
    const auto copy = std::make_shared<std::string>(from.text());
    from.keep(copy);
    return copy->data();
  }
};

/// A string literal, which is only written.
template <std::size_t Size>
struct codec<char[Size]> : detail::codec_of_parts<> { // NOLINT(modernize-avoid-c-arrays)
  static void write(value_writer to, const char* value) {
    const std::string_view all{value, Size};
    to.text(all.substr(0, all.find('\0')));
  }
};

/// The count with its unit, so that milliseconds are never taken for seconds.
template <encodable Count, class Period>
struct codec<std::chrono::duration<Count, Period>> : detail::codec_of_parts<> {
  static void write(value_writer to, std::chrono::duration<Count, Period> value) {
    const auto items = to.tuple(3);
    write_value(items[0], value.count());
    items[1].integer(Period::num);
    items[2].integer(Period::den);
  }
  static std::chrono::duration<Count, Period> read(value_reader from) {
    const auto items = from.tuple(3);
    const auto in_units = [](std::int64_t numerator, std::int64_t denominator) {
      return "a time in units of " + std::to_string(numerator) + "/" + std::to_string(denominator) +
             " s";
    };
    if (items[1].integer() != Period::num || items[2].integer() != Period::den)
      from.mismatch(in_units(Period::num, Period::den),
                    in_units(items[1].integer(), items[2].integer()));
    return std::chrono::duration<Count, Period>{read_value<Count>(items[0])};
  }
};

/// Only the name: unlike a reference, it does not keep the object alive.
template <>
struct codec<object_id> : detail::codec_of_parts<> {
  static void write(value_writer to, object_id value) {
    const auto items = to.tuple(2);
    items[0].unsigned_integer(value.origin);
    items[1].unsigned_integer(value.number);
  }
  static object_id read(value_reader from) {
    const auto items = from.tuple(2);
    return {items[0].unsigned_integer(), items[1].unsigned_integer()};
  }
};

} // namespace roost
