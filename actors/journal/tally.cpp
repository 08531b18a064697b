#include "actors/journal/tally.hpp"

#include <algorithm>
#include <utility>

namespace roost::journal {

namespace {
constexpr std::uint64_t waste_bytes_min = 32 << 20;
constexpr std::uint64_t waste_per_live_byte = 3;
} // namespace

void tally::add(std::string_view commit, std::uint64_t number) {
  const auto before = live_bytes_;
  for_each_change(commit, [&](auto where, auto key, auto value) {
    auto& rows = tables_[where];
    if (value) {
      const auto bytes = entry_header_bytes + value->size();
      live_bytes_ += bytes - std::exchange(rows[key], {number, bytes}).bytes;
    } else if (const auto* found = rows.find(key)) {
      live_bytes_ -= found->bytes;
      rows.erase(key);
    }
  });
  is_ebbing_ = live_bytes_ + commit.size() < before;
}

std::vector<tally::live_row> tally::live_rows() const {
  std::vector<live_row> all;
  for (const auto& [where, rows] : tables_)
    for (const auto& [key, each] : rows)
      all.push_back({each.commit, where, key});
  return all;
}

bool tally::calls_for_compaction(std::uint64_t file_bytes) const {
  return file_bytes > live_bytes_ + std::max(waste_per_live_byte * live_bytes_, waste_bytes_min);
}

} // namespace roost::journal
