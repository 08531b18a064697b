#include "apps/roost/input/table_record.hpp"

#include "apps/roost/text/spelling.hpp"

#include <algorithm>

namespace roost::cli {
namespace {

constexpr auto not_found = std::string_view::npos;

} // namespace

table_record::table_record(std::string_view text, std::size_t offset, std::size_t first_line,
                           char delimiter)
    : line{first_line}, begin{offset}, end{offset} {
  const std::string stops{delimiter, '\n'};
  const char* blanks = delimiter == '\t' ? " " : " \t";
  while (true) {
    end = std::min(text.find_first_not_of(blanks, end), text.size());
    const bool is_quoted = text.substr(end).starts_with('"');
    starts_quoted = cells.empty() ? is_quoted : starts_quoted;
    if (is_quoted)
      read_quoted(text, delimiter == ' ' ? "" : blanks, stops);
    else
      read_plain(text, blanks, stops);
    if (fault != nullptr || end == text.size() || text[end] == '\n')
      return;
    ++end;
  }
}

std::size_t table_record::filled() const {
  return cells.size() - static_cast<std::size_t>(std::ranges::count(cells, ""));
}

std::size_t table_record::used() const {
  const auto last =
      std::find_if(cells.rbegin(), cells.rend(), [](const auto& cell) { return !cell.empty(); });
  return static_cast<std::size_t>(cells.rend() - last);
}

std::vector<std::size_t> table_record::columns_named(const std::string& name) const {
  const bool exact = std::ranges::count(cells, name) > 0;
  const auto loose = folded(name);
  std::vector<std::size_t> found;
  for (std::size_t index = 0; index < cells.size() && !loose.empty(); ++index)
    if (exact ? cells[index] == name : folded(cells[index]) == loose)
      found.push_back(index);
  return found;
}

void table_record::read_plain(std::string_view text, const char* blanks, const std::string& stops) {
  const auto cell = text.substr(end, text.find_first_of(stops, end) - end);
  end += cell.size();
  cells.emplace_back(cell.substr(0, cell.find_last_not_of(blanks) + 1));
}

void table_record::read_quoted(std::string_view text, const char* blanks,
                               const std::string& stops) {
  auto& cell = cells.emplace_back();
  for (bool more = true; more;) {
    const auto quote = text.find('"', end + 1);
    if (quote == not_found) {
      fault = "a quote opens a cell and is never closed";
      return;
    }
    more = text.substr(quote + 1).starts_with('"');
    cell += text.substr(end + 1, quote - end - (more ? 0 : 1));
    end = quote + 1;
  }
  end = std::min(text.find_first_not_of(blanks, end), text.size());
  if (end < text.size() && stops.find(text[end]) == not_found)
    fault = R"(a quoted cell goes on after its closing quote; inside one, write a quote as "")";
}

} // namespace roost::cli
