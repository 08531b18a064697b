#pragma once

#include <roost/codec.hpp>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace roost {

/// A program to run as a task. No shell sees the arguments, and its standard input is empty. An
/// exit status other than 0 is `task_failed`, and death by a signal `worker_crashed`. What it
/// leaves running is killed when it ends.
struct command {
  std::vector<std::string> arguments{}; ///< The program first.
  std::string directory{}; ///< Where it runs, on a host that has it; else where the nanny does.
  /// Files that take its output in place of the client, on the host where it runs. A relative path
  /// starts from `directory`. Their folders are made, and a later run of the task appends to them.
  std::optional<std::string> stdout_file{};
  std::optional<std::string> stderr_file{};
  std::optional<bool> appends{}; ///< If true, even its first run keeps what they hold.
};
ROOST_FIELDS(command, arguments, directory, stdout_file, stderr_file, appends);

/// A piece of what a task printed.
struct task_output {
  std::uint32_t attempt = 0;
  bool is_stderr = false;
  std::string_view bytes{};
};

/// Gets a command's output in order, on a thread of the client's, one call at a time, and all of it
/// before the future is done. While it is busy the command is held back. It must not wait for a
/// future; what it throws becomes the task's error.
using output_handler = std::function<void(const task_output&)>;

} // namespace roost
