#pragma once

#include "messages/wire/observation.hpp"

#include <deque>
#include <unordered_map>

namespace roost::scheduler {

/// At most so many bytes of the text, cut between two characters.
std::string_view clipped(std::string_view text, std::size_t bytes_max);

/// What each function's tasks have come to since the scheduler started.
class function_table {
public:
  using index = std::uint32_t;
  static constexpr std::size_t names_max = 1000;
  static constexpr std::size_t name_bytes_max = 200;
  /// The one row of all functions past `names_max`.
  static constexpr std::string_view others = "(others)";

  /// Allocates only for a new name.
  index find(std::string_view name);
  [[nodiscard]] const std::string& name(index function) const { return rows_[function].seen.name; }

  void ran(index function, const wire::run_seen& figures, const error& failure);
  void ended(index function, const error& failure);

  /// By index, without the counts of unfinished tasks.
  [[nodiscard]] std::vector<wire::function_seen> rows() const;

private:
  struct row {
    wire::function_seen seen{};
    std::uint64_t survived_bytes = 0; ///< The highest peak of a run that was not killed for it.
  };

  std::deque<row> rows_; ///< They stay in place, since the index refers to their names.
  std::unordered_map<std::string_view, index> index_;
  index last_ = 0;
};

/// The peak with a margin for what sampling misses, rounded up to a size that one would write.
std::uint64_t budget_for(std::uint64_t peak_bytes);

} // namespace roost::scheduler
