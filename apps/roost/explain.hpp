#pragma once

#include "apps/roost/cluster_access.hpp"

namespace roost::cli {

/// `roost explain`.
struct explain_request {
  cluster_access cluster{};
  std::string task{};
};

int execute(const explain_request& request);

} // namespace roost::cli
