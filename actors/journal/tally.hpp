#pragma once

#include "actors/channel/counter_map.hpp"
#include "actors/journal/format.hpp"

namespace roost::journal {

/// Knows how large a journal would be once compacted, and so when that is worth doing.
class tally {
public:
  void add(const image& whole);
  void add(std::string_view commit);

  [[nodiscard]] std::uint64_t live_bytes() const { return live_bytes_; }
  [[nodiscard]] bool calls_for_compaction(std::uint64_t file_bytes) const;

private:
  void set(table where, object_id key, std::optional<std::string_view> value);

  std::map<table, counter_map<object_id, std::uint64_t>> sizes_;
  std::uint64_t live_bytes_ = 0;
};

} // namespace roost::journal
