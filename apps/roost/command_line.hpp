#pragma once

#include "apps/roost/down.hpp"
#include "apps/roost/explain.hpp"
#include "apps/roost/run.hpp"
#include "apps/roost/serve.hpp"
#include "apps/roost/status.hpp"

#include <string>
#include <variant>
#include <vector>

namespace roost::cli {

/// `--help` or `--version`.
struct print_request {
  std::string text{};
};

/// Each has an `execute` that returns the exit status.
using request = std::variant<print_request, run_request, scheduler_options, nanny_options,
                             status_request, explain_request, down_request>;

/// `words` come after the program's name. Throws usage_error.
request parse_command_line(std::vector<std::string> words);

} // namespace roost::cli
