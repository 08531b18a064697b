#pragma once

// What the generated conversions are made of. Only they include this.

#include "messages/wire/codec.hpp"
#include "messages/wire/common.capnp.h"

#include <capnp/message.h>
#include <capnp/serialize.h>

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace roost::wire {

template <class T>
bool present(const T& x) {
  if constexpr (requires { x.empty(); })
    return !x.empty();
  else if constexpr (std::is_constructible_v<bool, T>)
    return static_cast<bool>(x);
  else
    return x != T{};
}

template <class T>
unsigned length(const T& x) {
  return static_cast<unsigned>(x.size());
}

void write(capnp::Text::Builder builder, const std::string& x);
void write(capnp::Data::Builder builder, const std::string& x);
void write(schema::Id::Builder builder, object_id x);
void write(schema::Failure::Builder builder, const error& x);
void read(capnp::Text::Reader reader, std::string& x);
void read(capnp::Data::Reader reader, std::string& x);
void read(schema::Id::Reader reader, object_id& x);
void read(schema::Failure::Reader reader, error& x);

template <class Builder, class T>
void write(Builder builder, const std::vector<T>& xs) {
  for (unsigned i = 0; i < xs.size(); ++i) {
    if constexpr (std::is_arithmetic_v<T>)
      builder.set(i, xs[i]);
    else if constexpr (std::is_same_v<T, std::string>)
      write(builder.init(i, length(xs[i])), xs[i]);
    else
      write(builder[i], xs[i]);
  }
}

template <class Reader, class T>
void read(Reader reader, std::vector<T>& xs) {
  xs.resize(reader.size());
  for (unsigned i = 0; i < xs.size(); ++i) {
    if constexpr (std::is_arithmetic_v<T>)
      xs[i] = reader[i];
    else
      read(reader[i], xs[i]);
  }
}

/// Zeroed space for a message's first segment; the builder zeroes what it used when it is done.
kj::ArrayPtr<capnp::word> scratch_segment();
void append_segments(capnp::MessageBuilder& builder, std::string& out);
/// The bytes as words, copied into `spare` if they are not aligned.
kj::ArrayPtr<const capnp::word> as_words(std::string_view bytes, kj::Array<capnp::word>& spare);

template <class Schema, class T>
void encode_root(const T& x, std::string& out, std::size_t weight) {
  // Every pointer into a further segment costs the reader a lock and a look-up.
  const auto words =
      static_cast<unsigned>(2 * std::min<std::size_t>(weight, 1 << 20) / sizeof(capnp::word));
  auto builder = words > scratch_segment().size() ? capnp::MallocMessageBuilder{words}
                                                  : capnp::MallocMessageBuilder{scratch_segment()};
  write(builder.initRoot<Schema>(), x);
  append_segments(builder, out);
}

template <class Schema, class T>
bool decode_root(std::string_view bytes, T& x) {
  try {
    kj::Array<capnp::word> spare;
    const auto words = as_words(bytes, spare);
    // Each part is read once, so this bounds what a few bytes can make us allocate.
    const capnp::ReaderOptions options{.traversalLimitInWords = 2 * words.size() + 64};
    capnp::FlatArrayMessageReader reader{words, options};
    read(reader.getRoot<Schema>(), x);
    return true;
  } catch (const kj::Exception&) {
    return false;
  }
}

} // namespace roost::wire
