#pragma once

// What the generated conversions read with. Only they include this.

#include "messages/wire/codec.hpp"
#include "messages/wire/common.capnp.h"

#include <capnp/any.h>
#include <capnp/message.h>
#include <capnp/schema.h>
#include <capnp/serialize.h>

#include <cstring>
#include <type_traits>

namespace roost::wire {

/// Says which of a struct's pointers are set. Most are not, and the library's `has` functions cost
/// a call each. The library has checked that they lie within the message, and it alone follows
/// them.
class set_pointers {
public:
  explicit set_pointers(capnp::AnyStruct::Reader of)
      : first_{of.getDataSection().end()}, count_{of.getPointerSection().size()} {}

  [[nodiscard]] bool has(unsigned index) const {
    std::uint64_t pointer = 0;
    if (index < count_)
      std::memcpy(&pointer, first_ + index * sizeof pointer, sizeof pointer);
    return pointer != 0;
  }

private:
  const kj::byte* first_;
  unsigned count_;
};

inline void read(const capnp::Text::Reader& reader, std::string& x) {
  x = std::string{reader.begin(), reader.size()};
}

inline void read(const capnp::Data::Reader& reader, std::string& x) {
  x = std::string{reader.asChars().begin(), reader.size()};
}

inline void read(const schema::Id::Reader& reader, object_id& x) {
  x = {.origin = reader.getOrigin(), .number = reader.getNumber()};
}

void read(const schema::Failure::Reader& reader, error& x);

template <class Reader, class T>
void read(const Reader& reader, std::vector<T>& xs) {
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

/// Calls `read_root`, which says whether it has understood the root. False also for damaged bytes.
template <class Schema, class Read>
bool with_root(std::string_view bytes, const Read& read_root) {
  try {
    kj::Array<capnp::word> spare;
    const auto words = as_words(bytes, spare);
    // Each part is read once, so this bounds what a few bytes can make us allocate.
    const capnp::ReaderOptions options{.traversalLimitInWords = 2 * words.size() + 64};
    capnp::FlatArrayMessageReader reader{words, options};
    return read_root(reader.getRoot<Schema>());
  } catch (const kj::Exception&) {
    return false;
  }
}

template <class Schema, class T>
bool decode_root(std::string_view bytes, T& x) {
  return with_root<Schema>(bytes, [&](auto root) {
    read(root, x);
    return true;
  });
}

template <class Union, class Message>
bool decode_batch(std::string_view bytes, std::vector<Message>& batch) {
  return with_root<schema::Batch>(bytes, [&](schema::Batch::Reader root) {
    const auto members = root.getMessages().getAs<capnp::List<Union>>();
    batch.clear();
    batch.reserve(members.size());
    for (const auto member : members)
      if (!read_member(member, batch.emplace_back()))
        return false;
    return true;
  });
}

} // namespace roost::wire
