#include "tests/scenarios/support/child_program.hpp"

#include "actors/os/files.hpp"
#include "tests/scenarios/support/eventually.hpp"
#include "tests/scenarios/support/processes.hpp"

#include <csignal>

#include <sys/wait.h>

namespace roost::scenario {

child_program::child_program(const std::vector<std::string>& arguments,
                             const launch_options& options) {
  const auto out_file = os::open_file(output_ / "out", O_WRONLY | O_CREAT | O_APPEND);
  const auto err_file = os::open_file(output_ / "err", O_WRONLY | O_CREAT | O_APPEND);
  auto environment = os::current_environment();
  for (const auto& [name, value] : options.variables)
    os::set_variable(environment, name, value, true);
  process_ = os::spawn({.program = arguments.at(0),
                        .arguments = arguments,
                        .environment = std::move(environment),
                        .descriptors = {{1, out_file.get()}, {2, err_file.get()}},
                        .directory = options.directory,
                        .new_session = true});
}

child_program::~child_program() {
  if (status_)
    return;
  for (const auto each : descendants_of(pid()))
    ::kill(each, SIGKILL);
  ::kill(pid(), SIGKILL);
  ::waitpid(pid(), nullptr, 0);
}

void child_program::signal(int number) const {
  if (!status_)
    ::kill(-pid(), number);
}

os::exit_status child_program::await_exit() {
  const auto ended = [&] {
    if (!status_)
      status_ = os::try_reap(pid());
    return status_.has_value();
  };
  if (!eventually(ended) || !status_)
    throw std::runtime_error{"the program does not end; its stderr is:\n" + err()};
  return *status_;
}

std::string child_program::out() const {
  return os::read_file(output_ / "out").value_or("");
}

std::string child_program::err() const {
  return os::read_file(output_ / "err").value_or("");
}

} // namespace roost::scenario
