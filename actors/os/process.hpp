#pragma once

#include "actors/os/descriptor.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sys/types.h>

namespace roost::os {

struct spawn_options {
  /// Without a slash, it is looked up in the PATH of `environment`.
  std::string program{};
  /// Starts with argv[0].
  std::vector<std::string> arguments{};
  /// The whole environment, as NAME=VALUE.
  std::vector<std::string> environment{};
  /// Pairs of {number in the child, our descriptor}; the numbers may overlap in any way. A standard
  /// stream that is not listed becomes /dev/null, and every other descriptor is closed.
  std::vector<std::pair<int, int>> descriptors{};
  /// The working directory, from which a relative `program` is found. Empty means ours.
  std::string directory{};
  bool new_session = false;
};

struct child {
  pid_t pid = 0;
  /// Becomes readable when the process has ended.
  descriptor exit_watch{};
};

/// Starts a program with no signal blocked or ignored. A program that cannot be run throws, with
/// the errno of exec. A script without `#!` runs under /bin/sh.
child spawn(const spawn_options& options);

/// How a process ended: exactly one of `exit_code` and `signal` is set.
struct exit_status {
  std::optional<int> exit_code{};
  std::optional<int> signal{};
  /// The kernel's high-water mark. It includes mapped files, and is never below the resident size
  /// of the spawning process, whose memory the child shares until exec.
  std::uint64_t peak_resident_bytes = 0;
};

/// Collects a child of ours if it has ended. Throws `ECHILD` for any other process.
std::optional<exit_status> try_reap(pid_t pid);
/// Waits for a child of ours to end, and collects it.
exit_status reap(pid_t pid);
/// The status in words, such as "exit status 3" or "signal 11 (SIGSEGV)".
std::string describe(const exit_status& status);

/// Becomes readable once the process, which need not be our child, has ended.
descriptor watch_process(pid_t pid);

/// Makes orphans among our descendants our children, where they can be counted and killed.
void become_subreaper();
/// Names the calling thread for `ps` and `top`, in at most 15 bytes.
void set_process_name(const char* name);
/// A path that runs this very program, even after its file has been deleted or replaced.
std::string own_executable();

std::vector<std::string> current_environment();
void set_variable(std::vector<std::string>& environment, std::string_view name,
                  std::string_view value, bool overwrite);

/// Sets variables of this process's environment, and restores the old values when it is destroyed.
class scoped_variables {
public:
  explicit scoped_variables(const std::vector<std::pair<std::string, std::string>>& wanted);
  scoped_variables(const scoped_variables&) = delete;
  scoped_variables& operator=(const scoped_variables&) = delete;
  ~scoped_variables();

private:
  std::vector<std::pair<std::string, std::optional<std::string>>> before_;
};

std::string host_name();
/// A random number from the kernel's generator.
std::uint64_t random_number();

} // namespace roost::os
