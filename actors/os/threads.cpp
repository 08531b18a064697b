#include "actors/os/threads.hpp"

#include "actors/os/files.hpp"
#include "actors/os/procfs.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace roost::os {

namespace {

constexpr const char* broker_thread_name = "roost.broker";

/// The system call that a thread is in. `number` is negative if it is running, or cannot be seen.
struct current_call {
  long number = -1;
  std::array<std::uint64_t, 4> arguments{};
};

current_call call_of(pid_t thread) {
  std::istringstream text{read_file(detail::proc_path(thread, "syscall")).value_or("")};
  current_call call;
  text >> call.number >> std::hex;
  for (auto& each : call.arguments)
    text >> each;
  return text ? call : current_call{};
}

bool is_in_private_memory(std::uint64_t address) {
  std::istringstream maps{read_file("/proc/self/maps").value_or("")};
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  char dash = 0;
  for (std::string rest; std::getline(maps >> std::hex >> begin >> dash >> end >> std::ws, rest);)
    if (begin <= address && address < end)
      return rest.size() > 3 && rest[3] == 'p';
  return false;
}

bool waits_for_another_thread(const current_call& call) {
  const auto [address, operation, value, timeout] = call.arguments;
  const auto command = static_cast<int>(operation) & FUTEX_CMD_MASK;
  return call.number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
         timeout == 0 && ((operation & FUTEX_PRIVATE_FLAG) != 0 || is_in_private_memory(address));
}

/// An event loop with no timer and no socket listens only to the pipe by which threads wake it.
bool listens_only_to_threads(const current_call& call) {
#ifdef SYS_epoll_wait
  const bool polls = call.number == SYS_epoll_wait || call.number == SYS_epoll_pwait;
#else
  const bool polls = call.number == SYS_epoll_pwait;
#endif
  if (!polls || static_cast<int>(call.arguments[3]) >= 0)
    return false;
  const auto watched =
      read_file("/proc/self/fdinfo/" + std::to_string(call.arguments[0])).value_or("");
  const auto first = watched.find("tfd:");
  return first != std::string::npos && first == watched.rfind("tfd:");
}

/// Threads that run none of the program's code: Roost's, and those of PyArrow's allocator.
bool is_background(std::string_view status) {
  const auto name = status.substr(std::min(status.size(), std::string_view{"Name:\t"}.size()));
  return name.starts_with(broker_thread_name) || name.starts_with("caf.") ||
         name.starts_with("jemalloc_bg");
}

} // namespace

pid_t thread_id() {
  return static_cast<pid_t>(::syscall(SYS_gettid));
}

void mark_broker_thread() {
  ::pthread_setname_np(::pthread_self(), broker_thread_name);
}

std::optional<std::uint64_t> count_sleeps_if_idle(std::span<const pid_t> ignored,
                                                  std::span<const pid_t> event_loops) {
  const auto threads = detail::numbered_entries("/proc/self/task");
  if (threads.empty())
    return std::nullopt;
  std::uint64_t sleeps = 0;
  for (const auto thread : threads) {
    if (std::ranges::count(ignored, thread) > 0)
      continue;
    const auto status = read_file(detail::proc_path(thread, "status")).value_or("");
    if (is_background(status))
      continue;
    const auto count = detail::labelled_number(status, "voluntary_ctxt_switches:");
    const auto call = call_of(thread);
    if (!count || !(waits_for_another_thread(call) ||
                    (std::ranges::count(event_loops, thread) > 0 && listens_only_to_threads(call))))
      return std::nullopt;
    sleeps += *count + static_cast<std::uint64_t>(thread); // So that another thread differs too.
  }
  return sleeps;
}

bool is_stopped(pid_t process) {
  const auto stat = read_file(detail::proc_path(process, "stat")).value_or("");
  const auto state = stat.rfind(") "); // It follows the program's name, which may hold anything.
  return state != std::string::npos && (stat[state + 2] == 'T' || stat[state + 2] == 't');
}

bool is_zombie(pid_t process) {
  const auto status = read_file(detail::proc_path(process, "status")).value_or("");
  return status.find("\nState:\tZ") != std::string::npos &&
         status.find("\nThreads:\t1\n") != std::string::npos;
}

bool is_exiting(pid_t process) {
  constexpr std::uint64_t exiting_flag = 4; // The kernel's PF_EXITING.
  constexpr std::size_t flags_field = 6;    // Counted from the state.
  const auto stat = read_file(detail::proc_path(process, "stat")).value_or("");
  const auto state = stat.rfind(") ");
  if (state == std::string::npos)
    return true;
  const auto fields = detail::split(std::string_view{stat}.substr(state + 2), ' ');
  return fields.size() > flags_field &&
         (detail::leading_number(fields[flags_field]).value_or(0) & exiting_flag) != 0;
}

} // namespace roost::os
