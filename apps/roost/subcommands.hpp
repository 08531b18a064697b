#pragma once

#include "apps/roost/subcommand.hpp"

namespace roost::cli {

subcommand run_subcommand();
subcommand results_subcommand();
subcommand tune_subcommand();
subcommand scheduler_subcommand();
subcommand nanny_subcommand();
subcommand status_subcommand();
subcommand explain_subcommand();
subcommand down_subcommand();

} // namespace roost::cli
