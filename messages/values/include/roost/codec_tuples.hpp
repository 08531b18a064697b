#pragma once

// The codecs of pair, tuple, optional and variant. Include <roost/codec.hpp>.

#include <roost/codec_traits.hpp>

#include <optional>
#include <tuple>
#include <utility>
#include <variant>

namespace roost {
namespace detail {

template <class Tuple, class... Items>
struct tuple_codec : codec_of_parts<Items...> {
  static void write(value_writer to, const Tuple& value) {
    [[maybe_unused]] const auto items = to.tuple(sizeof...(Items));
    [[maybe_unused]] std::size_t index = 0;
    std::apply([&](const auto&... each) { (write_value(items[index++], each), ...); }, value);
  }

  static Tuple read(value_reader from) { return read_items(from.tuple(sizeof...(Items))); }

  static Tuple read_items([[maybe_unused]] const list_reader& items) {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return Tuple{read_value<std::remove_const_t<Items>>(items[Index])...};
    }(std::index_sequence_for<Items...>{});
  }
};

/// The place of a `T` that an optional holds. One that could be null itself goes in a tuple.
template <class T>
value_writer present(value_writer to) {
  return nullable<T> ? to.tuple(1)[0] : to;
}

} // namespace detail

template <class First, class Second>
  requires encodable<std::remove_const_t<First>> && encodable<Second>
struct codec<std::pair<First, Second>>
    : detail::tuple_codec<std::pair<First, Second>, First, Second> {};

template <class... Items>
  requires(encodable<Items> && ...)
struct codec<std::tuple<Items...>> : detail::tuple_codec<std::tuple<Items...>, Items...> {};

template <encodable T>
struct codec<std::optional<T>> : detail::codec_of_parts<T> {
  static constexpr bool nullable = true;

  static void write(value_writer to, const std::optional<T>& value) {
    if (value)
      write_value(detail::present<T>(to), *value);
    else
      to.null();
  }
  static std::optional<T> read(value_reader from) {
    if (from.is_null())
      return std::nullopt;
    return std::optional<T>{std::in_place,
                            read_value<T>(detail::nullable<T> ? from.tuple(1)[0] : from)};
  }
};

/// The index and the value, so that alternatives may look alike.
template <class... Alternatives>
  requires(encodable<Alternatives> && ...)
struct codec<std::variant<Alternatives...>> : detail::codec_of_parts<Alternatives...> {
  using variant = std::variant<Alternatives...>;

  static void write(value_writer to, const variant& value) {
    const auto items = to.tuple(2);
    items[0].unsigned_integer(value.index());
    std::visit([&](const auto& held) { write_value(items[1], held); }, value);
  }
  static variant read(value_reader from) {
    const auto items = from.tuple(2);
    return read_held<0>(items[0].unsigned_integer(sizeof...(Alternatives) - 1), items[1]);
  }

private:
  template <std::size_t Index>
  static variant read_held(std::uint64_t index, const value_reader& from) {
    if constexpr (Index + 1 < sizeof...(Alternatives)) {
      if (index != Index)
        return read_held<Index + 1>(index, from);
    }
    return variant{std::in_place_index<Index>,
                   read_value<std::variant_alternative_t<Index, variant>>(from)};
  }
};

} // namespace roost
