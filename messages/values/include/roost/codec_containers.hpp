#pragma once

// The codecs of containers, views and tensors. Include <roost/codec.hpp>.

#include <roost/codec_fields.hpp>
#include <roost/codec_traits.hpp>
#include <roost/tensor.hpp>

#include <array>
#include <iterator>
#include <span>
#include <vector>

namespace roost {
namespace detail {

// Containers are known by their members, so that their headers need not be included.

template <class C>
concept container = !has_fields<C> && !requires { typename C::traits_type; } && requires(C items) {
  typename C::allocator_type;
  requires !std::same_as<typename C::value_type, C>;
  items.size();
  items.insert(items.end(), std::declval<typename C::value_type>());
};

template <class C>
concept map_container = container<C> && requires { typename C::mapped_type; };

template <class C>
concept list_container = container<C> && !map_container<C>;

/// Elements that are written as one buffer when they lie side by side.
template <class T>
concept packed = tensor_element<T> || std::same_as<T, std::byte>;

template <packed T>
inline constexpr dtype packed_dtype =
    dtype_of<std::conditional_t<std::same_as<T, std::byte>, std::uint8_t, T>>;

template <class T>
std::span<const T> typed(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

inline void write_flat(value_writer to, dtype type, std::uint64_t size,
                       std::span<const std::byte> bytes) {
  to.tensor({.type = type, .shape = {&size, 1}, .bytes = bytes});
}

template <class Range>
void write_items(value_writer to, const Range& range) {
  using item = typename Range::value_type;
  constexpr bool contiguous = std::contiguous_iterator<decltype(range.begin())>;
  if constexpr (contiguous && std::same_as<item, std::byte>) {
    to.bytes(range);
  } else if constexpr (contiguous && packed<item>) {
    write_flat(to, dtype_of<item>, range.size(), std::as_bytes(std::span{range}));
  } else if constexpr (std::same_as<item, bool>) {
    const std::vector<std::uint8_t> flags(range.begin(), range.end());
    write_flat(to.copying(), dtype::boolean, flags.size(), std::as_bytes(std::span{flags}));
  } else {
    const auto items = to.list(range.size());
    std::size_t index = 0;
    for (const auto& each : range)
      write_value(items[index++], each);
  }
}

/// The elements without a copy, if that is how they were written.
template <class T>
std::optional<std::span<const T>> mapped(const value_reader& from) {
  if constexpr (packed<T>) {
    if (const auto bytes = from.elements(packed_dtype<T>))
      return typed<T>(*bytes);
  }
  return std::nullopt;
}

} // namespace detail

/// vector, deque, list and the sets.
template <detail::list_container C>
  requires encodable<typename C::value_type>
struct codec<C> : detail::codec_of_parts<typename C::value_type> {
  using item = typename C::value_type;

  static void write(value_writer to, const C& value) { detail::write_items(to, value); }

  static C read(value_reader from) {
    if constexpr (detail::packed<item>) {
      if (const auto elements = detail::mapped<item>(from))
        return C(elements->begin(), elements->end());
    }
    const auto items = from.list();
    C value;
    // A wrong list of many small items must not reserve room for as many large ones.
    if constexpr (sizeof(item) <= 64 && requires { value.reserve(0); })
      value.reserve(items.size());
    for (std::size_t i = 0; i < items.size(); ++i)
      value.insert(value.end(), read_value<item>(items[i]));
    return value;
  }
};

template <detail::map_container C>
  requires encodable<typename C::key_type> && encodable<typename C::mapped_type>
struct codec<C> : detail::codec_of_parts<typename C::key_type, typename C::mapped_type> {
  static void write(value_writer to, const C& value) {
    const auto entries = to.map(value.size());
    std::size_t index = 0;
    for (const auto& [key, item] : value) {
      write_value(entries.key(index), key);
      write_value(entries.value(index++), item);
    }
  }

  static C read(value_reader from) {
    const auto entries = from.map();
    C value;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      auto key = read_value<typename C::key_type>(entries.key(i));
      value.emplace_hint(value.end(), std::move(key),
                         read_value<typename C::mapped_type>(entries.value(i)));
    }
    return value;
  }
};

template <encodable T, std::size_t Size>
struct codec<std::array<T, Size>> : detail::codec_of_parts<T> {
  static void write(value_writer to, const std::array<T, Size>& value) {
    detail::write_items(to, value);
  }

  static std::array<T, Size> read(value_reader from) {
    const auto items = from.tuple(Size);
    const auto elements = detail::mapped<T>(from);
    std::array<T, Size> value{};
    for (std::size_t i = 0; i < items.size(); ++i) {
      if constexpr (detail::packed<T>)
        value[i] = elements ? (*elements)[i] : read_value<T>(items[i]);
      else
        value[i] = read_value<T>(items[i]);
    }
    return value;
  }
};

/// A span of constant numbers shows the encoded bytes. Any other shows a copy in the decoder.
template <class T, std::size_t Extent>
  requires encodable<std::remove_const_t<T>> && (!std::same_as<const T, const bool>)
struct codec<std::span<T, Extent>> : detail::codec_of_parts<T> {
  static constexpr bool is_view = true;
  using view = std::span<T, Extent>;
  using item = std::remove_const_t<T>;

  static void write(value_writer to, view value) { detail::write_items(to, value); }

  static view read(value_reader from) {
    if constexpr (Extent != std::dynamic_extent)
      static_cast<void>(from.tuple(Extent));
    if constexpr (std::is_const_v<T>) {
      if (const auto elements = detail::mapped<item>(from))
        return view{elements->data(), elements->size()};
    }
    const auto copy = std::make_shared<std::vector<item>>(read_value<std::vector<item>>(from));
    from.keep(copy);
    return view{copy->data(), copy->size()};
  }
};

template <class T>
struct codec<tensor_view<T>> : detail::codec_of_parts<> {
  static constexpr bool is_view = true;
  static constexpr dtype type = dtype_of<std::remove_const_t<T>>;

  static void write(value_writer to, const tensor_view<T>& value) {
    to.tensor({.type = type, .shape = value.shape(), .bytes = std::as_bytes(value.values())});
  }
  static tensor_view<T> read(value_reader from) {
    const auto found = from.tensor(type);
    return {tensor_shape(found.shape.begin(), found.shape.end()), detail::typed<T>(found.bytes)};
  }
};

template <class T>
struct codec<tensor<T>> : detail::codec_of_parts<> {
  static void write(value_writer to, const tensor<T>& value) {
    codec<tensor_view<T>>::write(to, value);
  }
  static tensor<T> read(value_reader from) {
    const auto view = read_value<tensor_view<T>>(from);
    return {view.shape(), std::vector<T>(view.values().begin(), view.values().end())};
  }
};

} // namespace roost
