#include "actors/scheduler/owners/side_calls.hpp"

namespace roost::scheduler {

wire::actor_news route_side_call(const wire::subscribe& request, const graph& tasks,
                                 const placement& hosts) {
  if (const auto* replaced = tasks.find(request.replaced);
      replaced != nullptr && replaced->state == task_state::ready)
    for (const auto& [id, each] : hosts.leases()) {
      const auto& running = *each.tasks.front().work;
      if (!running.from->actor && each.worker() == request.slot &&
          running.from->spec.environment.client == replaced->from->spec.environment.client)
        return {.actor = request.actor,
                .incarnation = running.id,
                .nanny = {each.where->id(), each.where->offer().addresses},
                .is_task = true};
    }
  return {.actor = request.actor, .ended = cancelled{{}, "there is no task to run it beside"}};
}

} // namespace roost::scheduler
