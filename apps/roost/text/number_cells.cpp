#include "apps/roost/text/number_cells.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace roost::cli {
namespace {

constexpr auto nowhere = std::string_view::npos;

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == nowhere;
}

std::string_view without_sign(std::string_view text) {
  return text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
}

/// Whether `mark` sets off its thousands, as in `12,345,678`.
bool is_grouped(std::string_view text, std::string_view mark) {
  const auto first = text.find(mark);
  if (first > 3 || !is_digits(text.substr(0, first)) || text.front() == '0')
    return false;
  for (text.remove_prefix(first); !text.empty(); text.remove_prefix(mark.size() + 3))
    if (!text.starts_with(mark) || text.size() < mark.size() + 3 ||
        !is_digits(text.substr(mark.size(), 3)))
      return false;
  return true;
}

/// What follows a decimal mark: digits, and perhaps an exponent or a percent sign.
bool is_fraction(std::string_view text) {
  if (text.ends_with('%'))
    text.remove_suffix(text.ends_with(" %") ? 2 : 1);
  const auto exponent = text.find_first_of("eE");
  return is_digits(text.substr(0, exponent)) &&
         (exponent == nowhere || is_digits(without_sign(text.substr(exponent + 1))));
}

/// The number with a decimal point and no groups, if `decimal_mark` makes it one.
std::optional<std::string> plain_number(std::string_view cell, char decimal_mark) {
  const auto body = without_sign(cell);
  const auto mark = body.find(decimal_mark);
  const auto whole = body.substr(0, mark);
  // The last two are the no-break spaces.
  const std::initializer_list<std::string_view> group_marks{decimal_mark == ',' ? "." : ",", " ",
                                                            "'", "\xC2\xA0", "\xE2\x80\xAF"};
  if ((mark != nowhere && !is_fraction(body.substr(mark + 1))) ||
      (!is_digits(whole) &&
       std::ranges::none_of(group_marks, [&](auto each) { return is_grouped(whole, each); })))
    return std::nullopt;
  std::string plain{cell.substr(0, cell.size() - body.size())};
  std::ranges::copy_if(whole, std::back_inserter(plain), [](char x) { return is_digits({&x, 1}); });
  return mark == nowhere ? plain : plain.append(".").append(body.substr(mark + 1));
}

} // namespace

std::optional<std::string> with_commas_read(std::string_view cell, comma_meaning meaning) {
  const bool has_comma = cell.find(',') != nowhere;
  // Beside decimal commas, `1.234` may be a thousand or a fraction that was typed with a point.
  if (meaning == comma_meaning::decimal && is_grouped(without_sign(cell), "."))
    return std::nullopt;
  if (meaning == comma_meaning::text || !has_comma)
    return std::string{cell};
  auto decimal = plain_number(cell, ',');
  auto thousands = plain_number(cell, '.');
  if (!decimal && !thousands)
    return std::string{cell};
  if (meaning == comma_meaning::unknown)
    return std::nullopt;
  return meaning == comma_meaning::decimal ? std::move(decimal) : std::move(thousands);
}

std::optional<double> number_in(std::string_view cell) {
  const auto parse = [](std::string_view text) -> std::optional<double> {
    double value = 0;
    const auto [end, fault] = std::from_chars(text.begin(), text.end(), value);
    return fault == std::errc{} && end == text.end() && std::isfinite(value) ? std::optional{value}
                                                                             : std::nullopt;
  };
  if (cell.find(',') == nowhere)
    return parse(cell);
  const auto decimal = plain_number(cell, ',');
  return parse(decimal ? *decimal : plain_number(cell, '.').value_or(""));
}

} // namespace roost::cli
