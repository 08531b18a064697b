#pragma once

#include "apps/roost/output/spool_file.hpp"
#include "apps/roost/output/task_result.hpp"

#include <map>

namespace roost::cli {

/// Takes results in any order and gives them back by index, from 0. A few wait in memory. The rest
/// are appended to one file, and a second says where each is, so memory stays level however many
/// wait behind a slow task.
class backlog {
public:
  static constexpr std::size_t in_memory_max = 128;

  explicit backlog(const std::string& directory) : records_{directory}, places_{directory} {}

  /// Loses nothing: what the disk refuses stays in memory, and `obstacle` then says so.
  void add(task_result result);
  /// The result whose turn it is, if it has been added. Throws spool_error.
  std::optional<task_result> take_next();

  /// Why the caller must start no more tasks for now; empty while there is room.
  [[nodiscard]] std::string_view obstacle() const;

private:
  struct place {
    std::uint64_t offset = 0;
    std::uint64_t size = 0; ///< Zero for a result that is not on disk.
  };

  void write(const task_result& result);
  std::optional<task_result> read_next();
  void release(place record);
  [[nodiscard]] std::uint64_t offset_of_place(std::uint64_t index) const;

  std::uint64_t next_ = 0;
  std::map<std::uint64_t, task_result> in_memory_;
  std::string disk_failure_;

  spool_file records_;
  std::uint64_t records_end_ = 0;
  /// How many waiting records touch each region of `records_`. Empty when none is on disk.
  std::map<std::uint64_t, std::uint32_t> region_users_;
  spool_file places_;
  std::uint64_t first_place_ = 0; ///< The index of the first result in `places_`.
  std::uint64_t places_discarded_ = 0;
};

} // namespace roost::cli
