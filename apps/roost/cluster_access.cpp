#include "apps/roost/cluster_access.hpp"

#include "apps/roost/parts/exit_status.hpp"
#include "apps/roost/parts/text.hpp"

#include <fmt/core.h>

namespace roost::cli {

client connect(const cluster_access& access) {
  return client::connect(access.file, {.patience = access.patience});
}

int status_for(const error& failure) {
  return failure.is<invalid_request>() || failure.is<unschedulable>() ? exit_wrong_usage
                                                                      : exit_no_cluster;
}

int reporting_failure(const std::function<int()>& action) {
  try {
    return action();
  } catch (const error& failure) {
    fmt::print(stderr, "roost: {}: {}\n", failure.kind(), printable(failure.message(), 2000));
    return status_for(failure);
  }
}

} // namespace roost::cli
