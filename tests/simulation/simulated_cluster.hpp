#pragma once

#include "actors/journal/recorder.hpp"
#include "actors/scheduler/scheduler_actor.hpp"
#include "tests/simulation/simulated_client.hpp"
#include "tests/simulation/simulated_disk.hpp"
#include "tests/simulation/simulated_host.hpp"
#include "tests/simulation/simulated_pool_actor.hpp"

#include <list>

namespace roost::simulation {

/// The real scheduler with its journal and pool, its hosts, and a client for each workload.
class simulated_cluster {
public:
  struct layout {
    std::uint32_t hosts = 1;
    bool has_journal = false;
    bool is_pooled = false; ///< The hosts are jobs, which come and go with the work.
  };

  simulated_cluster(std::uint64_t seed, layout plan);
  ~simulated_cluster() { actors.release_all(); }

  void kill_some_worker();
  /// After each of these three, another host comes.
  void lose_some_host();
  void drain_some_host();
  void cut_off_some_host();
  /// After each of these two, another scheduler opens the journal.
  void kill_scheduler();
  void fail_a_write();
  /// That of `doomed_work`.
  void kill_a_client();
  void reset_some_channel();
  /// These two are shorter than any timeout.
  void stall_some_channel();
  void pause_some_process();
  void fail_a_batch_command() { ++commands_to_fail_; }

  /// Runs until all work has ended, checks the outcomes, and then that nothing is left behind.
  void run_to_the_end();
  /// Of all that the scheduler has said, and when.
  [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_; }

  timeline time;
  workload work;
  workload doomed_work;
  actor_workload actors;
  gang_workload gangs;
  generator_workload generators;

private:
  using job = simulated_batch_system::job;

  struct scheduler_life {
    scheduler_life(timeline& clock, const scheduler_settings& settings);

    simulated_process process;
    std::unique_ptr<scheduler_role> scheduler;
    std::optional<journal::recorder> recorder;
    std::optional<simulated_pool_actor> pool;
    alarm pool_alarm;
  };

  void start_scheduler();
  void start_pool(scheduler_life& life);
  void tend_pool(scheduler_life& life);
  void add_host(job* inside = nullptr, peer_id previous = 0);
  void replace(peer_id gone, const error& reason);
  void from_caller(wire::message message);
  simulated_process::directory listeners();
  simulated_host* some_host();
  simulated_process& some_process();
  [[nodiscard]] bool may_restart() const;
  [[nodiscard]] scheduler::core& scheduler() { return lives_.back().scheduler->state(); }
  void run_until(const std::function<bool()>& condition, const std::string& otherwise);
  void check_objects() const;

  layout plan_;
  scheduler_settings settings_;
  simulated_disk disk_{time};
  simulated_batch_system site_{time, std::chrono::milliseconds{10}};
  std::list<scheduler_life> lives_;
  std::map<peer_id, simulated_client> clients_;
  std::map<peer_id, simulated_host> hosts_;
  std::map<peer_id, job*> jobs_; ///< Of the hosts that have one.
  std::set<task_id> recorded_;
  int commands_to_fail_ = 0;
  bool hosts_were_lost_ = false;
  std::uint64_t fingerprint_ = 0;
};

} // namespace roost::simulation
