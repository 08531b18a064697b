#pragma once

#include <roost/study.hpp>

namespace roost {

/// Why a command does not fit the search space: which argument, and the reason.
struct command_fault {
  std::size_t argument = 0;
  std::string reason{};
};
std::optional<command_fault> find_fault(const command& what, const search_space& space);

} // namespace roost
