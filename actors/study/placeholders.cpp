#include "actors/study/placeholders.hpp"

#include <algorithm>

namespace roost::studying {
namespace {

bool is_name(std::string_view text) {
  const auto is_letter = [](unsigned char x) {
    return std::isalpha(x) != 0 || x == '_' || x > 127;
  };
  return !text.empty() && is_letter(text.front()) && std::ranges::all_of(text, [&](char x) {
    return is_letter(x) || (x >= '0' && x <= '9') || x == '-' || x == '.';
  });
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
    if (is_name(name) && before != '$' && name != "print" && name != "next" && name != "exit")
      found.emplace_back(name);
    return std::nullopt;
  });
  return found;
}

} // namespace roost::studying
