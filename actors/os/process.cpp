#include "actors/os/process.hpp"

#include "actors/os/system_call.hpp"
#include "messages/values/signal_names.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <filesystem>

#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace roost::os {

using detail::fail;
using detail::uninterrupted;

namespace {

std::optional<exit_status> collect(pid_t pid, int flags) {
  // To wait4, these numbers mean any of several children.
  if (pid <= 0)
    fail(ECHILD, "reap process", std::to_string(pid));
  int status = 0;
  rusage usage{};
  const pid_t result = uninterrupted([&] { return ::wait4(pid, &status, flags, &usage); });
  if (result < 0) {
    const int error = errno;
    fail(error, "reap process", std::to_string(pid));
  }
  if (result == 0)
    return std::nullopt;
  exit_status ended{.peak_resident_bytes = static_cast<std::uint64_t>(usage.ru_maxrss) * 1024};
  if (WIFSIGNALED(status))
    ended.signal = WTERMSIG(status);
  else
    ended.exit_code = WEXITSTATUS(status);
  return ended;
}

} // namespace

std::optional<exit_status> try_reap(pid_t pid) {
  return collect(pid, WNOHANG);
}

exit_status reap(pid_t pid) {
  return collect(pid, 0).value_or(exit_status{});
}

std::string describe(const exit_status& status) {
  if (!status.signal)
    return status.exit_code ? "exit status " + std::to_string(*status.exit_code)
                            : "an unknown exit status";
  std::string text = "signal " + std::to_string(*status.signal);
  if (const auto name = signal_constant(*status.signal); !name.empty())
    text.append(" (").append(name).append(")");
  return text;
}

void become_subreaper() {
  if (::prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L) < 0)
    fail(errno, "become a subreaper");
}

void set_process_name(const char* name) {
  if (::prctl(PR_SET_NAME, name, 0L, 0L, 0L) < 0)
    fail(errno, "name this process", name);
}

std::string own_executable() {
  const std::string link = "/proc/" + std::to_string(::getpid()) + "/exe";
  std::error_code error;
  const auto path = std::filesystem::read_symlink(link, error);
  if (error)
    fail(error.value(), "read", link);
  return std::filesystem::equivalent(path, link, error) ? path.string() : link;
}

std::vector<std::string> current_environment() {
  std::vector<std::string> variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry)
    variables.emplace_back(*entry);
  return variables;
}

void set_variable(std::vector<std::string>& environment, std::string_view name,
                  std::string_view value, bool overwrite) {
  std::string entry = std::string{name} + '=';
  const auto has_name = [&](const std::string& variable) { return variable.starts_with(entry); };
  if (!overwrite && std::ranges::any_of(environment, has_name))
    return;
  std::string variable = entry + std::string{value};
  std::erase_if(environment, has_name);
  environment.push_back(std::move(variable));
}

// NOLINTBEGIN(concurrency-mt-unsafe): Roost's own threads read the environment only as they start.
scoped_variables::scoped_variables(const std::vector<std::pair<std::string, std::string>>& wanted) {
  for (const auto& [name, value] : wanted) {
    const char* old = std::getenv(name.c_str());
    before_.emplace_back(name, old != nullptr ? std::optional<std::string>{old} : std::nullopt);
    ::setenv(name.c_str(), value.c_str(), 1);
  }
}

scoped_variables::~scoped_variables() {
  for (const auto& [name, value] : before_)
    if (value)
      ::setenv(name.c_str(), value->c_str(), 1);
    else
      ::unsetenv(name.c_str());
}
// NOLINTEND(concurrency-mt-unsafe)

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  if (::gethostname(name.data(), name.size()) < 0)
    fail(errno, "read the host's name");
  return name.data();
}

std::uint64_t random_number() {
  std::uint64_t number = 0;
  if (uninterrupted([&] { return ::getrandom(&number, sizeof number, 0); }) < 0)
    fail(errno, "get random bytes");
  return number;
}

} // namespace roost::os
