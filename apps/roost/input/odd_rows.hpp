#pragma once

#include <optional>
#include <string>
#include <vector>

namespace roost::cli {

/// Finds the rows of a table that do not look like data: comments, units and totals.
class odd_rows {
public:
  struct finding {
    std::size_t line;
    const char* what; ///< Completes "this row looks like".
  };

  /// Takes the rows in order, each with as many cells as the header.
  void add(std::size_t line, const std::vector<std::string>& cells);
  /// The first row that does not look like data.
  [[nodiscard]] std::optional<finding> first() const;

private:
  struct row {
    std::size_t line = 0;
    std::vector<std::string> cells{};
  };
  struct column {
    std::size_t numbers = 0;
    std::size_t texts = 0;
    double sum = 0;
    std::optional<double> last_number{};
    bool varies = false;
  };

  [[nodiscard]] bool starts_with_units() const;
  /// Whether the row is a total or another summary of the rows before it.
  [[nodiscard]] bool sums_up(const std::vector<std::string>& cells) const;

  row first_;
  std::vector<column> columns_;
  std::optional<finding> labelled_;
  std::optional<finding> summary_; ///< A summary row that no data has followed yet.
};

} // namespace roost::cli
