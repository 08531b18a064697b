#pragma once

#include "actors/pool/backends/child_set.hpp"
#include "actors/pool/pool.hpp"

namespace roost::pool {

/// Carries out a pool's orders about jobs, inside its scheduler's broker, and brings it the
/// answers. The orders about nannies are left to the scheduler.
class pool_actor {
public:
  /// `cluster_line` is the cluster file as one line, for nannies that share no file system with it.
  pool_actor(hub& host, pool& decisions, std::string cluster_line)
      : hub_{host}, pool_{decisions}, cluster_line_{std::move(cluster_line)}, children_{host} {}

  /// Returns when to be called again if nothing else happens.
  std::optional<time_point> settle();

private:
  /// A job that is a child process. Closing its input ends its nanny.
  struct attached_job {
    pid_t process = 0;
    os::descriptor input{};
  };

  void submit(const job_label& job);
  void attach(const job_label& job);
  void query();
  void cancel(const std::vector<named_job>& jobs);
  void read_log(const std::string& name);

  hub& hub_;
  pool& pool_;
  std::string cluster_line_;
  child_set children_;
  std::map<std::string, attached_job> attached_;
};

} // namespace roost::pool
