#include "apps/roost/input/table.hpp"

#include "actors/study/json.hpp"
#include "actors/study/placeholders.hpp"
#include "apps/roost/input/odd_rows.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/spelling.hpp"
#include "apps/roost/text/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

namespace roost::cli {
namespace {

constexpr std::size_t title_lines_max = 200;
constexpr auto nowhere = std::string_view::npos;

std::size_t end_of_line(std::string_view text, std::size_t offset) {
  return std::min(text.find('\n', offset), text.size());
}

} // namespace

/// The line that has most of the command's names, and then most cells.
struct table::header_search {
  std::optional<table_record> best{};
  std::pair<std::ptrdiff_t, std::size_t> score{};
  char delimiter = ',';
  std::size_t rival = 0; ///< A line above the best that could be the header of a lone column.

  void consider(table_record candidate, char its_delimiter, const std::vector<std::string>& names) {
    const auto is_there = [&](const auto& x) { return !candidate.columns_named(x).empty(); };
    const std::pair its_score{std::ranges::count_if(names, is_there), candidate.filled()};
    if (candidate.fault != nullptr || its_score <= score)
      return;
    // Below a line of several cells, one with no more of the names is a row that holds a name.
    const bool is_lower = best && best->line != candidate.line;
    const bool ties = is_lower && its_score.first > 0 && its_score.first == score.first;
    if (ties && best->filled() > 1)
      return;
    if (is_lower)
      rival = ties ? best->line : 0;
    // A lone column has no delimiter, so its cells may hold any.
    delimiter = candidate.cells.size() > 1 ? its_delimiter : '\n';
    best = std::move(candidate);
    score = its_score;
  }
};

table::table(text_file file, const std::vector<std::string>& pattern, table_options options)
    : file_{std::move(file)}, options_{std::move(options)} {
  std::vector<std::string> names;
  for (const auto& each : pattern)
    std::ranges::move(study::braced_in(each), std::back_inserter(names));
  std::erase(names, "");
  if (std::ranges::count(names, "#") == std::ssize(names))
    throw usage_error{"--table: the command names no column; write {NAME} for each that it needs, "
                      "as in: roost run --table runs.csv -- ./fit --rate {rate}"};
  if (file_.text.find_first_not_of(" \t\n") == nowhere)
    return;
  const auto header = find_header(names);
  header_ = header.cells;
  bind_columns(header, names);
  check_names(header, pattern);
  first_column_ = has_row_names(header) ? 1 : 0;
  read_rows(header);
}

table::header_search table::search(const std::vector<std::string>& names,
                                   std::string_view delimiters) const {
  const std::string_view text = file_.text;
  header_search found;
  for (std::size_t offset = 0, line = 1; offset < text.size() && line <= title_lines_max;
       offset = end_of_line(text, offset) + 1, ++line) {
    if (options_.skipped_lines.contains(line))
      continue;
    for (const char delimiter : delimiters) {
      // NumPy writes its header as a comment.
      if (text[offset] == '#')
        found.consider({text, offset + 1, line, delimiter}, delimiter, names);
      if (delimiter != ' ' || text[offset] == '"')
        found.consider({text, offset, line, delimiter}, delimiter, names);
    }
  }
  return found;
}

table_record table::find_header(const std::vector<std::string>& names) {
  auto found = search(names, ",;\t|");
  // Any title has spaces, so they part cells only in a header as NumPy or R writes it.
  if (auto spaced = search(names, " "); found.score.first == 0 && spaced.score.first > 0)
    found = std::move(spaced);
  const auto& best = found.best;
  if (best && found.rival > 0)
    refuse(best->line, fmt::format("either this line or line {0} is the header. If this one is, "
                                   "add --skip-line {0}; if it is a row, put it in quotes",
                                   found.rival));
  delimiter_ = found.delimiter;
  if (best && found.score.first > 0)
    return *best;
  const auto wanted = fmt::format("no header has a column for {{{}}}", printable(names.front()));
  if (!best)
    throw usage_error{fmt::format("{}: {}", file_.name, wanted)};
  refuse(best->line,
         fmt::format("{}; if this line is the header, {}", wanted,
                     suggestion(names.front(), {best->cells.begin(), best->cells.end()})));
}

void table::bind_columns(const table_record& header, const std::vector<std::string>& names) {
  for (const auto& each : names) {
    const auto found = header.columns_named(each);
    if (found.size() > 1)
      refuse(header.line, fmt::format("columns {} and {} are both {{{}}}; rename one", found[0] + 1,
                                      found[1] + 1, printable(each)));
    if (!found.empty())
      columns_[each] = found.front();
  }
}

void table::check_names(const table_record& header, const std::vector<std::string>& pattern) const {
  for (const auto& each : pattern)
    for (const auto& name : study::names_in(each))
      if (!columns_.contains(name))
        refuse(header.line,
               fmt::format("the command has {{{0}}}, which is no column of this header (for the "
                           "text itself, write {{{{{0}}}}}); {1}",
                           printable(name), suggestion(name, {header_.begin(), header_.end()})));
}

void table::for_each_row(const table_record& header,
                         const std::function<bool(const table_record&)>& go_on) const {
  const std::string_view text = file_.text;
  const auto text_of = [&](std::size_t begin, std::size_t end) {
    return text.substr(begin, end - begin);
  };
  const auto header_text = text_of(text.rfind('\n', header.begin) + 1, header.end);
  for (auto begin = header.begin, end = header.end, line = header.line; end + 1 < text.size();) {
    line += 1 + static_cast<std::size_t>(std::ranges::count(text_of(begin, end), '\n'));
    const table_record row{text, begin = end + 1, line, delimiter_};
    const bool is_skipped = options_.skipped_lines.contains(line);
    end = is_skipped && row.fault != nullptr ? end_of_line(text, begin) : row.end;
    if (!is_skipped && row.fault != nullptr)
      refuse(line, row.fault);
    // Joining files repeats their header.
    const bool repeats_header =
        header.filled() > 1 && (row.cells == header.cells || text_of(begin, end) == header_text);
    if (!is_skipped && row.filled() > 0 && !repeats_header && !go_on(row))
      return;
  }
}

/// R starts each row with its name in quotes, and gives that column no heading.
bool table::has_row_names(const table_record& header) const {
  std::unordered_set<std::string> seen;
  bool fits = delimiter_ != '\n' && header.used() == header.cells.size();
  bool is_longer = false;
  for_each_row(header, [&](const table_record& row) {
    // Between commas, a decimal comma gives each row one more cell too.
    fits = fits && row.starts_quoted && row.cells.size() == header.cells.size() + 1 &&
           (delimiter_ != ',' || number_in(row.cells.front())) &&
           seen.insert(row.cells.front()).second;
    is_longer = is_longer || row.used() > header.cells.size();
    return fits;
  });
  return fits && is_longer;
}

void table::read_rows(const table_record& header) {
  odd_rows seen;
  for_each_row(header, [&](const table_record& row) {
    check_shape(row, header);
    seen.add(row.line, cells_of(row));
    rows_.emplace_back(row.begin, row.end - row.begin);
    return true;
  });
  // A row of units or totals has empty cells too, so those are looked at last.
  if (const auto odd = seen.first(); odd && !options_.all_rows)
    refuse(odd->line, fmt::format("this row looks like {}. Add --skip-line {} to leave it out, or "
                                  "--all-rows to run it",
                                  odd->what, odd->line));
  for_each_row(header, [&](const table_record& row) {
    check_cells(row);
    return true;
  });
}

std::vector<std::string> table::cells_of(table_record row) const {
  row.cells.resize(first_column_ + header_.size());
  row.cells.erase(row.cells.begin(), row.cells.begin() + (first_column_ > 0 ? 1 : 0));
  return std::move(row.cells);
}

void table::check_shape(const table_record& row, const table_record& header) const {
  const bool is_short = row.cells.size() < header.used();
  if (is_short || row.used() > first_column_ + header_.size())
    refuse(row.line,
           fmt::format(
               "this row has {} cell{}, but the header in line {} has {}; {}", row.cells.size(),
               row.cells.size() == 1 ? "" : "s", header.line, header.used(),
               is_short ? fmt::format("fill it up, or add --skip-line {} if it is a note", row.line)
                        : "put a cell that holds the delimiter in quotes, or give a first "
                          "column of row names a heading"));
  const auto is_name_in_row = [&](const auto& x) { return !row.columns_named(x.first).empty(); };
  if (!options_.all_rows && ((rows_.empty() && std::ranges::all_of(columns_, is_name_in_row)) ||
                             std::ranges::is_permutation(row.cells, header_)))
    refuse(row.line,
           fmt::format("this row looks like a header, but line {0} is taken for that. Add "
                       "--skip-line with the one to leave out, or --all-rows to run this row",
                       header.line));
}

void table::check_cells(const table_record& row) const {
  for (const auto& [name, column] : columns_) {
    const auto& cell = row.cells[first_column_ + column];
    if (cell.empty() && !options_.allow_empty)
      refuse(row.line, fmt::format("{{{}}} is empty. Fill it in, or add --skip-line {} to leave "
                                   "the row out, or --allow-empty to pass empty cells on",
                                   printable(name), row.line));
    if (with_commas_read(cell, options_.commas))
      continue;
    refuse(row.line,
           fmt::format("{{{}}} is '{}'{}", printable(name), printable(cell),
                       options_.commas == comma_meaning::unknown
                           ? ". Say what its comma is: --commas decimal passes 0,5 as 0.5, "
                             "--commas thousands passes 1,000 as 1000, and --commas text passes "
                             "cells as they are"
                           : ", which does not go with --commas; write the number like the "
                             "others, and without a mark for thousands"));
  }
}

std::optional<std::string> table::next() {
  if (ended())
    return std::nullopt;
  const auto [offset, size] = rows_[next_++];
  return file_.text.substr(offset, size);
}

std::vector<std::string> table::arguments(const std::vector<std::string>& pattern,
                                          const std::string& input) const {
  const auto cells = cells_of({input, 0, 1, delimiter_});
  auto filled = pattern;
  for (auto& each : filled)
    each = study::fill(each, [&](std::string_view name) {
      const auto column = columns_.find(name);
      if (column != columns_.end())
        return with_commas_read(cells[column->second], options_.commas);
      return name == "#" ? std::optional{std::to_string(next_)} : std::nullopt;
    });
  return filled;
}

std::string table::row_json(std::uint64_t index) const {
  const auto cells = cells_of({file_.text, rows_.at(index).first, 1, delimiter_});
  named_values named;
  for (std::size_t column = 0; column < header_.size(); ++column)
    if (!header_[column].empty())
      named.items.emplace_back(header_[column], cells[column]);
  return study::to_json(named);
}

void table::refuse(std::size_t line, std::string_view why) const {
  throw usage_error{fmt::format("line {} of {}: {}", line, file_.name, why)};
}

} // namespace roost::cli
