// A client's orders to restart or resize the cluster.

#include "actors/scheduler/core.hpp"

#include "actors/scheduler/waits/reasons.hpp"

#include <fmt/core.h>

namespace roost::scheduler {

void core::restart(peer_id client, const wire::restart& order, time_point now) {
  for (const auto& each : actors_.status())
    if (each.depth == 0)
      actors_.stop(each.id, now);
  const auto unfinished =
      graph_.select([&](const task& x) { return x.from && owners_.of(x).ends_with_client(); });
  for (auto* x : unfinished)
    cancel(*x, "the cluster was restarted");
  orders_.pass_on(client, order);
}

void core::resize(peer_id client, const wire::resize& order) {
  const auto refuse = [&](const std::string& why) {
    out.send(client, wire::confirmed{order.request, invalid_request{{}, why}});
  };
  if (!config_.single_host || placement_.hosts().size() != 1)
    return refuse("only a local cluster can be resized, and only while it has one nanny");
  if (order.slots > slots_max)
    return refuse(fmt::format("a nanny has at most {} workers, not {}", slots_max, order.slots));
  placement_.resize(*placement_.find_host(placement_.hosts().begin()->first), order.slots);
  for (auto* x : graph_.select([](const task& each) { return each.from && each.unfinished(); }))
    if (x->unfinished() && x->state != task_state::assigned && !x->is_running_gang())
      if (const auto refused = x->from->is_gang() && order.slots > 0
                                   ? gang_never_fits(*x, placement_)
                                   : refusal(demand::of(*x->from, x->retry())))
        graph_.fail(*x, refused);
  orders_.pass_on(client, order);
}

} // namespace roost::scheduler
