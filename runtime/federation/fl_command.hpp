#pragma once

#include "actors/federation/node/task.hpp"
#include "actors/federation/storage/disk.hpp"
#include "runtime/federation/fl_workers.hpp"

// A command answers a task by exiting. Or it stays for the next: it then writes a byte to the pipe
// `$ROOST_FL_PIPES.done`, and reads one from `$ROOST_FL_PIPES.next` when the folder is ready again.

namespace roost::fl::detail {

/// Runs a command on a folder's tasks.
class command_runner {
public:
  command_runner(command program, const path& folder, const path& pipes,
                 const task_options& limits);

  app_functions as_app(const std::stop_token& cancel) {
    return app_in_folder(folder_, [this, cancel] { run(cancel); });
  }

private:
  void run(const std::stop_token& cancel);
  void start();
  void finish();

  command program_;
  path folder_;
  path pipes_;
  std::optional<seconds> time_limit_; ///< For each task.
  workers workers_;

  std::optional<future<void>> process_;
  int life_ = 0;
  std::shared_ptr<std::string> stderr_tail_;
  os::descriptor next_;
  os::descriptor done_;
};

/// For the command, once it has answered: waits for the next task. False if it has to exit instead.
bool await_next_task(const std::string& folder);

} // namespace roost::fl::detail
