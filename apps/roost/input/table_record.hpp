#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace roost::cli {

/// One row of a table, as RFC 4180 has it but for the spaces around a cell, which are dropped.
struct table_record {
  std::size_t line = 1;
  std::size_t begin = 0;
  std::size_t end = 0; ///< Where its newline is.
  std::vector<std::string> cells{};
  bool starts_quoted = false;
  const char* fault = nullptr;

  table_record(std::string_view text, std::size_t offset, std::size_t first_line, char delimiter);

  [[nodiscard]] std::size_t filled() const;
  /// How many cells it has, not counting empty ones at its end.
  [[nodiscard]] std::size_t used() const;
  /// The columns with this name. An exact match wins, so `c` and `C` can both be columns.
  [[nodiscard]] std::vector<std::size_t> columns_named(const std::string& name) const;

private:
  void read_plain(std::string_view text, const char* blanks, const std::string& stops);
  void read_quoted(std::string_view text, const char* blanks, const std::string& stops);
};

} // namespace roost::cli
