#pragma once

#include "apps/roost/text/json_writer.hpp"

#include <roost/status.hpp>

// The pools' part of `roost status`.

namespace roost::cli {

void print_pools(const std::vector<pool_status>& pools);
void write_pools(json_writer& json, const std::vector<pool_status>& pools);

} // namespace roost::cli
