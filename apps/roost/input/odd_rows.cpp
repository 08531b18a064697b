#include "apps/roost/input/odd_rows.hpp"

#include "apps/roost/text/number_cells.hpp"
#include "apps/roost/text/spelling.hpp"

#include <roost/units.hpp>

#include <algorithm>
#include <cmath>

namespace roost::cli {
namespace {

bool is_one_of(std::string_view cell, std::initializer_list<std::string_view> words) {
  constexpr std::size_t word_bytes_max = 20;
  if (cell.ends_with(':'))
    cell.remove_suffix(1);
  return cell.size() <= word_bytes_max && std::ranges::count(words, folded(cell)) > 0;
}

std::string_view label_of(const std::vector<std::string>& cells) {
  const auto found = std::ranges::find_if(cells, [](const auto& x) { return !x.empty(); });
  return found == cells.end() ? std::string_view{} : *found;
}

bool is_total(std::string_view label) {
  // A spreadsheet labels its subtotals "North Total".
  return label.ends_with(" Total") || label.starts_with("Total ") ||
         is_one_of(label, {"total", "totals", "grandtotal", "subtotal", "totale", "totaal",
                           "gesamt", "summe", "gesamtergebnis"});
}

/// Labels that may mark a summary row, but may also be ordinary values, such as a kind of pooling.
bool may_be_summary(std::string_view label) {
  return is_one_of(label, {"sum", "mean", "average", "avg", "all", "overall"});
}

bool stands_for_a_number(std::string_view cell) {
  return is_one_of(cell, {"none", "null", "na", "n/a", "nan", "inf", "auto", "default"});
}

bool is_about(double x, double y) {
  return std::abs(x - y) <= 1e-3 * std::abs(y);
}

} // namespace

void odd_rows::add(std::size_t line, const std::vector<std::string>& cells) {
  if (columns_.empty()) {
    first_ = {line, cells};
    columns_.resize(cells.size());
  }
  if (!labelled_ && cells.front().starts_with('#'))
    labelled_ = {line, "a comment"};
  if (!labelled_ && is_total(label_of(cells)))
    labelled_ = {line, "a total"};
  if (sums_up(cells)) {
    summary_ = summary_.value_or(finding{line, "a sum or a mean of those above"});
    return;
  }
  summary_.reset();
  for (std::size_t at = 0; at < cells.size(); ++at) {
    auto& its = columns_[at];
    if (const auto number = number_in(cells[at])) {
      ++its.numbers;
      its.sum += *number;
      its.varies = its.varies || its.last_number.value_or(*number) != *number;
      its.last_number = number;
    } else if (!cells[at].empty() && !stands_for_a_number(cells[at])) {
      ++its.texts;
    }
  }
}

bool odd_rows::sums_up(const std::vector<std::string>& cells) const {
  const bool is_labelled = may_be_summary(label_of(cells));
  const bool lacks_label = cells.front().empty() && !first_.cells.front().empty();
  for (std::size_t at = 0; at < cells.size() && (is_labelled || lacks_label); ++at) {
    const auto& its = columns_[at];
    const auto number = number_in(cells[at]);
    if (its.numbers < 2)
      continue;
    if (!number && is_labelled && its.texts == 0 && !stands_for_a_number(cells[at]))
      return true;
    if (number && its.sum != 0 &&
        (is_about(*number, its.sum) ||
         (its.varies && is_about(*number, its.sum / static_cast<double>(its.numbers)))))
      return true;
  }
  return false;
}

/// Whether the first row holds units: it has no number, and has a word above a column of numbers.
bool odd_rows::starts_with_units() const {
  bool heads_numbers = false;
  for (std::size_t at = 0; at < columns_.size(); ++at) {
    const auto& cell = first_.cells[at];
    // A ratio's unit is written 1. A size or a time, such as `1h`, is data.
    if (cell != "1" && (number_in(cell) || parse_size(cell) || parse_time(cell)))
      return false;
    heads_numbers = heads_numbers || (!cell.empty() && cell != "1" && !stands_for_a_number(cell) &&
                                      columns_[at].numbers > 0 && columns_[at].texts == 1);
  }
  return heads_numbers;
}

std::optional<odd_rows::finding> odd_rows::first() const {
  if (starts_with_units() && !(labelled_ && labelled_->line == first_.line))
    return finding{first_.line, "units or a second header"};
  return labelled_ ? labelled_ : summary_;
}

} // namespace roost::cli
