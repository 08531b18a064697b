#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace roost::store {

/// Identifies a segment, which is one of the store's files. Never reused.
using segment_id = std::uint64_t;

enum class medium : std::uint8_t { memory, disk };

/// A page-aligned range of a segment.
struct extent {
  segment_id segment = 0;
  medium where = medium::memory;
  bool whole = false; ///< The segment holds nothing else.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct space_limits {
  std::uint64_t page_bytes = 4096;
  /// From this size on, an extent is a whole segment while there are fewer than `segments_max`.
  std::uint64_t whole_bytes_min = 4 << 20;
  std::size_t segments_max = 256;
  /// The size of an arena, a segment that many extents share. Arenas are sparse, so a large one
  /// costs nothing and saves descriptors. An extent of more than a sixteenth of it is always a
  /// whole segment.
  std::uint64_t arena_bytes = std::uint64_t{16} << 30;
};

/// Throws std::logic_error unless the invariant holds.
void require(bool holds, const char* invariant);

/// Lays extents out in segments. Those that are not whole share arenas, by best fit.
class space {
public:
  explicit space(space_limits limits) : limits_{limits} {}

  [[nodiscard]] extent take(medium where, std::uint64_t size);
  [[nodiscard]] extent take_whole(medium where, std::uint64_t size);
  /// Frees an extent. True if its segment is now unused.
  bool give_back(const extent& place);

  /// Whether an existing file of this size should stay a segment of its own, at the cost of a
  /// descriptor, instead of being copied into an arena.
  [[nodiscard]] bool keeps_file(std::uint64_t size) const;
  [[nodiscard]] std::size_t segments() const { return whole_.size() + arenas_.size(); }
  [[nodiscard]] std::size_t extents() const;
  [[nodiscard]] bool contains(const extent& place) const;
  void validate() const;

private:
  struct arena {
    medium where = medium::memory;
    std::map<std::uint64_t, std::uint64_t> taken;           ///< Offset to length.
    std::set<std::pair<std::uint64_t, std::uint64_t>> gaps; ///< Length and offset.
  };

  [[nodiscard]] std::uint64_t length_for(std::uint64_t size) const;

  space_limits limits_;
  segment_id last_segment_ = 0;
  std::set<segment_id> whole_;
  std::map<segment_id, arena> arenas_;
};

} // namespace roost::store
