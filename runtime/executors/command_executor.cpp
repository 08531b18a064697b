#include "actors/os/process.hpp"
#include "actors/os/process_tree.hpp"
#include "actors/os/shortage.hpp"
#include "actors/worker/tasks/stop_notice.hpp"
#include "runtime/executors/command_files.hpp"
#include "runtime/executors/executors.hpp"
#include "runtime/executors/gang_command.hpp"

#include <roost/command.hpp>

#include <array>
#include <csignal>
#include <filesystem>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <system_error>
#include <unistd.h>

namespace roost {

namespace {

constexpr std::size_t stderr_tail_bytes = 2 << 10;

/// Whether a signal of the kind that batch systems send has ended it, or the child of its shell.
bool may_be_of_batch_system(const os::exit_status& status) {
  const int signal = status.signal.value_or(status.exit_code.value_or(0) - 128);
  return signal == SIGTERM || signal == SIGINT || signal == SIGUSR1 || signal == SIGUSR2;
}

/// A command that runs, and what it prints.
class running_command {
public:
  running_command(const command& what, std::optional<gang_command>& gang,
                  const command_hooks& hooks)
      : hooks_{hooks}, gang_{gang},
        files_{what, this_worker()->current().attempt <= 1 && what.appends != true} {
    auto out = os::make_pipe();
    auto err = os::make_pipe();
    // Only one pipe keeps the order of two streams that go to one file.
    const auto& for_errors = what.stdout_file && what.stdout_file == what.stderr_file ? out : err;
    const bool has_directory = ::access(what.directory.c_str(), X_OK) == 0;
    auto environment = os::current_environment();
    if (has_directory)
      os::set_variable(environment, "PWD", what.directory, true);
    if (gang)
      for (const auto& [name, value] : gang->variables())
        os::set_variable(environment, name, value, true);
    for (const auto& [name, value] : hooks.variables)
      os::set_variable(environment, name, value, true);
    child_ = os::spawn({.program = what.arguments.front(),
                        .arguments = what.arguments,
                        .environment = std::move(environment),
                        .descriptors = {{1, out.write.get()}, {2, for_errors.write.get()}},
                        .directory = has_directory ? what.directory : "",
                        .new_session = true});
    pipes_ = {std::move(out.read), std::move(err.read)};
  }

  os::exit_status await_exit() {
    auto& stopping = this_worker()->stopping();
    stopping.on_grace([this, signal = this_worker()->current().stop_signal] {
      pollfd ended{child_.exit_watch.get(), POLLIN, 0};
      return ::poll(&ended, 1, 0) == 0 && ::kill(-child_.pid, signal != 0 ? signal : SIGTERM) == 0;
    });
    while (!objection_ && !pass_output(child_.exit_watch.get(), gang_ ? gang_->flush(false) : -1)) {
    }
    stopping.on_grace({});
    if (objection_)
      ::kill(-child_.pid, SIGKILL);
    const auto status = os::reap(child_.pid);
    if (may_be_of_batch_system(status))
      stopping.await_signal();
    if (stopping.is_stopped())
      await_group();
    return status;
  }

  /// Reads the remaining output. Call it once no process is left that could write more.
  void drain() {
    constexpr int reads_max = 32;
    for (int reads = 0; reads < reads_max && (pipes_[0] || pipes_[1]); ++reads)
      pass_output(-1, 0);
    if (gang_)
      gang_->flush(true);
  }

  [[nodiscard]] const std::exception_ptr& objection() const { return objection_; }
  [[nodiscard]] const std::string& stderr_tail() const { return stderr_tail_; }

private:
  /// A shell dies of the signal at once, while the program that it started is still saving its
  /// progress. The nanny ends this wait when the grace is over.
  void await_group() {
    constexpr int interval_ms = 10;
    while (!objection_ && ::waitpid(-child_.pid, nullptr, WNOHANG) >= 0)
      pass_output(-1, interval_ms);
  }

  /// Waits for output and passes it on. Returns whether the descriptor `also` is readable.
  bool pass_output(int also, int timeout_ms) {
    std::array<pollfd, 3> watched{
        {{pipes_[0].get(), POLLIN, 0}, {pipes_[1].get(), POLLIN, 0}, {also, POLLIN, 0}}};
    if (::poll(watched.data(), watched.size(), timeout_ms) <= 0)
      return false;
    for (std::size_t stream = 0; stream < pipes_.size(); ++stream)
      if (watched[stream].revents != 0)
        read(stream, (watched[stream].revents & POLLIN) != 0);
    return watched[2].revents != 0;
  }

