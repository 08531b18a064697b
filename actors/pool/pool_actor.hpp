#pragma once

#include "actors/pool/launch/child_set.hpp"
#include "actors/pool/pool.hpp"

namespace roost::pool {

/// Carries out a pool's orders about batch jobs, inside its scheduler's broker, and brings it the
/// answers. The orders about nannies are left to the scheduler.
class pool_actor {
public:
  /// `cluster_line` is the cluster file as one line, for nannies that share no file system with it.
  pool_actor(hub& host, pool& decisions, std::string cluster_line)
      : hub_{host}, pool_{decisions}, cluster_line_{std::move(cluster_line)}, children_{host} {}

  /// Returns when to be called again if nothing else happens.
  std::optional<time_point> settle();
  /// Whether a command is under way that may yet remove a batch job which has ended.
  [[nodiscard]] bool is_tidying() const;

private:
  /// A batch job that is a child process. Closing its input ends its nanny.
  struct attached_batch_job {
    pid_t process = 0;
    os::descriptor input{};
  };

  void submit(const batch_job_label& label);
  void attach(const batch_job_label& label);
  void query();
  /// Asks about these batch jobs one by one, and then gives the pool the completed listing.
  void inquire(std::vector<listed_batch_job> listing, std::vector<named_batch_job> unclear);
  void remove(const std::string& name);
  void cancel(const std::vector<named_batch_job>& batch_jobs);
  void read_log(const std::string& name);

  hub& hub_;
  pool& pool_;
  std::string cluster_line_;
  child_set children_;
  std::map<std::string, attached_batch_job> attached_;
};

} // namespace roost::pool
