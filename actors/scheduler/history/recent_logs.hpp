#pragma once

#include "messages/wire/observation.hpp"

#include <deque>

namespace roost::scheduler {

/// The latest of what workers have printed and Roost has logged, on all hosts, in order of arrival.
class recent_logs {
public:
  static constexpr std::size_t bytes_max = 8 << 20;
  static constexpr std::size_t tail_bytes = 8 << 10;

  void add(wire::log_piece piece);
  /// One page of the log. Asking for a task also gives Roost's own lines about it.
  [[nodiscard]] wire::log_seen read(const wire::ask_log& wanted) const;
  /// The last `tail_bytes` that the task printed, if that was among the latest `pieces_max`.
  [[nodiscard]] std::vector<wire::log_piece> tail_of(task_id task, std::size_t pieces_max) const;

private:
  std::deque<wire::log_piece> pieces_;
  std::uint64_t dropped_ = 0;
  std::size_t bytes_ = 0;
};

} // namespace roost::scheduler
