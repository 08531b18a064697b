#pragma once

#include "actors/scheduler/graph/graph.hpp"

#include <unordered_set>

namespace roost::scheduler {

/// What goes on when its client leaves: the tasks that were told to outlive it, the items of queues
/// and published datasets, and all that these need.
std::unordered_set<const task*> lasting_work(const graph& tasks);

} // namespace roost::scheduler
