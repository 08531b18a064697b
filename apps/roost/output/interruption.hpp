#pragma once

#include "apps/roost/output/console.hpp"

#include <functional>
#include <thread>

namespace roost::cli {

/// Calls `clean_up` once: on destruction, or at once when SIGINT, SIGTERM or SIGHUP arrives,
/// whatever the other threads are doing. After a signal nothing more is printed, and the process
/// ends by that signal, so that a calling shell script stops too. There may be one at a time.
///
/// A closed pipe and a limit on file size become errors of the write, not signals.
class interruption {
public:
  interruption(console& terminal, std::function<void()> clean_up);
  interruption(const interruption&) = delete;
  interruption& operator=(const interruption&) = delete;
  ~interruption();

  /// Acts as if the signal had arrived.
  [[noreturn]] void end_by(int signal) const;

private:
  void watch() const;

  console& terminal_;
  std::function<void()> clean_up_;
  std::thread watcher_;
};

} // namespace roost::cli
