#include "actors/scheduler/work_queue.hpp"

#include <algorithm>

namespace roost::scheduling {

urgency urgency::of(const task& x) {
  return {.negated_priority = -std::int64_t{x.from->spec.priority},
          .negated_depth = -static_cast<std::int32_t>(x.from->depth),
          .is_root = std::ranges::none_of(x.inputs(), [](const task* in) { return !!in->from; }),
          .order = x.order};
}

task* work_queue::head(graph& tasks) {
  for (; !entries_.empty(); entries_.pop()) {
    auto* x = tasks.find(entries_.top().id);
    if (x != nullptr && x->state == task_state::ready && tasks.confirm_ready(*x))
      return x;
  }
  return nullptr;
}

} // namespace roost::scheduling
