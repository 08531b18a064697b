#pragma once

#include "actors/channel/hub.hpp"
#include "actors/os/process.hpp"
#include "actors/pool/backends/batch_system.hpp"

#include <list>

namespace roost::pool {

/// Runs child processes and reports their exits on the broker's thread. Each has a session of its
/// own, so that Ctrl-C does not reach them and they can be ended in order.
class child_set {
public:
  /// Gets the child's exit status, or none if it was killed at its deadline.
  using on_end = std::function<void(std::optional<os::exit_status>)>;

  explicit child_set(hub& host) : hub_{host} {}
  child_set(const child_set&) = delete;
  child_set& operator=(const child_set&) = delete;
  /// Kills the remaining children, without calling the hub.
  ~child_set();

  /// Throws std::system_error.
  pid_t start(os::spawn_options options, on_end ended);
  /// Leaves the child running when this set is destroyed.
  void spare(pid_t child);
  void set_deadline(pid_t child, time_point when);
  /// Runs a command for at most `limit`. `done` is also called if it cannot start, and then at
  /// once.
  void run(const command_line& line, nanoseconds limit,
           const std::function<void(const command_result&)>& done);

  [[nodiscard]] bool runs_a_command() const;
  /// Kills the children whose time is up, and returns the next deadline.
  std::optional<time_point> enforce();

private:
  struct member {
    os::child process;
    on_end ended;
    std::optional<time_point> deadline{};
    bool is_spared = false;
  };

  hub& hub_;
  std::list<member> members_;
};

} // namespace roost::pool
