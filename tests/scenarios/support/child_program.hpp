#pragma once

#include "actors/os/process.hpp"
#include "tests/scenarios/support/scratch.hpp"

#include <optional>
#include <string>
#include <vector>

namespace roost::scenario {

struct launch_options {
  std::vector<std::pair<std::string, std::string>> variables{}; ///< On top of ours.
  std::string directory{};
};

/// A program in a session of its own, with its output kept. What still runs of it when this is
/// destroyed is killed.
class child_program {
public:
  explicit child_program(const std::vector<std::string>& arguments,
                         const launch_options& options = {});
  child_program(const child_program&) = delete;
  child_program& operator=(const child_program&) = delete;
  ~child_program();

  [[nodiscard]] pid_t pid() const { return process_.pid; }
  /// To its whole process group, as a terminal sends Ctrl-C.
  void signal(int number) const;
  /// Throws if it does not end.
  os::exit_status await_exit();

  /// What it has printed so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;

private:
  scratch_folder output_;
  os::child process_;
  std::optional<os::exit_status> status_;
};

} // namespace roost::scenario
