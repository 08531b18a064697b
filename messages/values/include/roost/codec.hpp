#pragma once

#include <roost/codec_containers.hpp>
#include <roost/codec_fields.hpp>
#include <roost/codec_scalars.hpp>
#include <roost/codec_traits.hpp>
#include <roost/codec_tuples.hpp>

#include <span>
#include <string>
#include <string_view>

namespace roost {

/// Throws `limit_exceeded` if the value is too long or too deep.
template <class T>
std::string encode(const T& value) {
  value_encoder encoder;
  write_value(encoder.root(), value);
  return encoder.flatten();
}

/// Throws `serialization_failed` if the bytes are not an encoded `T`.
template <class T>
T decode(std::string_view bytes) {
  static_assert(!borrows<T>, "A view needs its decoder: use value_decoder and read_value.");
  value_decoder decoder{std::as_bytes(std::span{bytes})};
  return read_value<T>(decoder.root());
}

} // namespace roost
