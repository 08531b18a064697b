#pragma once

#include "actors/scheduler/placement/placement.hpp"

namespace roost::scheduler {

/// Ready tasks that can never start, because what they need is held by tasks that have been
/// waiting, since `before`, for them or for others in the same plight. It gives those of the newest
/// waiter alone, since what that one gives up may be enough for the rest.
std::vector<task*> find_deadlock(graph& tasks, const placement& hosts, time_point before);

} // namespace roost::scheduler
