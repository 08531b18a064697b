#include "apps/roost/parts/table.hpp"

#include "actors/study/json.hpp"
#include "actors/study/placeholders.hpp"
#include "apps/roost/parts/exit_status.hpp"
#include "apps/roost/parts/spelling.hpp"
#include "apps/roost/parts/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace roost::cli {
namespace {

constexpr std::string_view delimiters = ",;\t|";
constexpr std::size_t title_lines_max = 200;
constexpr auto nowhere = std::string_view::npos;

bool has_decimal_comma(std::string_view cell) {
  return std::ranges::count(cell, ',') == 1 && cell.front() != ',' && cell.back() != ',' &&
         cell.find_first_not_of("0123456789,.+-eE") == nowhere;
}

} // namespace

/// One row, as RFC 4180 has it but for the spaces around a cell, which are dropped.
struct table::record {
  std::size_t line = 1;
  std::size_t begin = 0;
  std::size_t end = 0; ///< Where its newline is.
  std::vector<std::string> cells{};
  const char* fault = nullptr;

  record(std::string_view text, std::size_t offset, std::size_t first_line, char delimiter)
      : line{first_line}, begin{offset}, end{offset} {
    const std::string stops{delimiter, '\n'};
    const char* blanks = delimiter == '\t' ? " " : " \t";
    while (true) {
      end = std::min(text.find_first_not_of(blanks, end), text.size());
      if (text.substr(end).starts_with('"'))
        read_quoted(text, blanks, stops);
      else
        read_plain(text, blanks, stops);
      if (fault != nullptr || end == text.size() || text[end] == '\n')
        return;
      ++end;
    }
  }

  [[nodiscard]] record following(std::string_view text, char delimiter) const {
    const auto breaks = std::ranges::count(text.substr(begin, end - begin), '\n');
    return {text, end + 1, line + 1 + static_cast<std::size_t>(breaks), delimiter};
  }

  [[nodiscard]] std::size_t filled() const {
    return cells.size() - static_cast<std::size_t>(std::ranges::count(cells, ""));
  }

  /// The exact name wins, so that `c` and `C` can both be columns.
  [[nodiscard]] std::vector<std::size_t> columns_named(const std::string& name) const {
    const bool exact = std::ranges::count(cells, name) > 0;
    const auto loose = folded(name);
    std::vector<std::size_t> found;
    for (std::size_t index = 0; index < cells.size() && !loose.empty(); ++index)
      if (exact ? cells[index] == name : folded(cells[index]) == loose)
        found.push_back(index);
    return found;
  }

private:
  void read_plain(std::string_view text, const char* blanks, const std::string& stops) {
    const auto cell = text.substr(end, text.find_first_of(stops, end) - end);
    end += cell.size();
    cells.emplace_back(cell.substr(0, cell.find_last_not_of(blanks) + 1));
  }

  void read_quoted(std::string_view text, const char* blanks, const std::string& stops) {
    auto& cell = cells.emplace_back();
    for (bool more = true; more;) {
      const auto quote = text.find('"', end + 1);
      if (quote == nowhere) {
        fault = "a quote opens a cell and is never closed";
        return;
      }
      more = text.substr(quote + 1).starts_with('"');
      cell += text.substr(end + 1, quote - end - (more ? 0 : 1));
      end = quote + 1;
    }
    end = std::min(text.find_first_not_of(blanks, end), text.size());
    if (end < text.size() && stops.find(text[end]) == nowhere)
      fault = R"(a quoted cell goes on after its closing quote; inside one, write a quote as "")";
  }
};

table::table(text_file file, const std::vector<std::string>& pattern) : file_{std::move(file)} {
  std::vector<std::string> names;
  for (const auto& each : pattern)
    std::ranges::move(studying::braced_in(each), std::back_inserter(names));
  std::erase(names, "");
  if (names.empty())
    throw usage_error{"--table: the command names no column; write {NAME} for each that it needs, "
                      "as in: roost run --table runs.csv -- ./fit --rate {rate}"};
  if (file_.text.find_first_not_of(" \t\n") == nowhere)
    return;
  const auto header = find_header(names);
  header_ = header.cells;
  bind_columns(header, names);
  for (const auto& each : pattern)
    for (const auto& unknown : studying::names_in(each))
      if (!columns_.contains(unknown))
        warnings_.push_back(fmt::format("{{{}}} is no column of {}, and stays as it is; {}",
                                        printable(unknown), file_.name,
                                        suggestion(unknown, {header_.begin(), header_.end()})));
  read_rows(header);
}

