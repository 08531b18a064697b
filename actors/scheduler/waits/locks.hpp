#pragma once

#include "actors/scheduler/graph/graph.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <ranges>

namespace roost::scheduler {

/// Cluster-wide locks and semaphores, by name. Each claim on one is an object that its client
/// holds, and that is finished when its turn comes. So waiting for a lock is waiting for a future,
/// and a client that dies lets go of its locks with all else that it held.
///
/// A claim on several locks joins all their lines in one step. So lines agree in their order, and
/// two such claims never wait for each other.
class locks {
public:
  locks(graph& tasks, effects& out) : graph_{tasks}, out_{out} {}

  void claim(wire::claim_lock&& request, time_point now);
  /// The lock's number of claims, and how long it has been held. A grant that is due is sent first.
  wire::lock_status status(const wire::ask_lock& question, time_point now);
  /// Releases the claims that the task has made, however its attempt has ended.
  void run_ended(task_id task);
  /// Notes that a claim's object is gone. Called by the graph in the middle of an update.
  void forgotten(object_id id);
  /// Passes on the locks whose holders have let go. Returns whether there were any.
  bool settle(time_point now);

  struct blocker {
    std::string name; ///< Of the lock.
    const wire::claim_lock* claim;
    std::optional<time_point> held_since; ///< Empty if it still waits for another lock.
  };
  struct blockers {
    std::vector<blocker> claims{};
    bool needs_all = true; ///< Otherwise it may be enough that one of them lets go.
  };
  /// The claims that are in the way of this one. None for any other object.
  [[nodiscard]] blockers ahead_of(object_id id) const;

  [[nodiscard]] bool is_claim(object_id id) const { return claims_.contains(id); }

  /// All claims, to be saved in a journal and restored from it.
  [[nodiscard]] std::vector<wire::claim_lock> claims() const;
  void restore(const std::vector<wire::claim_lock>& claims, time_point now);

private:
  struct entry {
    wire::claim_lock claim;
    std::uint64_t order = 0;
    std::optional<time_point> held_since{};
  };
  struct lock {
    std::deque<object_id> line; ///< Its first `capacity` claims have their turn.
    std::size_t capacity = 1;

    [[nodiscard]] auto turns() const { return line | std::views::take(capacity); }
    [[nodiscard]] bool is_turn_of(object_id id) const {
      return std::ranges::count(turns(), id) > 0;
    }
  };

  entry& add(wire::claim_lock claim);
  void leave(const std::string& name, object_id id);
  void drop_released(const std::string& name);
  [[nodiscard]] std::vector<object_id> turns_of(const std::string& name) const;
  void grant_if_due(entry& waiter, time_point now);
  void answer(object_id id, wire::outcome outcome);

  graph& graph_;
  effects& out_;
  std::map<object_id, entry> claims_;
  std::map<std::string, lock> locks_;
  std::vector<std::string> changed_;
  std::uint64_t last_order_ = 0;
};

} // namespace roost::scheduler
