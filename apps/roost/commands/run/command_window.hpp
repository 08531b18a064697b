#pragma once

#include "apps/roost/commands/run/sweep.hpp"
#include "apps/roost/output/console.hpp"
#include "apps/roost/output/task_result.hpp"

#include <roost/client.hpp>
#include <roost/wait.hpp>

#include <map>

namespace roost::cli {

/// Fills in how a task ended.
void note_outcome(task_result& result, const task_usage& usage, const error& failure);

/// The commands that have been submitted and have not finished, with what they print.
class command_window {
public:
  /// The client must be closed before `outputs`, or a console given to `start`, is destroyed.
  command_window(client cluster, output_store& outputs)
      : cluster_{std::move(cluster)}, outputs_{outputs} {}

  /// `about` says what its input is. With `live`, the output goes there as it comes, and not into
  /// the result.
  void start(const planned_task& plan, task_result about, console* live = nullptr);
  /// Cancels the commands that have not begun, and with `running_too` all.
  void cancel(bool running_too);
  /// A command that finishes within `limit`. Throws console_error.
  std::optional<task_result> next(seconds limit);

  [[nodiscard]] std::size_t size() const { return tasks_.size(); }
  [[nodiscard]] std::optional<task_id> oldest() const {
    return tasks_.empty() ? std::nullopt : std::optional{tasks_.begin()->first};
  }
  [[nodiscard]] std::uint64_t started() const { return started_; }

private:
  class task;

  client cluster_;
  output_store& outputs_;
  completion_queue<void> finished_;
  std::map<task_id, std::pair<future<void>, std::shared_ptr<task>>> tasks_;
  std::uint64_t started_ = 0;
};

} // namespace roost::cli
