#pragma once

#include "runtime/serving.hpp"

namespace roost::cli {

/// `roost scheduler` and `roost nanny`. They return the exit status.
int execute(const scheduler_options& request);
int execute(const nanny_options& request);

} // namespace roost::cli
