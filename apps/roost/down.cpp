#include "apps/roost/down.hpp"

#include "apps/roost/parts/exit_status.hpp"

namespace roost::cli {

int execute(const down_request& request) {
  return reporting_failure([&] {
    connect(request.cluster).shutdown();
    return exit_success;
  });
}

} // namespace roost::cli
