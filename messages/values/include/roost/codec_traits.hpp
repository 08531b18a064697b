#pragma once

// What a codec is. Include <roost/codec.hpp>, which adds those of the standard types.

#include <roost/value_reader.hpp>
#include <roost/value_writer.hpp>

#include <concepts>
#include <type_traits>

namespace roost {

/// How values of a type are written and read. Specialise it for a type of your own with
///
///     static void write(value_writer to, const T& value);
///     static T read(value_reader from);
///
/// and set any of these `static constexpr bool` members that hold:
/// - `lends`: `write` hands over only memory of `value` itself, so large buffers need no copy.
/// - `is_view`: what `read` returns points into the decoder or its bytes.
/// - `nullable`: `write` may write null, which an optional must then tell from its own.
template <class T>
struct codec {};

namespace detail {

template <class T>
concept writable = requires(value_writer to, const T& value) { codec<T>::write(to, value); };

template <class T>
concept lends = codec<T>::lends;

template <class T>
concept is_view = codec<T>::is_view;

template <class T>
concept nullable = codec<T>::nullable;

template <class... Types>
struct type_list {};

/// The base of Roost's own codecs. `Parts` are the types inside the value.
template <class... Parts>
struct codec_of_parts {
  static constexpr bool lends = true;
  using parts = type_list<Parts...>;
};

/// Whether `Test` holds for `T` or a type inside it. `Outer` ends the search in a recursive type.
template <template <class> class Test, class T, class... Outer>
constexpr bool any_part() {
  if constexpr (Test<T>::value) {
    return true;
  } else if constexpr (!(std::same_as<T, Outer> || ...) && requires { typename codec<T>::parts; }) {
    return []<class... Parts>(type_list<Parts...>) {
      return (any_part<Test, std::remove_cv_t<Parts>, T, Outer...>() || ...);
    }(typename codec<T>::parts{});
  } else {
    return false;
  }
}

template <class T>
using view_test = std::bool_constant<is_view<T>>;

} // namespace detail

template <class T>
concept encodable = detail::writable<T> && requires(value_reader from) {
  { codec<T>::read(from) } -> std::same_as<T>;
};

/// Whether a `T` that was read, or anything inside it, is valid only while its decoder lives.
template <class T>
inline constexpr bool borrows = detail::any_part<detail::view_test, std::remove_cvref_t<T>>();

/// The encoder borrows the large buffers of `value`, which must outlive the use of its output.
template <class T>
void write_value(value_writer to, const T& value) {
  static_assert(detail::writable<T>, "Roost cannot send this type. Describe a struct of your own "
                                     "with ROOST_FIELDS(type, fields...).");
  if constexpr (detail::lends<T>)
    codec<T>::write(to, value);
  else if constexpr (detail::writable<T>)
    codec<T>::write(to.copying(), value);
}

/// A temporary is copied, unless it is a view of something else.
template <class T>
void write_value(value_writer to, const T&& value) {
  write_value<T>(detail::is_view<T> ? to : to.copying(), value);
}

/// Throws `serialization_failed` if the value is not a `T`.
template <class T>
T read_value(value_reader from) {
  static_assert(encodable<T>, "Roost cannot receive this type. Describe a struct of your own with "
                              "ROOST_FIELDS(type, fields...).");
  return codec<T>::read(from);
}

} // namespace roost
