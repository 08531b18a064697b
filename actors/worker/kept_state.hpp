#pragma once

#include "actors/os/descriptor.hpp"

#include <array>
#include <csignal>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include <sys/resource.h>
#include <sys/time.h>
#include <sys/types.h>

namespace roost {

/// What a task can change in its process, as it was at one moment.
struct process_state {
  using file_id = std::pair<dev_t, ino_t>;
  static constexpr std::array timer_kinds{ITIMER_REAL, ITIMER_VIRTUAL, ITIMER_PROF};
  static constexpr std::array limit_kinds{RLIMIT_AS,    RLIMIT_CORE,   RLIMIT_CPU,   RLIMIT_DATA,
                                          RLIMIT_FSIZE, RLIMIT_NOFILE, RLIMIT_NPROC, RLIMIT_STACK};

  file_id folder{};
  std::array<file_id, 3> streams{};
  std::set<std::string> variables{}; ///< As NAME=VALUE.
  std::array<struct sigaction, NSIG> handlers{};
  sigset_t blocked{};
  std::array<bool, timer_kinds.size()> armed_timers{};
  std::array<rlimit, limit_kinds.size()> limits{};
  mode_t umask = 0;
  std::set<pid_t> threads{};
  std::set<pid_t> children{};
};

/// The state of the process in which each of a worker's tasks starts. Any thread may read the state
/// or add to it; only the thread that runs tasks may restore it.
class kept_state {
public:
  enum class restored : std::uint8_t { unchanged, changed, impossible };

  [[nodiscard]] process_state read() const;
  /// Keeps the state as it is. Only the first call keeps threads and children too.
  void keep();
  /// Keeps what has changed since `before` was read, and nothing that had changed by then.
  void keep_changes(const process_state& before);

  /// Takes about 40 system calls. Threads and children are left as they are.
  restored restore();
  /// Takes one system call.
  void restore_folder() const;
  /// False if a variable may have changed since `restore`. Takes no system call.
  [[nodiscard]] bool has_same_variables() const;

  /// Whether a thread runs that is not kept. Unless `is_thorough`, it takes an unchanged number of
  /// threads for the same threads.
  bool has_other_threads(bool is_thorough);
  [[nodiscard]] bool has_other_living_children() const;

private:
  void hold_folder();
  void hold_stream(int number);
  void note(bool succeeded);

  void restore_timers();
  void restore_handlers();
  void restore_blocked_signals();
  void restore_files();
  void restore_variables();
  void restore_limits();

  mutable std::mutex mutex_;
  process_state kept_;
  os::descriptor folder_;
  std::string folder_path_;
  std::array<os::descriptor, 3> streams_;
  restored outcome_ = restored::unchanged;

  std::set<std::string> texts_;    ///< Never freed, since what `getenv` has returned may be held.
  std::vector<char*> environment_; ///< What `environ` is set to. The C library writes to it.
  std::vector<char*> expected_environment_;
  bool has_new_variables_ = false; ///< `environment_` lags behind `kept_`.

  os::descriptor status_; ///< The process's file in /proc.
  os::descriptor thread_list_;
  nlink_t thread_list_links_ = 0;
  bool has_other_threads_ = false;
};

} // namespace roost
