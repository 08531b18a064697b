#include "runtime/studies/command_check.hpp"

#include "actors/study/placeholders.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roost {

std::optional<command_fault> find_fault(const command& what, const search_space& space) {
  if (what.arguments.empty() || what.arguments.front().empty())
    return command_fault{0, "the command is empty"};
  std::string known;
  for (const auto& each : space)
    known += fmt::format("{{{}}}, ", each.first);
  for (std::size_t index = 0; index < what.arguments.size(); ++index) {
    if (what.arguments[index].find('\0') != std::string::npos)
      return command_fault{index, "a command's argument cannot hold a NUL byte"};
    for (const auto& name : study::names_in(what.arguments[index]))
      if (name != "trial" && std::ranges::count(space, name, &search_space::value_type::first) == 0)
        return command_fault{
            index, fmt::format("the command has {{{0}}}, which is not in the search space. It can "
                               "have {1}and {{trial}}; for the text itself, write {{{{{0}}}}}",
                               name, known)};
  }
  return std::nullopt;
}

} // namespace roost