  void read(std::size_t stream, bool has_bytes) {
    std::array<char, 64 << 10> buffer; // NOLINT(cppcoreguidelines-pro-type-member-init)
    const auto size = has_bytes ? os::read_some(pipes_[stream].get(), buffer).value_or(0) : 0;
    if (size == 0)
      return pipes_[stream].reset();
    const std::string_view bytes{buffer.data(), size};
    try {
      if (!files_.write(stream == 1, bytes))
        pass_to_client(stream == 1, bytes);
    } catch (...) {
      objection_ = std::current_exception();
    }
    if (stream == 1) {
      stderr_tail_ += bytes;
      stderr_tail_.erase(0, stderr_tail_.size() - std::min(stderr_tail_.size(), stderr_tail_bytes));
    }
  }

  void pass_to_client(bool is_stderr, std::string_view bytes) {
    if (gang_)
      gang_->print(is_stderr, bytes);
    else
      this_worker()->print(is_stderr, bytes);
    if (hooks_.on_output && !objection_)
      hooks_.on_output(is_stderr, bytes);
  }

  const command_hooks& hooks_;
  std::optional<gang_command>& gang_;
  command_files files_;
  std::exception_ptr objection_;
  os::child child_;
  std::array<os::descriptor, 2> pipes_;
  std::string stderr_tail_;
};

/// The error for a command that could not start, with the exit status that a shell would give.
error failure_to_start(const command& what, const std::system_error& cause) {
  const auto& program = what.arguments.front();
  const bool missing = cause.code() == std::errc::no_such_file_or_directory;
  task_failed failure;
  failure.exit_code = missing ? 127 : 126;
  failure.text = missing ? "command not found: " + program
                         : "cannot run " + program + ": " + cause.code().message();
  if (dynamic_cast<const os::shortage*>(&cause) != nullptr)
    failure.text = cause.what();
  if (std::error_code ignored;
      missing && program.find('/') == std::string::npos &&
      std::filesystem::is_regular_file(std::filesystem::path{what.directory} / program, ignored))
    failure.text += "; for the file in this folder, write ./" + program;
  return failure;
}

running_command start(const command& what, std::optional<gang_command>& gang,
                      const command_hooks& hooks) {
  try {
    return running_command{what, gang, hooks};
  } catch (const std::system_error& cause) {
    throw failure_to_start(what, cause);
  }
}

} // namespace

void run_command(const command& what, const command_hooks& hooks) {
  if (what.arguments.empty())
    throw error{invalid_request{{}, "the command is empty"}};
  this_worker()->set_runs_command(true);
  const std::shared_ptr<void> afterwards{nullptr,
                                         [](void*) { this_worker()->set_runs_command(false); }};
  const auto others = os::has_children() ? os::children_of(::getpid()) : std::vector<pid_t>{};
  std::optional<gang_command> gang;
  if (!this_worker()->current().interface.empty())
    gang.emplace();
  auto running = start(what, gang, hooks);
  const auto status = running.await_exit();
  if (gang && status.exit_code != 0 && !this_worker()->stopping().is_stopped())
    gang->place().announce_failure();
  os::sweep_until_done(others);
  running.drain();
  // The kernel's peak starts from this process's size, so it is the command's only if it is larger.
  if (rusage own{}; ::getrusage(RUSAGE_SELF, &own) == 0 &&
                    status.peak_resident_bytes > static_cast<std::uint64_t>(own.ru_maxrss) * 1024)
    this_worker()->report_peak(status.peak_resident_bytes);

  if (running.objection())
    std::rethrow_exception(running.objection());
  if (gang && gang->place().roster().rank == 0 && status.exit_code != 0 &&
      running.stderr_tail().find("ddress already in use") != std::string::npos &&
      running.stderr_tail().find(std::to_string(gang->place().roster().spare_ports[0])) !=
          std::string::npos)
    gang->place().regroup();
  if (status.signal) {
    worker_crashed crash;
    crash.signal = status.signal;
    crash.stderr_tail = running.stderr_tail();
    throw error{crash};
  }
  if (status.exit_code != 0) {
    task_failed failure;
    failure.exit_code = status.exit_code;
    if (gang) // Members' output is mixed, so the error quotes this one's.
      failure.traceback = running.stderr_tail();
    throw error{failure};
  }
}

void command_executor::run(const std::string& /*function*/, value_reader arguments,
                           const std::function<void(value_encoder&)>& finish) {
  run_command(read_value<command>(arguments), {});
  value_encoder nothing;
  nothing.root().null();
  finish(nothing);
}

} // namespace roost
