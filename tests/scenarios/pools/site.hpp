#pragma once

#include "tests/scenarios/support/child_program.hpp"
#include "tests/scenarios/support/outcomes.hpp"

#include <roost/pool.hpp>

#include <gmock/gmock.h>

namespace roost::scenario {

struct printed {
  int status = -1;
  std::string out{};
  std::string err{};
};

/// A folder with `pools.toml`, and the cluster that `roost up` makes of it. Where it is permitted,
/// the whole test runs inside site.sh.
class Pools : public testing::Test {
protected:
  void TearDown() override;

  /// Starts `slurm` or `sshd`. False if this machine does not allow it.
  [[nodiscard]] bool start_servers(const std::string& which);
  /// Runs bash in the folder, with `roost` and the test's own commands first on the PATH.
  printed shell(const std::string& script);
  /// Gives the PATH a command of this name.
  void stand_in(const std::string& name, const std::string& script);
  void stand_in_lsf();
  void write(const std::string& name, const std::string& text);

  /// Starts the cluster in the foreground. `table` is the body of its pool `main`.
  void up(const std::string& table);
  const client& user();
  pool_status pool() { return user().status().pools.at(0); }
  std::vector<job_status> jobs(const std::string& state);
  /// Waits until the pool has just that many jobs in the state.
  [[nodiscard]] bool has_jobs(std::size_t count, const std::string& state);
  future<void> run(const std::string& script, const task_options& options = {});
  /// What `explain` says comes to hold this text.
  [[nodiscard]] testing::AssertionResult is_told(const any_future& task, const std::string& text);

  scratch_folder folder;
  launch_options launch = usual_launch();
  std::optional<child_program> scheduler;

private:
  launch_options usual_launch();

  std::optional<client> user_;
};

/// A pool of one-core jobs.
std::string batch_pool(const std::string& kind, const std::string& more = "");
/// The nannies, workers and ssh clients of the site.
std::string roost_processes();

inline constexpr const char* no_servers =
    "needs root, namespaces, and the servers that tools/test unpacks";

} // namespace roost::scenario
