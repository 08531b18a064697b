#pragma once

#include "apps/roost/parts/input_source.hpp"
#include "apps/roost/parts/text_file.hpp"

#include <map>
#include <set>

namespace roost::cli {

/// The rows of `--table`. Its header is the line that best matches the `{names}` of the command,
/// which also tells the delimiter, so neither is guessed.
class table final : public input_source {
public:
  /// Checks every row. Throws usage_error.
  table(text_file file, const std::vector<std::string>& pattern);

  /// The row as the file has it.
  std::optional<std::string> next() override;
  [[nodiscard]] std::vector<std::string> arguments(const std::vector<std::string>& pattern,
                                                   const std::string& input) const override;
  [[nodiscard]] bool ended() const override { return next_ == rows_.size(); }
  [[nodiscard]] bool wait(std::chrono::milliseconds /*limit*/) const override { return true; }
  [[nodiscard]] std::optional<std::uint64_t> count() override { return rows_.size(); }
  [[nodiscard]] bool is_terminal() const override { return false; }
  [[nodiscard]] const std::string& name() const override { return file_.name; }

  /// A JSON object of that row's cells.
  [[nodiscard]] std::string row_json(std::uint64_t index) const;
  /// What is passed on as it is, but may not be what the user meant.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

private:
  struct record;

  [[nodiscard]] record find_header(const std::vector<std::string>& names);
  void bind_columns(const record& header, const std::vector<std::string>& names);
  void read_rows(const record& header);
  void check(const record& row, const record& header) const;
  void look_for_oddities(const record& row);
  [[noreturn]] void refuse(std::size_t line, std::string_view why) const;

  text_file file_;
  char delimiter_ = ',';
  std::vector<std::string> header_;
  std::map<std::string, std::size_t, std::less<>> columns_; ///< By the command's names for them.
  std::vector<std::pair<std::size_t, std::size_t>> rows_;   ///< Offset and size in the text.
  std::size_t next_ = 0;
  std::vector<std::string> warnings_;
  std::set<std::string_view> warned_;
};

} // namespace roost::cli
