#pragma once

#include "actors/scheduler/graph/task.hpp"

#include <unordered_map>

namespace roost::scheduler {

/// Counts what each client's unfinished tasks cost the scheduler. Past `bytes_max` a client that
/// asks is told to wait, and past twice that its tasks are refused.
class intake {
public:
  /// What a task costs beside its arguments, with its place in the tables and queues.
  static constexpr std::uint32_t bytes_each = 512;

  explicit intake(std::uint64_t bytes_max) : bytes_max_{bytes_max} {}

  [[nodiscard]] error refusal(peer_id client) const;
  /// Counts a task that is unfinished, unless it is counted already.
  void add(task& submitted);
  void remove(task& finished);
  [[nodiscard]] wire::room room_for(peer_id client, const wire::ask_room& question) const;

private:
  struct account {
    std::uint64_t tasks = 0;
    std::uint64_t bytes = 0;
  };

  [[nodiscard]] account account_of(peer_id client) const;

  std::uint64_t bytes_max_;
  std::unordered_map<peer_id, account> accounts_;
};

} // namespace roost::scheduler
