#include "apps/roost/output/output_store.hpp"

#include <algorithm>

namespace roost::cli {
namespace {

constexpr std::size_t piece_bytes = 128 << 10;
static_assert(output_store::block_bytes % piece_bytes == 0);

std::uint64_t start_of(std::uint32_t block) {
  return std::uint64_t{block} * output_store::block_bytes;
}

} // namespace

void output_store::append(stored_output& output, std::string_view bytes) {
  const auto in_memory = bytes.substr(0, head_bytes_max - output.head.size());
  output.head += in_memory;
  bytes.remove_prefix(in_memory.size());
  while (!bytes.empty()) {
    const std::scoped_lock lock{mutex_};
    if (output.bytes_in_blocks == output.blocks.size() * block_bytes)
      output.blocks.push_back(take_block());
    const auto used = output.bytes_in_blocks % block_bytes;
    const auto piece = bytes.substr(0, block_bytes - used);
    file_.write(start_of(output.blocks.back()) + used, piece);
    output.bytes_in_blocks += piece.size();
    bytes.remove_prefix(piece.size());
  }
}

void output_store::read(const stored_output& output, const byte_sink& to) const {
  if (!output.head.empty())
    to(output.head);
  std::string piece;
  for (std::uint64_t at = 0; at < output.bytes_in_blocks; at += piece.size()) {
    piece.resize(std::min<std::uint64_t>(piece_bytes, output.bytes_in_blocks - at));
    {
      const std::scoped_lock lock{mutex_};
      file_.read(start_of(output.blocks[at / block_bytes]) + at % block_bytes, piece);
    }
    to(piece);
  }
}

void output_store::release(stored_output& output) {
  const std::scoped_lock lock{mutex_};
  free_blocks_.insert(free_blocks_.end(), output.blocks.begin(), output.blocks.end());
  if (free_blocks_.size() == block_count_) {
    file_.clear();
    free_blocks_.clear();
    block_count_ = 0;
  } else {
    for (const auto block : output.blocks)
      file_.discard(start_of(block), block_bytes);
  }
  output = {};
}

std::uint32_t output_store::take_block() {
  if (free_blocks_.empty())
    return block_count_++;
  const auto block = free_blocks_.back();
  free_blocks_.pop_back();
  return block;
}

} // namespace roost::cli
