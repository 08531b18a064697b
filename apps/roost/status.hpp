#pragma once

#include "apps/roost/cluster_access.hpp"

namespace roost::cli {

/// `roost status`.
struct status_request {
  cluster_access cluster{};
  bool json = false;
};

int execute(const status_request& request);

} // namespace roost::cli
