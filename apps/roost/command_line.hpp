#pragma once

#include "apps/roost/run.hpp"

#include <string>
#include <variant>
#include <vector>

namespace roost::cli {

/// `--help` or `--version`.
struct print_request {
  std::string text{};
};

/// Each has an `execute` that returns the exit status.
using request = std::variant<print_request, run_request>;

/// `words` come after the program's name. Throws usage_error.
request parse_command_line(std::vector<std::string> words);

} // namespace roost::cli
