#pragma once

#include "runtime/studies/study_driver.hpp"

namespace roost {

/// The program that runs this command as each trial. Throws `invalid_request` if `find_fault` finds
/// one.
trial_program command_program(const client& cluster, const command& what,
                              const search_space& space);

} // namespace roost
