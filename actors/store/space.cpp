#include "actors/store/space.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

namespace roost::store {

void require(bool holds, const char* invariant) {
  if (!holds)
    throw std::logic_error{std::string{"the object store broke its rule that "} + invariant};
}

extent space::take(medium where, std::uint64_t size) {
  if (size > limits_.arena_bytes / 16 ||
      (size >= limits_.whole_bytes_min && segments() < limits_.segments_max))
    return take_whole(where, size);

  const auto length = length_for(size);
  auto found = std::ranges::find_if(arenas_, [&](const auto& entry) {
    const arena& candidate = entry.second;
    return candidate.where == where && !candidate.gaps.empty() &&
           candidate.gaps.rbegin()->first >= length;
  });
  if (found == arenas_.end())
    found = arenas_.emplace(++last_segment_, arena{where, {}, {{limits_.arena_bytes, 0}}}).first;

  arena& home = found->second;
  const auto [gap, offset] = home.gaps.extract(home.gaps.lower_bound({length, 0})).value();
  if (gap > length)
    home.gaps.emplace(gap - length, offset + length);
  home.taken.emplace(offset, length);
  return {.segment = found->first, .where = where, .offset = offset, .size = size};
}

extent space::take_whole(medium where, std::uint64_t size) {
  whole_.insert(++last_segment_);
  return {.segment = last_segment_, .where = where, .whole = true, .size = size};
}

bool space::give_back(const extent& place) {
  require(contains(place), "an extent is given back once");
  if (place.whole) {
    whole_.erase(place.segment);
    return true;
  }
  arena& home = arenas_.at(place.segment);
  const auto next = home.taken.erase(home.taken.find(place.offset));
  if (home.taken.empty()) {
    arenas_.erase(place.segment);
    return true;
  }
  const auto begin =
      next == home.taken.begin() ? 0 : std::prev(next)->first + std::prev(next)->second;
  const auto end = next == home.taken.end() ? limits_.arena_bytes : next->first;
  const auto after = place.offset + length_for(place.size);
  home.gaps.erase({place.offset - begin, begin});
  home.gaps.erase({end - after, after});
  home.gaps.emplace(end - begin, begin);
  return false;
}

bool space::keeps_file(std::uint64_t size) const {
  return size >= limits_.whole_bytes_min || size > limits_.arena_bytes / 16 ||
         segments() < limits_.segments_max / 4;
}

std::size_t space::extents() const {
  auto count = whole_.size();
  for (const auto& [segment, home] : arenas_)
    count += home.taken.size();
  return count;
}

bool space::contains(const extent& place) const {
  if (place.whole)
    return whole_.contains(place.segment);
  const auto home = arenas_.find(place.segment);
  return home != arenas_.end() && home->second.taken.contains(place.offset);
}

void space::validate() const {
  for (const auto& [segment, home] : arenas_) {
    require(!home.taken.empty(), "an empty arena is closed");
    decltype(home.gaps) gaps;
    std::uint64_t end = 0;
    for (const auto& [offset, length] : home.taken) {
      require(offset >= end && offset % limits_.page_bytes == 0, "extents are aligned and apart");
      if (offset > end)
        gaps.emplace(offset - end, end);
      end = offset + length;
    }
    require(end <= limits_.arena_bytes, "extents lie inside their arena");
    if (end < limits_.arena_bytes)
      gaps.emplace(limits_.arena_bytes - end, end);
    require(gaps == home.gaps, "the gaps are all that is not taken");
  }
}

std::uint64_t space::length_for(std::uint64_t size) const {
  const auto pages = (size + limits_.page_bytes - 1) / limits_.page_bytes;
  return std::max<std::uint64_t>(pages, 1) * limits_.page_bytes;
}

} // namespace roost::store
