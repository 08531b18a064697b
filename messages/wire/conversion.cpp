#include "messages/wire/conversion.hpp"

#include <kj/debug.h>

#include <array>

namespace roost::wire {

void write(capnp::Text::Builder builder, const std::string& x) {
  x.copy(builder.begin(), x.size());
}

void write(capnp::Data::Builder builder, const std::string& x) {
  x.copy(builder.asChars().begin(), x.size());
}

void write(schema::Id::Builder builder, object_id x) {
  builder.setOrigin(x.origin);
  builder.setNumber(x.number);
}

void write(schema::Failure::Builder builder, const error& x) {
  const auto bytes = encode_error(x);
  write(builder.initEncoded(length(bytes)), bytes);
}

void read(capnp::Text::Reader reader, std::string& x) {
  x.assign(reader.begin(), reader.size());
}

void read(capnp::Data::Reader reader, std::string& x) {
  x.assign(reader.asChars().begin(), reader.size());
}

void read(schema::Id::Reader reader, object_id& x) {
  x = {.origin = reader.getOrigin(), .number = reader.getNumber()};
}

void read(schema::Failure::Reader reader, error& x) {
  const auto bytes = reader.getEncoded().asChars();
  x = decode_error({bytes.begin(), bytes.size()});
}

kj::ArrayPtr<capnp::word> scratch_segment() {
  thread_local std::array<std::uint64_t, 1024> words{};
  return {reinterpret_cast<capnp::word*>(words.data()), words.size()};
}

void append_segments(capnp::MessageBuilder& builder, std::string& out) {
  const auto segments = builder.getSegmentsForOutput();
  const auto append_count = [&](std::size_t count) {
    capnp::_::WireValue<std::uint32_t> little_endian{};
    little_endian.set(static_cast<std::uint32_t>(count));
    out.append(reinterpret_cast<const char*>(&little_endian), sizeof little_endian);
  };
  // Cap'n Proto's stream framing, written in place to spare a copy of the message.
  append_count(segments.size() - 1);
  for (const auto segment : segments)
    append_count(segment.size());
  if (segments.size() % 2 == 0)
    append_count(0);
  for (const auto segment : segments)
    out.append(segment.asChars().begin(), segment.asChars().size());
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
