#include "actors/scheduler/graph/graph.hpp"

#include <algorithm>
#include <unordered_set>

namespace roost::scheduler {

namespace {

error refusal_to_retry(const task& asked, const task& obstacle) {
  const auto subject = &asked == &obstacle ? "it" : "its input " + to_string(obstacle.id);
  const auto* why = !obstacle.outcome().error ? " has been freed"
                    : obstacle.outcome().error.is<cancelled>()
                        ? " was cancelled"
                        : " is no task whose description the scheduler still has";
  return invalid_request{{.task = asked.id},
                         "it cannot be retried: " + subject + why + "; submit it again"};
}

} // namespace

error graph::retry(task& failed) {
  if (!failed.outcome().error)
    return {};
  std::vector<task*> again;
  std::unordered_set<const task*> chosen;
  // Adds the task and all that it lacks. If one of those cannot run, it adds none and gives that.
  const auto choose = [&](task& first) -> const task* {
    const auto before = again.size();
    for (std::vector<task*> open{&first}; !open.empty();) {
      auto* x = open.back();
      open.pop_back();
      if (!x->described) {
        for (; again.size() > before; again.pop_back())
          chosen.erase(again.back());
        return x;
      }
      if (!chosen.insert(x).second)
        continue;
      again.push_back(x);
      for (std::size_t i = 0; i < x->uses.size(); ++i)
        if (auto* used = x->uses[i];
            used->state == task_state::released || (i < x->input_count && used->outcome().error))
          open.push_back(used);
    }
    return nullptr;
  };
  if (const auto* obstacle = choose(failed))
    return refusal_to_retry(failed, *obstacle);
  for (auto* x : select([](const task& each) { return each.described && each.outcome().error; }))
    if (std::ranges::any_of(x->inputs(), [&](const task* input) {
          return chosen.contains(input) && input->outcome().error;
        }))
      choose(*x);

  for (auto* x : again) {
    revive(*x, "retried");
    x->extra().retry = {};
    tell_holders(*x);
  }
  for (auto* x : again)
    await_inputs(*x);
  propagate();
  return {};
}

} // namespace roost::scheduler
