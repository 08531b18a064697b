#include "apps/roost/serve.hpp"

#include "apps/roost/cluster_access.hpp"
#include "apps/roost/parts/exit_status.hpp"

#include <csignal>

namespace roost::cli {

namespace {
int serve(const std::function<void()>& role) {
  // The end of whoever reads the log is no reason to end the cluster.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  return reporting_failure([&] {
    role();
    return exit_success;
  });
}
} // namespace

int execute(const scheduler_options& request) {
  return serve([&] { serve_scheduler(request); });
}

int execute(const nanny_options& request) {
  return serve([&] { serve_nanny(request); });
}

} // namespace roost::cli
