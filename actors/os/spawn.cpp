#include "actors/os/process.hpp"

#include "actors/os/procfs.hpp"
#include "actors/os/system_call.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <filesystem>

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace roost::os {

using detail::fail;

namespace {

/// Old headers lack it. It is the same on every architecture.
constexpr long close_range_number = 436;

/// Closes that descriptor and all above it. It allocates nothing.
bool close_from(int first) {
  if (::syscall(close_range_number, first, ~0U, 0) == 0)
    return true;
  ::close(first); // So that there is one to read the list with.
  const int list = ::open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  alignas(dirent64) std::array<char, 4096> entries{};
  long bytes = 0;
  while ((bytes = ::syscall(SYS_getdents64, list, entries.data(), entries.size())) > 0)
    for (long at = 0; at < bytes;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + at);
      const std::string_view name = entry->d_name;
      int number = -1;
      std::from_chars(name.begin(), name.end(), number);
      if (number >= first && number != list)
        ::close(number);
      at += entry->d_reclen;
    }
  return bytes == 0;
}

/// Starts a child and prepares it for exec. Before glibc 2.34, `posix_spawn` cannot close all other
/// descriptors.
class preparation {
public:
  explicit preparation(const spawn_options& options) : options_{options} {
    auto pairs = options.descriptors;
    const auto is_target = [&](int number) {
      return std::ranges::any_of(pairs, [&](auto pair) { return pair.first == number; });
    };
    const auto is_source = [&](int number) {
      return std::ranges::any_of(pairs, [&](auto pair) { return pair.second == number; });
    };
    // A source whose number is also a target is first copied to a spare one, so that nothing
    // overwrites it.
    int spare = STDERR_FILENO;
    for (auto& [target, source] : pairs) {
      highest_ = std::max(highest_, target);
      if (!is_target(source))
        continue;
      do
        ++spare;
      while (is_target(spare) || is_source(spare));
      copies_.emplace_back(spare, source);
      source = spare;
    }
    copies_.insert(copies_.end(), pairs.begin(), pairs.end());
    for (int number = 0; number <= highest_; ++number)
      if (!is_target(number))
        unlisted_.push_back(number);
  }

  /// Returns 0 or an errno.
  [[gnu::noinline]] int run(pid_t& pid, const char* path, const std::vector<char*>& arguments,
                            const std::vector<char*>& environment) const {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    // A handler of ours must not run in the child, which shares our memory until exec.
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    volatile int error = 0;
    // NOLINTBEGIN(*vfork*,*Vfork*,bugprone-unsafe-functions): the child makes system calls, and
    // nothing else.
    const pid_t started = ::vfork();
    if (started == 0) {
      if (prepare_child())
        ::execve(path, arguments.data(), environment.data());
      error = errno;
      ::_exit(1);
    }
    // NOLINTEND(*vfork*,*Vfork*,bugprone-unsafe-functions)
    if (started < 0)
      error = errno;
    else if (error != 0)
      ::waitpid(started, nullptr, 0);
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pid = started;
    return error;
  }

private:
  /// False, with `errno` set, if a step fails.
  [[gnu::noinline, nodiscard]] bool prepare_child() const {
    if (options_.new_session && ::setsid() < 0)
      return false;
    for (const auto& [target, source] : copies_)
      if (::dup2(source, target) < 0)
        return false;
    for (const int number :
         unlisted_) { // In rising order, so /dev/null gets the number just freed.
      ::close(number);
      if (number <= STDERR_FILENO && ::open("/dev/null", O_RDWR) < 0)
        return false;
    }
    // Directly, since a worker notes each call of `chdir` as a change of its own folder.
    if (!close_from(highest_ + 1) ||
        (!options_.directory.empty() && ::syscall(SYS_chdir, options_.directory.c_str()) < 0))
      return false;
    struct sigaction by_default{};
    by_default.sa_handler = SIG_DFL;
    for (int signal = 1; signal < NSIG; ++signal)
      ::sigaction(signal, &by_default, nullptr);
    sigset_t none;
    sigemptyset(&none);
    return ::pthread_sigmask(SIG_SETMASK, &none, nullptr) == 0;
  }

  const spawn_options& options_;
  std::vector<std::pair<int, int>> copies_; ///< Targets and sources, in the order of copying.
  std::vector<int> unlisted_;
  int highest_ = STDERR_FILENO;
};

char* c_string(const std::string& text) {
  if (text.find('\0') != std::string::npos)
    fail(EINVAL, "pass a NUL byte to a program");
  return const_cast<char*>(text.c_str()); // NOLINT: exec's signature is older than const.
}

std::vector<char*> c_strings(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const auto& text : texts)
    pointers.push_back(c_string(text));
  pointers.push_back(nullptr);
  return pointers;
}

std::string_view search_path(const std::vector<std::string>& environment) {
  constexpr std::string_view prefix = "PATH=";
  for (const std::string_view variable : environment)
    if (variable.starts_with(prefix))
      return variable.substr(prefix.size());
  return "/usr/local/bin:/usr/bin:/bin";
}

/// Finds the program on the child's PATH. `execvp` would search our own.
std::string locate(const spawn_options& options) {
  if (options.program.find('/') != std::string::npos)
    return options.program;
  int error = ENOENT;
  for (const auto folder : detail::split(search_path(options.environment), ':')) {
    const std::string candidate =
        std::string{folder.empty() ? "." : folder} + '/' + options.program;
    const auto from_here = std::filesystem::path{options.directory} / candidate;
    struct stat facts{};
    if (::stat(from_here.c_str(), &facts) < 0 || !S_ISREG(facts.st_mode))
      continue;
    if (::access(from_here.c_str(), X_OK) == 0)
      return candidate;
    error = EACCES;
  }
  fail(error, "run", "'" + options.program + "' from PATH");
}

} // namespace

child spawn(const spawn_options& options) {
  const std::string path = locate(options);
  auto arguments = c_strings(options.arguments);
  if (options.arguments.empty())
    arguments.insert(arguments.begin(), c_string(options.program));
  const auto environment = c_strings(options.environment);

  const preparation prepared{options};
  pid_t pid = 0;
  int error = prepared.run(pid, c_string(path), arguments, environment);
  if (error == ENOEXEC) {
    const std::string shell = "/bin/sh";
    arguments.front() = c_string(path);
    arguments.insert(arguments.begin(), c_string(shell));
    error = prepared.run(pid, shell.c_str(), arguments, environment);
  }
  if (error == EAGAIN)
    throw shortage{error, "cannot run '" + path + "'"};
  if (error != 0) {
    if (!options.directory.empty() && ::access((options.directory + "/.").c_str(), X_OK) < 0)
      fail(error, "enter the directory", "'" + options.directory + "' to run '" + path + "'");
    fail(error, "run", "'" + path + "'");
  }
  try {
    return {.pid = pid, .exit_watch = watch_process(pid)};
  } catch (...) {
    ::kill(pid, SIGKILL);
    reap(pid);
    throw;
  }
}

} // namespace roost::os
