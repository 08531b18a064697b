#pragma once

#include "actors/journal/keeper.hpp"
#include "actors/journal/resumer.hpp"
#include "actors/scheduler/scheduler_actor.hpp"
#include "tests/simulation/simulated_disk.hpp"
#include "tests/simulation/simulated_host.hpp"

#include <list>

namespace roost::simulation {

/// The real scheduler with its journal, its hosts and three clients, joined by links that delay.
class simulated_cluster {
public:
  simulated_cluster(std::uint64_t seed, bool has_journal);
  ~simulated_cluster() { actors.release_all(); }

  void add_host();
  void kill_some_worker();
  /// The scheduler notices a while later, and a new host comes.
  void lose_some_host();
  /// It leaves in good order, and a new host comes.
  void drain_some_host();
  /// After either, another scheduler opens the journal.
  void kill_scheduler();
  void fail_a_write();

  /// Runs until all work has ended, checks the outcomes, and then that nothing is left behind.
  void run_to_the_end();
  /// Of all that the scheduler has said, and when.
  [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_; }

  timeline time;
  workload work;
  actor_workload actors;
  gang_workload gangs;

private:
  /// A client or a host, behind the real resumer.
  class peer : public role {
  public:
    peer(simulated_cluster& cluster, const peer_info& self);
    void send(wire::message message);

    simulated_process process;
    ordered_link calls;
    ordered_link answers;
    std::unique_ptr<simulated_host> host;
    std::function<void(wire::message&&)> receive;
    bool welcomed = false;

  private:
    void start(hub& to) override;
    void opened(channel_id /*channel*/, const peer_info& /*peer*/) override {}
    void received(channel_id channel, wire::message&& message,
                  std::span<const std::byte> payload) override;
    void closed(channel_id channel, const error& reason) override;
    std::optional<time_point> settle() override { return {}; }

    simulated_cluster& cluster_;
    journal::resumer resumer_;
    hub* hub_ = nullptr;
    channel_id scheduler_ = 0;
  };

  struct scheduler_life {
    simulated_process process;
    std::unique_ptr<scheduler_role> scheduler;
    std::optional<journal::keeper> keeper;
    scheduler_life(timeline& clock, const scheduler_settings& settings);
  };

  void start_scheduler();
  void from_caller(wire::message message);
  peer& some_host();
  [[nodiscard]] bool may_restart() const;
  [[nodiscard]] const scheduling::core& scheduler() const {
    return lives_.back().scheduler->state();
  }

  bool has_journal_;
  scheduler_settings settings_;
  simulated_disk disk_{time};
  std::list<scheduler_life> lives_;
  peer client_{*this, {peer_kind::client, workload::client}};
  peer caller_{*this, {peer_kind::client, actor_workload::client}};
  peer ganger_{*this, {peer_kind::client, gang_workload::client}};
  std::map<peer_id, peer> hosts_;
  std::set<task_id> recorded_;
  bool hosts_were_lost_ = false;
  std::uint64_t fingerprint_ = 0;
};

} // namespace roost::simulation
