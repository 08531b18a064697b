#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

namespace roost::scenario {

/// False for a zombie, which holds nothing but its number.
bool is_running(pid_t pid);
std::vector<pid_t> still_running(std::vector<pid_t> pids);

/// The running processes below this one.
std::vector<pid_t> descendants_of(pid_t ancestor);
/// Waits for a descendant of the caller that `ps` shows under this name. Throws if none comes.
pid_t await_descendant(const std::string& name);

/// The memory behind the files of a process's object store.
std::uint64_t store_bytes(pid_t pid);

/// Memory that has been written to, so that it counts against a budget. It is never freed.
void leak(std::uint64_t bytes);

/// Sets or removes a variable for the processes that start while it lives. Make it before any
/// client, whose threads may read the environment.
class scoped_variable {
public:
  scoped_variable(std::string name, const std::optional<std::string>& value);
  scoped_variable(const scoped_variable&) = delete;
  scoped_variable& operator=(const scoped_variable&) = delete;
  ~scoped_variable();

private:
  std::string name_;
  std::optional<std::string> before_;
};

std::optional<std::string> variable(const std::string& name);

} // namespace roost::scenario
