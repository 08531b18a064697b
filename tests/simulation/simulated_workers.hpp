#pragma once

#include "actors/nanny/workers/shared_tickets.hpp"
#include "actors/nanny/workers/worker_source.hpp"
#include "tests/simulation/actor_workload.hpp"
#include "tests/simulation/gang_workload.hpp"
#include "tests/simulation/generator_workload.hpp"
#include "tests/simulation/simulated_process.hpp"

namespace roost::simulation {

/// What says how each piece of work behaves, and judges what is seen of it.
struct workloads {
  std::function<script&(task_id)> script_of;
  actor_workload& actors;
  gang_workload& gangs;
  generator_workload& generators;
};

/// The make-believe workers of one nanny, on real boards. They follow the workloads' scripts.
class simulated_workers final : public nanny::worker_source {
public:
  static constexpr std::uint32_t slots = 2;

  simulated_workers(timeline& time, simulated_process& host, nanny::core& nanny, workloads work)
      : time_{time}, host_{host}, core_{nanny}, work_{std::move(work)} {}

  void spawn(const nanny::spawn_worker& order) override;
  void send(nanny::worker_id id, wire::message&& message) override;
  void kill(const nanny::kill_worker& order) override;
  void measure(const nanny::measure_worker& order, const nanny::shared_usage& others) override;
  std::optional<time_point> poll(bool at_once) override;
  [[nodiscard]] bool empty() const override { return workers_.empty(); }

  void kill_some_worker();
  [[nodiscard]] std::size_t size() const { return workers_.size(); }

  /// The scheduler may have given its work to others.
  bool is_cut_off = false;

private:
  struct worker {
    std::unique_ptr<board> shared = std::make_unique<board>();
    nanny::shared_tickets tickets{*shared};
    ring_reader reader{};
    std::deque<std::pair<wire::lease, wire::assignment>> inbox{};
    script* running = nullptr;
    wire::lease lease{};
    std::uint64_t memory_bytes = mebibyte;
    std::optional<wire::done> awaiting_room{};
    std::function<void()> after_item{}; ///< Once the item with the value `item` is written.
    std::uint64_t item = 0;
    std::uint64_t last_id = 0; ///< That its client has given out.
    std::deque<wire::invocation> calls{};
    std::optional<wire::assignment> joining{};
    peer_id client = 0;
    bool in_call = false;
    bool ready = false;
    bool dead = false;
  };

  void end_worker(nanny::worker_id id, int signal);
  void read_ring(nanny::worker_id id);
  void start_next(nanny::worker_id id);
  void join(nanny::worker_id id, const wire::assignment& member);
  void start_member(nanny::worker_id id, const wire::tunnel& answer);
  void yield(nanny::worker_id id, const wire::assignment& task, std::vector<task_id> yielded);
  void start_call(nanny::worker_id id);
  void store_outputs(nanny::worker_id id, wire::done done);
  void end_task(nanny::worker_id id, const wire::assignment& task);
  void commit(nanny::worker_id id, const wire::message& message);

  timeline& time_;
  simulated_process& host_;
  nanny::core& core_;
  workloads work_;
  std::map<nanny::worker_id, worker> workers_;
};

} // namespace roost::simulation
