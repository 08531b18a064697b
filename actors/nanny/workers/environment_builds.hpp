#pragma once

#include "actors/nanny/environments/interpreter.hpp"
#include "actors/nanny/workers/worker_processes.hpp"

namespace roost::nanny {

/// Builds Python environments, each in a process of its own, and remembers the outcomes.
class environment_builds {
public:
  using handler = std::function<void(const result<built_environment>&)>;

  environment_builds(hub& host, worker_processes& workers, const std::string& local_directory);

  /// Calls `done` once the environment in that archive is there, or has failed.
  void ensure(const worker_program& python, const std::string& archive, handler done);
  /// Kills the builders.
  void stop();

private:
  using key = std::pair<std::string, std::string>; ///< The interpreter and the archive.
  struct build {
    os::child process;
    os::descriptor output;
    os::descriptor errors;
    std::vector<handler> waiting;
    bool is_stopped = false;
  };
  struct outcome {
    result<built_environment> built;
    time_point at;
  };

  void start(const worker_program& python, const key& which, handler done);
  void ended(const key& which);

  hub& hub_;
  worker_processes& workers_;
  std::string cache_;
  std::map<key, build> running_;
  std::map<key, outcome> known_;
};

} // namespace roost::nanny
