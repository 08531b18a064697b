#pragma once

#include <roost/codec.hpp>

#include <array>
#include <cstddef>
#include <limits>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

namespace roost {

/// Specialised for a type that can stand for an object's value, as a future does, with
///
///     using type = ...;              // the type of that value
///     static object_id id(const F&);
template <class F>
struct stands_for;

namespace detail {

template <class T>
concept stand_in = requires { typename stands_for<T>::type; };

template <class T>
using stand_in_test = std::bool_constant<stand_in<T>>;

template <class T>
concept number = std::is_arithmetic_v<T> && !std::same_as<T, bool>;

template <class T>
concept integer = number<T> && std::integral<T>;

template <class From, class To>
concept widens = number<From> && number<To> && (std::integral<From> || std::floating_point<To>) &&
                 (std::is_signed_v<To> || !std::is_signed_v<From>) &&
                 std::numeric_limits<From>::digits <= std::numeric_limits<To>::digits;

template <class Owner, class View>
inline constexpr bool viewed_by = false;
template <>
inline constexpr bool viewed_by<std::string, std::string_view> = true;
template <class T, class Allocator>
inline constexpr bool viewed_by<std::vector<T, Allocator>, std::span<const T>> = true;
template <class T, std::size_t Size>
inline constexpr bool viewed_by<std::array<T, Size>, std::span<const T>> = true;
template <class T, class Element>
inline constexpr bool viewed_by<tensor<T>, tensor_view<Element>> =
    std::same_as<const T, const Element>;

/// Whether every encoded `From` reads as a `To`, with nothing lost.
template <class From, class To>
concept readable_as = std::same_as<From, To> || widens<From, To> || viewed_by<From, To>;

template <class T>
inline constexpr bool is_tuple = false;
template <class... Items>
inline constexpr bool is_tuple<std::tuple<Items...>> = true;
template <class First, class Second>
inline constexpr bool is_tuple<std::pair<First, Second>> = true;

/// For a sequence: the number of items that its type fixes, or std::dynamic_extent.
template <class T>
struct sequence_shape {};
template <list_container C>
struct sequence_shape<C> {
  static constexpr std::size_t size = std::dynamic_extent;
};
template <class T, std::size_t Size>
struct sequence_shape<std::array<T, Size>> {
  static constexpr std::size_t size = Size;
};
template <class T, std::size_t Extent>
struct sequence_shape<std::span<T, Extent>> {
  static constexpr std::size_t size = Extent;
};

template <class From, class To>
concept sequences_fit = requires { sequence_shape<From>::size; } &&
                        (sequence_shape<To>::size == std::dynamic_extent ||
                         sequence_shape<To>::size == sequence_shape<From>::size);

/// How an argument reaches its parameter.
enum class passing : std::uint8_t {
  refused,
  as_written, ///< Its own encoding reads as the parameter.
  as_input,
  converted,
  by_item,
  by_entry,
  by_element,
  by_content, ///< An optional for an optional.
  wrapped,    ///< A value for an optional.
};

template <class Arg, class Param>
constexpr passing passing_of();

template <class Arg, class Param>
constexpr bool passes() {
  return passing_of<std::remove_cv_t<Arg>, std::remove_cv_t<Param>>() != passing::refused;
}

constexpr passing only_if(bool possible, passing way) {
  return possible ? way : passing::refused;
}

template <class Arg, class Param>
constexpr bool elements_pass() {
  if constexpr (std::tuple_size_v<Arg> != std::tuple_size_v<Param>) {
    return false;
  } else {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return (passes<std::remove_reference_t<std::tuple_element_t<Index, Arg>>,
                     std::tuple_element_t<Index, Param>>() &&
              ...);
    }(std::make_index_sequence<std::tuple_size_v<Arg>>{});
  }
}

/// Conversions that C++ allows, but that are nearly always a mistake in a call.
template <class Arg, class Param>
concept lossy = (std::floating_point<Arg> && std::integral<Param>) ||
                (std::same_as<Param, bool> &&
                 (std::is_pointer_v<std::decay_t<Arg>> || std::is_member_pointer_v<Arg>)) ||
                std::is_null_pointer_v<Arg>;

template <class Arg, class Param>
constexpr passing passing_of() {
  constexpr bool holds_stand_ins = any_part<stand_in_test, Arg>();
  constexpr bool c_string =
      std::same_as<std::decay_t<const Arg>, const char*> || std::same_as<Arg, char*>;
  if constexpr (!encodable<Param>) {
    return passing::refused;
  } else if constexpr (readable_as<Arg, Param> || (integer<Arg> && integer<Param>) ||
                       (c_string && readable_as<std::string, Param>)) {
    // An integer goes unconverted, so that the reader checks its range.
    return only_if(writable<Arg>, passing::as_written);
  } else if constexpr (requires { requires readable_as<typename stands_for<Arg>::type, Param>; }) {
    return passing::as_input;
  } else if constexpr (is_optional<Param> && is_optional<Arg>) {
    return only_if(passes<typename Arg::value_type, typename Param::value_type>(),
                   passing::by_content);
  } else if constexpr (is_optional<Param> && !std::same_as<Arg, std::nullopt_t>) {
    return only_if(passes<Arg, typename Param::value_type>(), passing::wrapped);
  } else if constexpr (is_tuple<Arg> && is_tuple<Param>) {
    return only_if(elements_pass<Arg, Param>(), passing::by_element);
  } else if constexpr (holds_stand_ins && sequences_fit<Arg, Param>) {
    return only_if(passes<typename Arg::value_type, typename Param::value_type>(),
                   passing::by_item);
  } else if constexpr (holds_stand_ins && map_container<Arg> && map_container<Param>) {
    return only_if(passes<typename Arg::key_type, typename Param::key_type>() &&
                       passes<typename Arg::mapped_type, typename Param::mapped_type>(),
                   passing::by_entry);
  } else {
    return only_if(std::is_convertible_v<const Arg&, Param> && !lossy<Arg, Param>,
                   passing::converted);
  }
}

} // namespace detail

