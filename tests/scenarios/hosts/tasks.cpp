#include "tests/scenarios/hosts/tasks.hpp"

#include <cstring>

namespace roost::scenario {

namespace {

/// Each block begins with a stamp. A prime, so that no misplaced page or chunk goes unnoticed.
constexpr std::uint64_t block_bytes = 4093;

void fill_block(std::uint8_t* block, std::uint64_t size, std::uint64_t stamp) {
  std::memset(block, static_cast<int>(stamp % 251 + 1), size);
  std::memcpy(block, &stamp, std::min(size, sizeof stamp));
}

} // namespace

blob make(std::uint64_t seed, std::uint64_t size) {
  blob bytes(size);
  for (std::uint64_t at = 0; at < size; at += block_bytes)
    fill_block(&bytes[at], std::min(block_bytes, size - at), seed + at);
  return bytes;
}
ROOST_TASK(make);

std::uint64_t seed_of(blob_view bytes) {
  std::uint64_t seed = 0;
  std::memcpy(&seed, bytes.data(), sizeof seed);
  blob expected(block_bytes);
  for (std::uint64_t at = 0; at < bytes.size(); at += block_bytes) {
    const auto size = std::min(block_bytes, bytes.size() - at);
    fill_block(expected.data(), size, seed + at);
    if (std::memcmp(expected.data(), &bytes[at], size) != 0)
      throw std::runtime_error{"the block at " + std::to_string(at) + " is damaged"};
  }
  return seed;
}
ROOST_TASK(seed_of);

blob join(blob_view left, blob_view right) {
  return make(seed_of(left) + seed_of(right), left.size());
}
ROOST_TASK(join);

std::string where() {
  return this_task().worker;
}
ROOST_TASK(where);

std::string where_with(blob_view input) {
  seed_of(input);
  return where();
}
ROOST_TASK(where_with);

std::string held(const std::string& run_file, const std::string& gate) {
  note_run(run_file);
  pass_gate(gate);
  return where();
}
ROOST_TASK(held);

long noted(long number, const std::string& file) {
  append_line(file, std::to_string(number));
  return number;
}
ROOST_TASK(noted);

} // namespace roost::scenario
