#pragma once

#include <roost/status.hpp>

// The pools' part of `roost status`.

namespace roost::cli {

void print_pools(const std::vector<pool_status>& pools);

} // namespace roost::cli
