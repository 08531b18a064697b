#include "apps/roost/input/substitution.hpp"

#include <filesystem>
#include <optional>

namespace roost::cli {
namespace {

std::optional<std::string> value_of(std::string_view name, std::string_view line,
                                    std::uint64_t number) {
  if (name.empty())
    return std::string{line};
  if (name == "#")
    return std::to_string(number);
  std::filesystem::path path{line};
  if (name == ".")
    return path.replace_extension();
  if (name == "/")
    return path.filename();
  if (name == "/.")
    return path.stem();
  if (name == "//")
    return path.has_parent_path() ? path.parent_path() : ".";
  return std::nullopt;
}

} // namespace

std::vector<std::string> substitute(const std::vector<std::string>& pattern, std::string_view line,
                                    std::uint64_t number) {
  std::vector<std::string> arguments;
  arguments.reserve(pattern.size() + 1);
  bool placed = false;
  for (const std::string_view text : pattern) {
    auto& argument = arguments.emplace_back();
    for (std::size_t at = 0; at < text.size(); ++at) {
      const auto close = text[at] == '{' ? text.substr(at, 4).find('}') : std::string_view::npos;
      const bool is_of_shell = at > 0 && text[at - 1] == '$' && close > 1; // As in `${#}`.
      const auto value = close == std::string_view::npos || is_of_shell
                             ? std::nullopt
                             : value_of(text.substr(at + 1, close - 1), line, number);
      argument += value.value_or(std::string(1, text[at]));
      at += value ? close : 0;
      placed = placed || value;
    }
  }
  if (!placed)
    arguments.emplace_back(line);
  return arguments;
}

} // namespace roost::cli
