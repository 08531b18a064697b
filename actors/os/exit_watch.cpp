#include "actors/base/blocked_signals.hpp"
#include "actors/os/process.hpp"
#include "actors/os/system_call.hpp"
#include "actors/os/threads.hpp"

#include <array>
#include <thread>

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace roost::os {

namespace {

/// Old headers lack it. It is the same on every architecture.
constexpr long pidfd_open_number = 434;
constexpr int exit_poll_interval_ms = 50;

bool is_gone(pid_t pid) {
  if (::kill(pid, 0) < 0) // Under hidepid, /proc does not show another user's process.
    return errno == ESRCH;
  try {
    return is_zombie(pid);
  } catch (const std::system_error&) {
    return false;
  }
}

/// A child is waited for, and left to be reaped. Any other process is looked at from time to time,
/// until the other end of `line` is closed.
void report_exit(pid_t pid, const descriptor& line) {
  mark_broker_thread();
  siginfo_t ignored{};
  while (::waitid(P_PID, static_cast<id_t>(pid), &ignored, WEXITED | WNOWAIT) < 0 && !is_gone(pid))
    if (pollfd closed{line.get(), POLLIN, 0}; ::poll(&closed, 1, exit_poll_interval_ms) > 0)
      return;
  ::shutdown(line.get(), SHUT_RDWR); // Unlike closing, this works although a fork holds a copy.
}

descriptor watch_with_a_thread(pid_t pid) {
  const auto subject = std::to_string(pid);
  if (::kill(pid, 0) < 0 && errno == ESRCH)
    detail::fail(ESRCH, "watch process", subject);
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) < 0)
    detail::fail(errno, "watch process", subject);
  descriptor threads_end{ends[1]};
  auto watch = detail::adopt(ends[0], "watch process", subject);
  try {
    const blocked_signals for_the_new_thread;
    std::thread{report_exit, pid, std::move(threads_end)}.detach();
  } catch (const std::system_error& refused) {
    throw shortage{refused.code().value(), "cannot watch process " + subject};
  }
  return watch;
}

} // namespace

descriptor watch_process(pid_t pid) {
  const auto opened = static_cast<int>(::syscall(pidfd_open_number, pid, 0));
  // Linux before 5.3 lacks the call, and sandboxes refuse it.
  if (opened < 0 && (errno == ENOSYS || errno == EPERM || errno == EACCES))
    return watch_with_a_thread(pid);
  const int error = errno;
  const auto subject = std::to_string(pid);
  errno = error;
  return detail::adopt(opened, "open a pidfd for process", subject);
}

} // namespace roost::os
