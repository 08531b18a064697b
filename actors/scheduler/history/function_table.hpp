#pragma once

#include "messages/wire/observation.hpp"

#include <deque>
#include <unordered_map>

namespace roost::scheduler {

/// At most so many bytes of the text, cut between two characters.
std::string_view clipped(std::string_view text, std::size_t bytes_max);

/// Statistics of each function's tasks since the scheduler started.
class function_table {
public:
  using index = std::uint32_t;
  static constexpr std::size_t names_max = 1000;
  static constexpr std::size_t name_bytes_max = 200;
  /// The name of the row that all functions past `names_max` share.
  static constexpr std::string_view others = "(others)";

  /// The index of the function's row, which is added if the name is new. Only that allocates.
  index find(std::string_view name);
  [[nodiscard]] const std::string& name(index function) const { return rows_[function].seen.name; }

  void ran(index function, const wire::run_seen& figures, const error& failure);
  void ended(index function, const error& failure);

  /// The rows in the order of their index. The counts of unfinished tasks are left at zero.
  [[nodiscard]] std::vector<wire::function_seen> rows() const;

private:
  struct row {
    wire::function_seen seen{};
    std::uint64_t survived_bytes = 0; ///< The highest peak of an attempt not killed for its memory.
  };

  std::deque<row> rows_; ///< A deque, since `index_` points into the rows' names.
  std::unordered_map<std::string_view, index> index_;
  index last_ = 0;
};

/// The budget to suggest: the peak plus a margin for what sampling misses, rounded up to a round
/// size.
std::uint64_t budget_for(std::uint64_t peak_bytes);

} // namespace roost::scheduler
