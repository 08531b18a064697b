#pragma once

#include "runtime/studies/study_driver.hpp"

namespace roost {

/// Why the command does not fit the space: which argument, and the reason.
struct command_fault {
  std::size_t argument = 0;
  std::string reason{};
};
std::optional<command_fault> find_fault(const command& what, const search_space& space);

/// Throws `invalid_request` for a fault.
trial_program command_program(const client& cluster, const command& what,
                              const search_space& space);

} // namespace roost
