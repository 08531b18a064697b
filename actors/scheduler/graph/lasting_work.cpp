#include "actors/scheduler/graph/lasting_work.hpp"

namespace roost::scheduler {

std::unordered_set<const task*> lasting_work(const graph& tasks) {
  std::unordered_set<const task*> found;
  std::vector<const task*> open;
  const auto add = [&](const task* x) {
    if (x != nullptr && found.insert(x).second)
      open.push_back(x);
  };
  for (const auto& [id, x] : tasks.tasks())
    if (x.extras && (x.extras->outlives_client || x.extras->queue_place != 0))
      add(&x);
  while (!open.empty()) {
    const auto& x = *open.back();
    open.pop_back();
    for (const auto id : x.outcome().references)
      add(tasks.find(id));
    if (!x.unfinished())
      continue;
    for (const auto* used : x.uses)
      add(used);
    if (x.extras)
      for (const auto* ids : {&x.extras->children, &x.extras->parts})
        for (const auto id : *ids)
          add(tasks.find(id));
  }
  return found;
}

} // namespace roost::scheduler
