// Wire messages. What decodes is what the library reads, and can be weighed and passed on
// unchanged.

#include "messages/wire/handshake.hpp"
#include "messages/wire/limits.hpp"
#include "tests/fuzz/harness.hpp"

#include <cstring>

namespace roost::fuzz {
namespace {

template <class Root>
void pass_on(std::string_view input) {
  Root first;
  if (!wire::decode(input, first))
    return;
  if constexpr (std::same_as<Root, wire::message>)
    require(wire::weight(first) > 0);
  const auto bytes = wire::encoded(first);
  // Only the library takes a word beyond the message's end.
  Root theirs;
  require(wire::decode(std::string{input} + std::string(8, '\0'), theirs) &&
          wire::encoded(theirs) == bytes);
  // An id without an origin is not written, so only the second form is sure to last.
  Root second;
  require(wire::decode_flat(bytes, second));
  const auto settled = wire::encoded(second);
  Root third;
  require(wire::decode_flat(settled, third) && wire::encoded(third).size() == settled.size());
}

} // namespace

std::vector<std::string> seeds() {
  const auto transcript = project_file("tests/unit/transcript/version1.bin");
  const auto length_at = [&](std::size_t offset) {
    std::uint32_t length = 0;
    std::memcpy(&length, &transcript.at(offset), sizeof length);
    return length;
  };
  // Past the hello and a frame's header stands the record of the first batch.
  const std::size_t record = 8 + length_at(4) + 8;
  wire::batch recorded;
  require(wire::decode(transcript.substr(record + 16, length_at(record)), recorded));
  std::vector all{transcript.substr(8, length_at(4))};
  for (const auto& each : recorded.messages)
    all.push_back(wire::encoded(each));
  recorded.messages.resize(2);
  all.push_back(wire::encoded(recorded));
  return all;
}

void examine(std::string_view input) {
  pass_on<wire::message>(input);
  pass_on<wire::batch>(input);
  pass_on<wire::hello>(input);
}

} // namespace roost::fuzz
