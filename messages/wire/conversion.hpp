#pragma once

// What the generated conversions read with. Only they include this.

#include "messages/wire/codec.hpp"
#include "messages/wire/common.capnp.h"

#include <capnp/message.h>
#include <capnp/serialize.h>

#include <type_traits>

namespace roost::wire {

void read(capnp::Text::Reader reader, std::string& x);
void read(capnp::Data::Reader reader, std::string& x);
void read(schema::Id::Reader reader, object_id& x);
void read(schema::Failure::Reader reader, error& x);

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

/// The bytes as words, copied into `spare` if they are not aligned.
kj::ArrayPtr<const capnp::word> as_words(std::string_view bytes, kj::Array<capnp::word>& spare);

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
