#include "messages/wire/conversion.hpp"

#include <kj/debug.h>

namespace roost::wire {

void read(const schema::Failure::Reader& reader, error& x) {
  const auto bytes = reader.getEncoded().asChars();
  x = decode_error({bytes.begin(), bytes.size()});
}

kj::ArrayPtr<const capnp::word> as_words(std::string_view bytes, kj::Array<capnp::word>& spare) {
  const auto count = bytes.size() / sizeof(capnp::word);
  KJ_REQUIRE(count > 0 && bytes.size() % sizeof(capnp::word) == 0, "not a whole message");
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(capnp::word) == 0)
    return {reinterpret_cast<const capnp::word*>(bytes.data()), count};
  spare = kj::heapArray<capnp::word>(count);
  bytes.copy(spare.asChars().begin(), bytes.size());
  return spare;
}

} // namespace roost::wire
