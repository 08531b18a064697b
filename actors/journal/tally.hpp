#pragma once

#include "actors/base/counter_map.hpp"
#include "actors/journal/format.hpp"

#include <vector>

namespace roost::journal {

/// Knows which commit holds each live row, and so when a compaction pays and what it has to read.
class tally {
public:
  struct live_row {
    std::uint64_t commit;
    table where;
    object_id key;
    auto operator<=>(const live_row&) const = default;
  };

  /// Counts a commit's changes. Later commits must have higher numbers.
  void add(std::string_view commit, std::uint64_t number);

  [[nodiscard]] std::uint64_t live_bytes() const { return live_bytes_; }
  [[nodiscard]] bool calls_for_compaction(std::uint64_t file_bytes) const;
  /// Whether the last commit erased more than its own size, so that more rows may soon be dead.
  [[nodiscard]] bool is_ebbing() const { return is_ebbing_; }
  [[nodiscard]] std::vector<live_row> live_rows() const;

private:
  struct row {
    std::uint64_t commit = 0;
    std::uint64_t bytes = 0;
  };

  std::map<table, counter_map<object_id, row>> tables_;
  std::uint64_t live_bytes_ = 0;
  bool is_ebbing_ = false;
};

} // namespace roost::journal