table::record table::find_header(const std::vector<std::string>& names) {
  const std::string_view text = file_.text;
  std::optional<record> best;
  std::pair<std::ptrdiff_t, std::size_t> best_score;
  std::size_t rival = 0; // A line above the best that could be the header of a lone column.
  for (std::size_t offset = 0, line = 1; offset < text.size() && line <= title_lines_max;
       offset = text.find('\n', offset) + 1, ++line)
    for (const char delimiter : delimiters) {
      record candidate{text, offset, line, delimiter};
      const auto is_there = [&](const auto& x) { return !candidate.columns_named(x).empty(); };
      const std::pair score{std::ranges::count_if(names, is_there), candidate.filled()};
      if (candidate.fault != nullptr || score <= best_score)
        continue;
      // Below a line of several cells, one with no more of the names is a row that holds a name.
      const bool ties =
          best && best->line != line && score.first > 0 && score.first == best_score.first;
      if (ties && best->filled() > 1)
        continue;
      if (best && best->line != line)
        rival = ties ? best->line : 0;
      // A lone column has no delimiter, so its cells may hold any.
      delimiter_ = candidate.cells.size() > 1 ? delimiter : '\n';
      best = std::move(candidate);
      best_score = score;
    }
  if (rival > 0)
    warnings_.push_back(fmt::format("line {} of {} is taken for the header, and all above it is "
                                    "skipped; if line {} is the header, put line {} in quotes",
                                    best->line, file_.name, rival, best->line));
  if (best_score.first > 0)
    return *best;
  const auto wanted = fmt::format("no header has a column for {{{}}}", printable(names.front()));
  if (!best)
    throw usage_error{fmt::format("{}: {}", file_.name, wanted)};
  refuse(best->line,
         fmt::format("{}; if this line is the header, {}", wanted,
                     suggestion(names.front(), {best->cells.begin(), best->cells.end()})));
}

void table::bind_columns(const record& header, const std::vector<std::string>& names) {
  for (const auto& each : names) {
    const auto found = header.columns_named(each);
    if (found.size() > 1)
      refuse(header.line, fmt::format("columns {} and {} are both {{{}}}; rename one", found[0] + 1,
                                      found[1] + 1, printable(each)));
    if (!found.empty())
      columns_[each] = found.front();
  }
}

void table::read_rows(const record& header) {
  for (auto row = header; row.end + 1 < file_.text.size();) {
    row = row.following(file_.text, delimiter_);
    if (row.fault != nullptr)
      refuse(row.line, row.fault);
    // Joining files repeats their header.
    if (row.filled() == 0 || (header.filled() > 1 && row.cells == header.cells))
      continue;
    check(row, header);
    look_for_oddities(row);
    rows_.emplace_back(row.begin, row.end - row.begin);
  }
}

void table::check(const record& row, const record& header) const {
  const auto width = header.cells.size();
  // A delimiter at the end of the header or of a row adds no cell.
  const auto used = [](const record& x) {
    const auto last = std::find_if(x.cells.rbegin(), x.cells.rend(),
                                   [](const auto& cell) { return !cell.empty(); });
    return static_cast<std::size_t>(x.cells.rend() - last);
  };
  if (row.cells.size() < used(header) || used(row) > width)
    refuse(row.line,
           fmt::format("this row has {} cell{}, but the header in line {} has {}; {}",
                       row.cells.size(), row.cells.size() == 1 ? "" : "s", header.line,
                       used(header),
                       row.cells.size() < width ? "fill it up, or remove it if it is a note"
                                                : "put a cell that holds the delimiter in quotes"));
}

void table::look_for_oddities(const record& row) {
  const auto warn_once = [&](const std::string& subject, std::string_view what) {
    if (warned_.insert(what).second)
      warnings_.push_back(fmt::format("line {} of {}: {} {}", row.line, file_.name, subject, what));
  };
  if (const auto first = folded(row.cells.front()); first == "total" || first == "grandtotal")
    warn_once("this row", "looks like a total, but is run like any other");
  for (const auto& [name, column] : columns_)
    if (const auto& cell = row.cells[column]; cell.empty())
      warn_once('{' + printable(name) + '}', "is empty, and the row is run all the same");
    else if (has_decimal_comma(cell))
      warn_once(fmt::format("{{{}}}, '{}',", printable(name), printable(cell)),
                "is passed on with its comma; most programs need a decimal point");
}

std::optional<std::string> table::next() {
  if (ended())
    return std::nullopt;
  const auto [offset, size] = rows_[next_++];
  return file_.text.substr(offset, size);
}

std::vector<std::string> table::arguments(const std::vector<std::string>& pattern,
                                          const std::string& input) const {
  const record row{input, 0, 1, delimiter_};
  auto filled = pattern;
  for (auto& each : filled)
    each = studying::fill(each, [&](std::string_view name) {
      const auto column = columns_.find(name);
      return column != columns_.end() ? std::optional{row.cells[column->second]} : std::nullopt;
    });
  return filled;
}

std::string table::row_json(std::uint64_t index) const {
  const record row{file_.text, rows_.at(index).first, 1, delimiter_};
  named_values cells;
  for (std::size_t column = 0; column < header_.size(); ++column)
    if (!header_[column].empty())
      cells.items.emplace_back(header_[column], row.cells[column]);
  return studying::to_json(cells);
}

void table::refuse(std::size_t line, std::string_view why) const {
  throw usage_error{fmt::format("line {} of {}: {}", line, file_.name, why)};
}

} // namespace roost::cli
