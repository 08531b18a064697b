#pragma once

#include "actors/scheduler/core.hpp"
#include "tests/simulation/simulated_host.hpp"

namespace roost::simulation {

/// The real scheduler core, its hosts and a client, joined by links that delay.
class simulated_cluster {
public:
  explicit simulated_cluster(std::uint64_t seed);

  void add_host();
  void kill_some_worker();
  /// The scheduler notices a while later, and a new host comes.
  void lose_some_host();
  /// It leaves in good order, and a new host comes.
  void drain_some_host();

  /// Runs until all work has ended, checks the outcomes, and then that nothing is left behind.
  void run_to_the_end();
  /// Of all that the scheduler has said, and when.
  [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_; }

  timeline time;
  workload work;
  actor_workload actors;

private:
  struct member {
    explicit member(timeline& clock) : up{clock}, down{clock}, calls{clock}, answers{clock} {}
    ordered_link up;
    ordered_link down;
    ordered_link calls;
    ordered_link answers;
    std::unique_ptr<simulated_host> host;
  };

  member& some_member();
  void settle();
  void from_caller(wire::message message);
  void to_caller(ordered_link& by, wire::message message);

  scheduling::core scheduler_{{.lineage_bytes_max = 1 << 30}};
  alarm alarm_{time, [this] { settle(); }};
  member client_{time};
  member caller_{time};
  std::map<peer_id, member> hosts_;
  std::set<task_id> recorded_;
  bool hosts_were_lost_ = false;
  std::uint64_t fingerprint_ = 0;
};

} // namespace roost::simulation
