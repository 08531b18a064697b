#pragma once

#include "actors/scheduler/control/attempts.hpp"
#include "actors/scheduler/control/provision.hpp"
#include "actors/scheduler/placement/nanny_orders.hpp"
#include "actors/scheduler/waits/admission.hpp"

namespace roost::scheduler {

/// Lets nannies join, drain and leave, and tells the parts that keep something for each.
class membership {
public:
  membership(graph& tasks, placement& hosts, replication& copies, provision& supply,
             admission& gate, attempts& runs, nanny_orders& orders, overview& shown, effects& out)
      : graph_{tasks}, placement_{hosts}, replication_{copies}, provision_{supply},
        admission_{gate}, attempts_{runs}, orders_{orders}, overview_{shown}, out_{out} {}

  /// Welcomes a client. If the cluster is to have a single host, that waits until it has joined.
  void welcome(peer_id client);

  /// Notes the order in which nannies connect, since their offers may come in another.
  void nanny_connected(peer_id nanny) { connected_.push_back(nanny); }
  void host_joined(peer_id nanny, const wire::offer& offer, time_point now);
  /// Adds a host without welcoming it, as for one that returns to a restarted scheduler.
  void add_host(peer_id nanny, const wire::offer& offer, time_point now);
  void drain(host& leaving);
  /// Dismisses a draining nanny that runs nothing, and whose objects have been copied or have
  /// nowhere to go. True if it dismissed one.
  bool dismiss_drained(time_point now);
  void nanny_lost(peer_id nanny, const std::string& why, time_point now);

private:
  [[nodiscard]] bool connected_before(peer_id first, peer_id second) const;

  graph& graph_;
  placement& placement_;
  replication& replication_;
  provision& provision_;
  admission& admission_;
  attempts& attempts_;
  nanny_orders& orders_;
  overview& overview_;
  effects& out_;
  std::vector<peer_id> connected_; ///< The oldest first.
  std::vector<peer_id> leaving_;
  std::vector<peer_id> unwelcomed_;
};

} // namespace roost::scheduler
