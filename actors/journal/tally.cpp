#include "actors/journal/tally.hpp"

#include <algorithm>
#include <utility>

namespace roost::journal {

namespace {
constexpr std::uint64_t waste_bytes_min = 32 << 20;
constexpr std::uint64_t waste_per_live_byte = 3;
} // namespace

void tally::add(const image& whole) {
  for (const auto& [where, rows] : whole.tables)
    for (const auto& [key, value] : rows)
      set(where, key, value);
}

void tally::add(std::string_view commit) {
  for_each_change(commit, [this](auto where, auto key, auto value) { set(where, key, value); });
}

void tally::set(table where, object_id key, std::optional<std::string_view> value) {
  auto& rows = sizes_[where];
  if (value) {
    const auto bytes = entry_header_bytes + value->size();
    live_bytes_ += bytes - std::exchange(rows[key], bytes);
  } else if (const auto* bytes = rows.find(key)) {
    live_bytes_ -= *bytes;
    rows.erase(key);
  }
}

bool tally::calls_for_compaction(std::uint64_t file_bytes) const {
  return file_bytes > live_bytes_ + std::max(waste_per_live_byte * live_bytes_, waste_bytes_min);
}

} // namespace roost::journal
