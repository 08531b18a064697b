#pragma once

#include "actors/nanny/core.hpp"
#include "tests/simulation/actor_workload.hpp"
#include "tests/simulation/gang_workload.hpp"

#include <deque>
#include <set>

namespace roost::simulation {

/// A real nanny core, with make-believe workers on real boards and a make-believe store.
class simulated_host {
public:
  static constexpr std::uint32_t slots = 2;

  struct surroundings {
    timeline& time;
    workload& work;
    std::function<void(wire::message)> to_scheduler;
    actor_workload& actors;
    gang_workload& gangs;
    std::function<void(wire::message)> to_caller;
    /// The value, if that host is alive and has the object.
    std::function<std::optional<std::uint64_t>(peer_id, object_id)> fetch;
  };

  simulated_host(peer_id id, surroundings around);

  void receive(wire::message message);
  void kill_some_worker();
  void drain();
  void describe(wire::resume& state);
  [[nodiscard]] bool draining() const { return draining_; }
  void die() { alive_ = false; }
  [[nodiscard]] bool alive() const { return alive_; }
  [[nodiscard]] std::optional<std::uint64_t> value_of(object_id id) const;
  [[nodiscard]] bool holds_nothing() const;

private:
  struct worker {
    std::unique_ptr<board> shared = std::make_unique<board>();
    ring_reader reader{};
    std::deque<std::pair<wire::lease, wire::assignment>> inbox{};
    script* running = nullptr;
    wire::lease lease{};
    std::uint64_t memory_bytes = mebibyte;
    std::optional<wire::done> awaiting_room{};
    std::deque<wire::invocation> calls{};
    std::optional<wire::assignment> joining{};
    peer_id client = 0;
    bool in_call = false;
    bool ready = false;
    bool dead = false;
  };

  void settle();
  void carry_out(tending::effect& effect);
  void read_ring(tending::worker_id id);
  void pin(const tending::pin_objects& order);
  void unpin(tending::store_ticket ticket);
  void drop_if_unwanted(object_id id);
  /// Unless the host has died by then.
  void later(nanoseconds delay, std::function<void()> event);

  void spawn(tending::worker_id id);
  void hear(tending::worker_id id, wire::message& message);
  void start_next(tending::worker_id id);
  void join(tending::worker_id id, const wire::assignment& member);
  void start_member(tending::worker_id id, const wire::tunnel& answer);
  void start_call(tending::worker_id id);
  void end_task(tending::worker_id id, const wire::assignment& task);
  void commit(tending::worker_id id, const wire::message& message);
  void end_worker(tending::worker_id id, int signal);

  surroundings around_;
  timeline& time_;
  tending::core core_;
  alarm alarm_;
  wire::offer offer_;
  bool alive_ = true;
  bool draining_ = false;
  std::map<tending::worker_id, worker> workers_;
  std::map<object_id, std::uint64_t> objects_;
  std::map<tending::store_ticket, std::vector<object_id>> pins_;
  std::set<object_id> unwanted_;
};

} // namespace roost::simulation
