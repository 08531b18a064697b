#include "actors/study/placeholders.hpp"

#include <algorithm>
#include <array>

namespace roost::study {
namespace {

constexpr auto nowhere = std::string_view::npos;

bool is_letter(unsigned char x) {
  return std::isalpha(x) != 0 || x == '_' || x > 127;
}

bool is_made_of_letters_digits_or(std::string_view others, std::string_view text) {
  return std::ranges::all_of(text, [&](char x) {
    return is_letter(x) || (x >= '0' && x <= '9') || others.find(x) != nowhere;
  });
}

/// A word such as `rate`, `2theta` or `val/loss`, and not a shell's range such as `a..z` or a
/// script such as `s/a/b/`.
bool is_word(std::string_view text) {
  return std::ranges::any_of(text, is_letter) && is_made_of_letters_digits_or("-./%", text) &&
         std::ranges::count(text, '/') <= 1 && !text.starts_with('%') && !text.starts_with('-') &&
         !text.starts_with('.') && text.find("..") == nowhere;
}

bool is_awk_statement(std::string_view word) {
  constexpr std::array statements{"print",   "printf", "next",  "nextfile", "exit",
                                  "getline", "delete", "break", "continue", "return"};
  return std::ranges::count(statements, word) > 0;
}

/// A word, a heading such as `Dose (mg)`, or a word with a Python format such as `rate:.2f`.
bool is_name(std::string_view text) {
  const auto word = text.substr(0, text.find_first_of(" :"));
  const auto rest = text.substr(word.size());
  if (rest.empty() || !is_word(word))
    return is_word(word);
  if (rest.front() == ':')
    return rest.find_first_not_of("0123456789.", 1) == rest.size() - 1 &&
           std::string_view{"defg"}.find(rest.back()) != nowhere;
  return !is_awk_statement(word) && is_made_of_letters_digits_or(" -()[]%/", rest) &&
         rest.back() != ' ';
}

/// `replace` gets each name and what stands before its brace.
template <class Replacer>
std::string scan(std::string_view argument, Replacer replace) {
  std::string out;
  std::size_t copied = 0;
  for (auto open = argument.find('{'); open != std::string_view::npos;
       open = argument.find('{', open + 1)) {
    const auto close = argument.find_first_of("{}", open + 1);
    if (close == std::string_view::npos || argument[close] == '{')
      continue;
    const auto name = argument.substr(open + 1, close - open - 1);
    const char before = open > 0 ? argument[open - 1] : ' ';
    const bool doubled = before == '{' && argument.substr(close).starts_with("}}") && is_name(name);
    if (const auto value = doubled ? std::optional<std::string>{name} : replace(name, before)) {
      out.append(argument.substr(copied, open - copied)).append(*value);
      copied = close + 1;
    }
  }
  return out.append(argument.substr(copied));
}

} // namespace

std::string fill(std::string_view argument, const lookup& value_of) {
  return scan(argument, [&](std::string_view name, char before) -> std::optional<std::string> {
    return before == '$' ? std::nullopt : value_of(name);
  });
}

std::vector<std::string> braced_in(std::string_view argument) {
  std::vector<std::string> found;
  fill(argument, [&](std::string_view name) {
    found.emplace_back(name);
    return std::nullopt;
  });
  return found;
}

std::vector<std::string> names_in(std::string_view argument) {
  std::vector<std::string> found;
  scan(argument, [&](std::string_view name, char before) -> std::optional<std::string> {
    if (is_name(name) && before != '$' && !is_awk_statement(name))
      found.emplace_back(name);
    return std::nullopt;
  });
  return found;
}

} // namespace roost::study
