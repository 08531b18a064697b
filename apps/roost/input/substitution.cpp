#include "apps/roost/input/substitution.hpp"

namespace roost::cli {

std::vector<std::string> substitute(const std::vector<std::string>& pattern,
                                    std::string_view line) {
  constexpr std::string_view placeholder = "{}";
  std::vector<std::string> arguments;
  arguments.reserve(pattern.size() + 1);
  bool placed = false;
  for (std::string_view rest : pattern) {
    auto& argument = arguments.emplace_back();
    for (auto at = rest.find(placeholder); at != std::string_view::npos;
         at = rest.find(placeholder)) {
      argument.append(rest.substr(0, at)).append(line);
      rest.remove_prefix(at + placeholder.size());
      placed = true;
    }
    argument += rest;
  }
  if (!placed)
    arguments.emplace_back(line);
  return arguments;
}

} // namespace roost::cli
