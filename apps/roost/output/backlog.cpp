#include "apps/roost/output/backlog.hpp"

namespace roost::cli {
namespace {

/// Space goes back to the file system in steps of this size.
constexpr std::uint64_t region_bytes = 1 << 20;

} // namespace

void backlog::add(task_result result) {
  if (result.index != next_ && in_memory_.size() >= in_memory_max) {
    try {
      write(result);
      return;
    } catch (const spool_error& failure) {
      disk_failure_ = failure.what();
    }
  }
  const auto index = result.index;
  in_memory_.emplace(index, std::move(result));
}

std::optional<task_result> backlog::take_next() {
  std::optional<task_result> result;
  if (auto held = in_memory_.extract(next_))
    result = std::move(held.mapped());
  else if (!region_users_.empty())
    result = read_next();
  if (result)
    ++next_;
  if (in_memory_.size() <= in_memory_max)
    disk_failure_.clear();
  return result;
}

std::string_view backlog::obstacle() const {
  return disk_failure_;
}

void backlog::write(const task_result& result) {
  if (region_users_.empty())
    first_place_ = next_;
  const auto bytes = pack(result);
  const place record{.offset = records_end_, .size = bytes.size()};
  records_.write(record.offset, bytes);
  places_.write(offset_of_place(result.index),
                {reinterpret_cast<const char*>(&record), sizeof record});
  records_end_ += record.size;
  for (auto region = record.offset / region_bytes; region * region_bytes < records_end_; ++region)
    ++region_users_[region];
}

std::optional<task_result> backlog::read_next() {
  place record;
  places_.read(offset_of_place(next_), {reinterpret_cast<char*>(&record), sizeof record});
  if (record.size == 0)
    return std::nullopt;
  std::string bytes(record.size, '\0');
  records_.read(record.offset, bytes);
  release(record);
  return unpack(bytes);
}

void backlog::release(place record) {
  const auto end = record.offset + record.size;
  for (auto region = record.offset / region_bytes; region * region_bytes < end; ++region) {
    if (--region_users_[region] == 0) {
      region_users_.erase(region);
      records_.discard(region * region_bytes, region_bytes);
    }
  }
  for (; places_discarded_ + region_bytes <= offset_of_place(next_);
       places_discarded_ += region_bytes)
    places_.discard(places_discarded_, region_bytes);

  if (region_users_.empty()) {
    records_.clear();
    places_.clear();
    records_end_ = 0;
    places_discarded_ = 0;
  }
}

std::uint64_t backlog::offset_of_place(std::uint64_t index) const {
  return (index - first_place_) * sizeof(place);
}

} // namespace roost::cli