/// Whether an `Arg` can be given for a parameter of type `Param`: it converts implicitly, or it is
/// or holds stand-ins for values that read as the parameter's.
template <class Arg, class Param>
concept passable_as = detail::passes<std::remove_cvref_t<Arg>, std::remove_cvref_t<Param>>();

/// Writes what reads as a `Param`. The encoder borrows the large buffers of `argument`.
template <class Param, class Arg>
void write_as(value_writer to, const Arg& argument) {
  using enum detail::passing;
  using target = std::remove_cvref_t<Param>;
  constexpr auto way = detail::passing_of<Arg, target>();
  static_assert(way != refused, "Roost: this argument (Arg) does not fit its parameter (Param).");

  if constexpr (way == as_written) {
    write_value(to, argument);
  } else if constexpr (way == as_input) {
    to.input(stands_for<Arg>::id(argument));
  } else if constexpr (way == converted) {
    write_value(to, [&]() -> target { return argument; }());
  } else if constexpr (way == by_item) {
    const auto items = to.list(argument.size());
    std::size_t index = 0;
    for (const auto& each : argument)
      write_as<typename target::value_type>(items[index++], each);
  } else if constexpr (way == by_entry) {
    const auto entries = to.map(argument.size());
    std::size_t index = 0;
    for (const auto& [key, item] : argument) {
      write_as<typename target::key_type>(entries.key(index), key);
      write_as<typename target::mapped_type>(entries.value(index++), item);
    }
  } else if constexpr (way == by_element) {
    [[maybe_unused]] const auto items = to.tuple(std::tuple_size_v<Arg>);
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      (write_as<std::tuple_element_t<Index, target>>(items[Index], std::get<Index>(argument)), ...);
    }(std::make_index_sequence<std::tuple_size_v<Arg>>{});
  } else if constexpr (way == by_content) {
    using content = typename target::value_type;
    if (argument)
      write_as<content>(detail::present<content>(to), *argument);
    else
      to.null();
  } else if constexpr (way == wrapped) {
    using content = typename target::value_type;
    write_as<content>(detail::present<content>(to), argument);
  }
}

/// Writes a tuple that `read_arguments<Params...>` reads. The encoder borrows the large buffers of
/// the arguments, so they must outlive the use of its output.
template <class... Params, class... Args>
void write_arguments(value_writer to, const Args&... arguments) {
  static_assert(sizeof...(Params) == sizeof...(Args),
                "Roost: the number of arguments differs from the number of parameters.");
  [[maybe_unused]] const auto items = to.tuple(sizeof...(Args));
  [[maybe_unused]] std::size_t index = 0;
  (write_as<Params>(items[index++], arguments), ...);
}

/// Throws `serialization_failed` for "argument N", counting from 1.
template <class... Params>
std::tuple<Params...> read_arguments(value_reader from) {
  return codec<std::tuple<Params...>>::read_items(from.arguments(sizeof...(Params)));
}

} // namespace roost
