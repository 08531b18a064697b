#include "actors/scheduler/control/membership.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roost::scheduler {

void membership::welcome(peer_id client) {
  if (admission_.awaits_host())
    unwelcomed_.push_back(client);
  else
    out_.send(client, wire::welcome{});
}

bool membership::connected_before(peer_id first, peer_id second) const {
  const auto later = std::ranges::find(connected_, second);
  return later != connected_.end() && std::ranges::find(connected_, first) < later;
}

/// A name belongs to the nanny that last started under it. One that only rejoins cannot take it
/// back, and neither can one whose offer was held up, which may be dead by now.
void membership::host_joined(peer_id nanny, const wire::offer& offer, time_point now) {
  const error superseded =
      access_denied{{}, fmt::format("another nanny has started under the name '{}'", offer.name)};
  const auto& hosts = placement_.hosts();
  const auto namesake = std::ranges::find(
      hosts, offer.name, [](const auto& x) -> const auto& { return x.second.offer().name; });
  if (namesake != hosts.end()) {
    const auto holder = namesake->first;
    if ((offer.previous != 0 && offer.previous != holder) || connected_before(nanny, holder))
      return out_.dismissals.push_back({nanny, superseded});
    nanny_lost(holder, "it has started again", now);
    out_.dismissals.push_back({holder, superseded});
  }
  out_.send(nanny, wire::welcome{});
  add_host(nanny, offer, now);
}

void membership::add_host(peer_id nanny, const wire::offer& offer, time_point now) {
  provision_.host_joined(placement_.add_host(nanny, offer, now), now);
  admission_.host_joined();
  for (const auto client : std::exchange(unwelcomed_, {}))
    out_.send(client, wire::welcome{});
}

void membership::drain(host& leaving) {
  if (std::exchange(leaving.draining, true))
    return;
  leaving_.push_back(leaving.id());
  replication_.rescue_from(leaving.id());
}

bool membership::dismiss_drained(time_point now) {
  for (const auto nanny : leaving_)
    if (std::ranges::none_of(placement_.leases(),
                             [&](const auto& x) { return x.second.where->id() == nanny; }) &&
        !replication_.rescue_from(nanny) && !provision_.keeps(*placement_.find_host(nanny))) {
      out_.dismissals.push_back({nanny, cancelled{{}, "it has been drained"}});
      nanny_lost(nanny, "it was drained, and no other nanny could take its objects", now);
      return true;
    }
  return false;
}

void membership::nanny_lost(peer_id nanny, const std::string& why, time_point now) {
  std::erase(connected_, nanny);
  const auto* where = placement_.find_host(nanny);
  if (where == nullptr)
    return;
  const auto loss = fmt::format("nanny '{}' was lost: {}", where->offer().name, why);
  admission_.host_lost(loss);
  if (!where->draining)
    overview_.host_lost(where->offer().name, why, now);
  provision_.host_left(*where, why, now);
  attempts_.abandon(*where, loss, now);
  placement_.remove_host(nanny);
  orders_.keep_only([&](peer_id each) { return each != nanny; });
  std::erase(leaving_, nanny);
  replication_.host_lost(nanny);
  for (auto* x : graph_.select([](const task& each) { return !each.holders.empty(); }))
    graph_.remove_holder(*x, nanny, loss);
  if (admission_.is_single_host())
    for (auto* x : graph_.select([](const task& each) { return !each.available(); }))
      if (x->unfinished() || x->state == task_state::placing)
        graph_.fail(*x, host_lost{{}, loss});
}

} // namespace roost::scheduler
