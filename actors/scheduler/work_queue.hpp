#pragma once

#include "actors/scheduler/graph.hpp"

#include <compare>
#include <queue>
#include <vector>

namespace roost::scheduling {

/// The order of one job's tasks; less goes first. Nested tasks and tasks with inputs go before new
/// roots, which keeps few workers waiting and few objects alive.
struct urgency {
  std::int64_t negated_priority = 0;
  std::int32_t negated_depth = 0;
  bool is_root = false;
  std::uint64_t order = 0;

  static urgency of(const task& x);
  auto operator<=>(const urgency&) const = default;
};

/// Ready tasks of one demand, the most urgent first.
class work_queue {
public:
  void push(const task& x) { entries_.push({urgency::of(x), x.id}); }
  /// Skips tasks that have been cancelled or have lost an input.
  task* head(graph& tasks);
  void pop() { entries_.pop(); }
  /// At most this many.
  [[nodiscard]] std::size_t size() const { return entries_.size(); }

private:
  struct entry {
    urgency rank;
    task_id id;
    bool operator<(const entry& other) const { return other.rank < rank; }
  };
  std::priority_queue<entry> entries_;
};

} // namespace roost::scheduling
