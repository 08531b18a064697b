#include "apps/roost/command_line.hpp"
#include "apps/roost/parts/exit_status.hpp"
#include "apps/roost/run.hpp"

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

int execute(const print_request& request) {
  std::fputs(request.text.c_str(), stdout);
  return std::fflush(stdout) == 0 ? exit_success : exit_work_failed;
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
    return std::visit([](const auto& request) { return execute(request); },
                      parse_command_line({argv + 1, argv + argc}));
  } catch (const usage_error& failure) {
    return complain(failure, exit_wrong_usage);
  } catch (const std::exception& failure) {
    return complain(failure, exit_work_failed);
  }
}
