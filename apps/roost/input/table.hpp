#pragma once

#include "apps/roost/input/input_source.hpp"
#include "apps/roost/input/table_record.hpp"
#include "apps/roost/input/text_file.hpp"
#include "apps/roost/text/number_cells.hpp"

#include <functional>
#include <map>
#include <set>

namespace roost::cli {

/// The flags by which the user says how to read an ambiguous table.
struct table_options {
  comma_meaning commas = comma_meaning::unknown;
  std::set<std::size_t> skipped_lines{};
  bool all_rows = false; ///< Run even rows that look like comments, headers, units or totals.
  bool allow_empty = false;

  friend bool operator==(const table_options&, const table_options&) = default;
};

/// The rows of `--table`. Its header is the line that best matches the `{names}` of the command,
/// which also tells the delimiter, so neither is guessed.
class table final : public input_source {
public:
  /// Checks every row. Throws usage_error.
  table(text_file file, const std::vector<std::string>& pattern, table_options options = {});

  /// The next row's text, unparsed.
  std::optional<std::string> next() override;
  [[nodiscard]] std::vector<std::string> arguments(const std::vector<std::string>& pattern,
                                                   const std::string& input) const override;
  [[nodiscard]] std::uint64_t number() const override { return next_; }
  [[nodiscard]] std::string row() const override { return row_json(next_ - 1); }
  [[nodiscard]] bool ended() const override { return next_ == rows_.size(); }
  [[nodiscard]] bool wait(std::chrono::milliseconds /*limit*/) const override { return true; }
  [[nodiscard]] std::optional<std::uint64_t> count() override { return rows_.size(); }
  [[nodiscard]] bool is_terminal() const override { return false; }
  [[nodiscard]] const std::string& name() const override { return file_.name; }

  /// A JSON object of that row's cells.
  [[nodiscard]] std::string row_json(std::uint64_t index) const;

  /// Has `next` begin again with the first row.
  void rewind() { next_ = 0; }

private:
  struct header_search;

  [[nodiscard]] header_search search(const std::vector<std::string>& names,
                                     std::string_view delimiters) const;
  [[nodiscard]] table_record find_header(const std::vector<std::string>& names);
  void bind_columns(const table_record& header, const std::vector<std::string>& names);
  void check_names(const table_record& header, const std::vector<std::string>& pattern) const;
  void for_each_row(const table_record& header,
                    const std::function<bool(const table_record&)>& go_on) const;
  [[nodiscard]] bool has_row_names(const table_record& header) const;
  void read_rows(const table_record& header);
  /// The row's cells, one for each column of the header.
  [[nodiscard]] std::vector<std::string> cells_of(table_record row) const;
  void check_shape(const table_record& row, const table_record& header) const;
  void check_cells(const table_record& row) const;
  [[noreturn]] void refuse(std::size_t line, std::string_view why) const;

  text_file file_;
  table_options options_;
  char delimiter_ = ',';
  std::size_t first_column_ = 0; ///< 1 if each row starts with a name, as R writes it.
  std::vector<std::string> header_;
  std::map<std::string, std::size_t, std::less<>> columns_; ///< From placeholder to column.
  std::vector<std::pair<std::size_t, std::size_t>> rows_;   ///< Offset and size in the text.
  std::size_t next_ = 0;
};

} // namespace roost::cli
