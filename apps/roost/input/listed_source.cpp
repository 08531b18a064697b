#include "apps/roost/input/listed_source.hpp"

#include "actors/study/placeholders.hpp"
#include "apps/roost/input/substitution.hpp"
#include "apps/roost/input/table_record.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"

#include <nlohmann/json.hpp>

namespace roost::cli {

std::vector<std::string> listed_source::arguments(const std::vector<std::string>& pattern,
                                                  const std::string& input) const {
  if (row().empty())
    return substitute(pattern, input, number());
  const auto cells = nlohmann::json::parse(row());
  table_record header{"", 0, 1, ','};
  header.cells.clear();
  for (const auto& each : cells.items())
    header.cells.push_back(each.key());
  const auto cell_named = [&](std::string_view name) -> std::optional<std::string> {
    const auto columns = header.columns_named(std::string{name});
    if (columns.empty())
      return name == "#" ? std::optional{std::to_string(number())} : std::nullopt;
    const auto cell = cells[header.cells[columns.front()]].get<std::string>();
    // JSON has U+FFFD in place of bytes that are not UTF-8.
    auto value = with_commas_read(cell, commas_);
    if (!value ||
        (cell.find("\uFFFD") != std::string::npos && input.find("\uFFFD") == std::string::npos))
      throw usage_error{"the job's record does not say exactly what '" + printable(cell) +
                        "' stands for; run this row from its table"};
    return value;
  };
  auto filled = pattern;
  for (auto& each : filled)
    each = study::fill(each, cell_named);
  return filled;
}

} // namespace roost::cli
