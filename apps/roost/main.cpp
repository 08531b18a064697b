#include "apps/roost/commands/command_line.hpp"
#include "apps/roost/commands/observing.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/text/exit_status.hpp"

#include <roost/client.hpp>

#include <cstdio>
#include <fcntl.h>
#include <unistd.h>

namespace {

using namespace roost::cli;

/// A stream that the program was started without must not become the next file that it opens. Each
/// stand-in is open the wrong way round, so using it still fails.
void hold_standard_streams() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (::fcntl(number, F_GETFD) < 0)
      ::open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

constexpr const char* main_footer = R"(Examples:
  On this host:
    roost run --each files.txt --memory 2GiB -- ./analyse {}
  On many:
    roost scheduler --cluster cluster.json --listen 0.0.0.0:8786
    roost nanny --cluster cluster.json          # on each host
    roost run --cluster cluster.json --each files.txt -- ./analyse {}
  On a batch system, Kubernetes or SSH hosts, in place of the first two:
    roost up pools.toml --detach

'roost SUBCOMMAND --help' has the options.)";

subcommand all_subcommands() {
  return {.name = "roost",
          .summary =
              "Roost runs work under budgets of memory and time, and says why any of it failed.",
          .usage = "SUBCOMMAND [OPTIONS]",
          .footer = main_footer,
          .children = {
              run_subcommand(),
              results_subcommand(),
              jobs_subcommand(),
              tune_subcommand(),
              fl_subcommand(),
              scheduler_subcommand(),
              nanny_subcommand(),
              status_subcommand(),
              explain_subcommand(),
              stack_subcommand(),
              profile_subcommand(),
              logs_subcommand(),
              memory_subcommand(),
              trace_subcommand(),
              dashboard_subcommand(),
              up_subcommand(),
              scale_subcommand(),
              down_subcommand(),
          }};
}

int complain(const std::exception& failure, int status) {
  std::fprintf(stderr, "roost: %s\n", failure.what());
  return status;
}

} // namespace

int main(int argc, char** argv) {
  roost::init(argc, argv);
  hold_standard_streams();
  try {
    return dispatch(with_log_flags(all_subcommands()), {argv + 1, argv + argc});
  } catch (const usage_error& failure) {
    return complain(failure, exit_wrong_usage);
  } catch (const std::exception& failure) {
    return complain(failure, exit_work_failed);
  }
}
