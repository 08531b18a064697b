#pragma once

#include "apps/roost/cluster_access.hpp"

namespace roost::cli {

/// `roost down`.
struct down_request {
  cluster_access cluster{};
};

int execute(const down_request& request);

} // namespace roost::cli
