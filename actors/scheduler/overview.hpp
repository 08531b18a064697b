#pragma once

#include "actors/scheduler/placement.hpp"

#include <deque>

namespace roost::scheduling {

/// Answers `status`, and remembers the latest failures after the graph has forgotten their tasks.
class overview {
public:
  void record(const task& done);

  [[nodiscard]] wire::status status(const graph& tasks, const placement& hosts,
                                    time_point now) const;
  [[nodiscard]] wire::explained recall(task_id id) const;

private:
  struct failure {
    error cause;
    std::vector<std::string> history;
  };

  std::uint64_t finished_ = 0;
  std::uint64_t failed_ = 0;
  std::deque<failure> failures_;
};

} // namespace roost::scheduling
