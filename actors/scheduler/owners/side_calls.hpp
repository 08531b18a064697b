#pragma once

#include "actors/scheduler/placement/placement.hpp"

namespace roost::scheduler {

/// Says where a side call is to go: to the task that has the slot, if that runs in a worker of the
/// same client. The news has `ended` if there is none, or if the task that the call is to replace
/// has been placed meanwhile.
wire::actor_news route_side_call(const wire::subscribe& request, const graph& tasks,
                                 const placement& hosts);

} // namespace roost::scheduler
