#pragma once

#include "actors/client/client_session.hpp"
#include "actors/nanny/workers/shared_tickets.hpp"
#include "tests/simulation/workload.hpp"

#include <set>

namespace roost::simulation {

class waiting_worker;

/// What the programs of a simulated cluster may do, and what has been seen of them.
struct wait_rules {
  struct known_actor {
    object_id tree;
    object_id id;
  };

  bool only_calls_a_slow_actor = false;
  bool grows = false; ///< Tasks take much memory before they wait.
  std::vector<known_actor> actors{};

  /// How many GPUs are held by workers that have been in one wait since then.
  std::function<std::size_t(time_point)> gpus_stuck_since{};
  std::size_t gpus = 0;
  time_point last_progress{};
  std::map<std::string, const waiting_worker*> lock_holders{};
  std::size_t deadlocks = 0;
  std::size_t refusals = 0;
  peer_id last_client = 1000;
};

/// A worker with a real client session, whose tasks and methods are random programs. They submit
/// tasks, call actors, fill mailboxes and take locks, in any order, so many end in a circle.
///
/// It ignores each alarm for a while. If the wait ends meanwhile, the alarm was false.
class waiting_worker {
public:
  /// `ring` has the nanny read the board.
  waiting_worker(timeline& time, wait_rules& rules, std::function<void()> ring);
  waiting_worker(const waiting_worker&) = delete;
  waiting_worker& operator=(const waiting_worker&) = delete;
  ~waiting_worker();

  void receive(wire::message&& message);
  [[nodiscard]] bool has_task() const { return task_.has_value(); }
  [[nodiscard]] bool is_actor() const { return !!lease_.actor; }
  [[nodiscard]] std::size_t gpus_stuck_since(time_point then) const {
    return wait_ && wait_began_ <= then ? lease_.gpus.size() : 0;
  }

  static constexpr std::size_t result_bytes = 2000;
  static constexpr std::uint64_t growth_bytes = 400 * mebibyte;

  std::unique_ptr<board> shared = std::make_unique<board>();
  nanny::shared_tickets tickets{*shared};
  ring_reader reader;
  std::uint64_t memory_bytes = mebibyte;
  bool dead = false;

private:
  class port;

  void later(nanoseconds delay, std::function<void()> event);
  void commit(const wire::message& message);
  void hear(wire::message&& message);
  void judge_later(wire::message alarm);
  void start_next();
  void grow_and_step();
  void step();
  void finish();
  void let_locks_go();

  future_handle submit();
  future_handle call(const actor_link& to, bool is_tell);
  std::shared_ptr<actor_link> some_other_actor();
  void tell(const std::shared_ptr<actor_link>& to, int count);
  void await(const std::vector<future_handle>& any);
  void begin_wait(wait_terms terms, known_wait::description describe, std::function<bool()> is_over,
                  std::function<void()> then);
  void review(std::uint64_t number, nanoseconds delay);
  void wake_if_over();

  timeline& time_;
  wait_rules& rules_;
  std::function<void()> ring_;
  std::shared_ptr<port> port_;
  std::shared_ptr<client_session> session_;

  std::deque<wire::assign> batches_;
  std::deque<wire::invocation> calls_;
  wire::lease lease_;
  std::optional<wire::assignment> task_;
  bool prefers_store_ = false;
  std::optional<wire::invocation> call_;
  bool is_up_ = false;

  int levels_left_ = 0; ///< How deep the program may still nest tasks and calls.
  std::uint64_t steps_left_ = 0;
  std::vector<future_handle> locks_;
  std::string awaited_lock_;

  std::optional<known_wait> wait_;
  std::uint64_t wait_number_ = 0;
  time_point wait_began_;
  std::function<bool()> is_over_;
  std::function<void()> then_;
  std::set<std::uint64_t> alarms_;
  lifespan life_;
};

} // namespace roost::simulation
