#pragma once

#include "apps/roost/commands/subcommand.hpp"

namespace roost::cli {

/// Runs what the words after the program's name ask for, and returns the exit status. Throws
/// usage_error.
int dispatch(const subcommand& root, std::vector<std::string> words);

} // namespace roost::cli
