#pragma once

#include "apps/roost/output/spool_file.hpp"
#include "apps/roost/text/text.hpp"

#include <mutex>
#include <vector>

namespace roost::cli {

/// What a task wrote to one stream: its start in `head`, the rest in blocks of an output_store.
struct stored_output {
  std::string head{};
  std::vector<std::uint32_t> blocks{};
  std::uint64_t bytes_in_blocks = 0;
};

/// Keeps the long outputs of all tasks in one file. Any thread may use it.
class output_store {
public:
  static constexpr std::size_t head_bytes_max = 8 << 10;
  /// The file is sparse, so a block takes only the space that was written.
  static constexpr std::size_t block_bytes = 4 << 20;

  explicit output_store(std::string directory) : file_{std::move(directory)} {}

  /// Throws spool_error, and `output` then holds a start of what it was given.
  void append(stored_output& output, std::string_view bytes);
  void read(const stored_output& output, const byte_sink& to) const;
  /// Empties `output` and gives its space back.
  void release(stored_output& output);

private:
  std::uint32_t take_block();

  mutable std::mutex mutex_;
  spool_file file_;
  std::uint32_t block_count_ = 0;
  std::vector<std::uint32_t> free_blocks_;
};

} // namespace roost::cli
