#pragma once

#include "actors/scheduler/placement/placement.hpp"

#include <set>

namespace roost::wire {
struct saved_small_tables;
}

namespace roost::scheduler {

/// Passes a client's order on to every nanny, and answers the client once all have carried it out.
class nanny_orders {
public:
  nanny_orders(const placement& hosts, effects& out) : hosts_{hosts}, out_{out} {}

  /// `Order` is a message with a `request` field, such as `wire::restart`.
  template <class Order>
  void pass_on(peer_id client, Order order) {
    const auto request = std::exchange(order.request, ++last_number_);
    open(client, request, order);
  }
  /// The nanny has carried out the orders up to that number.
  void confirm(peer_id nanny, std::uint64_t up_to);
  /// Stops waiting for the nannies that are gone.
  void keep_only(const std::function<bool(peer_id)>& is_present);

  void save(wire::saved_small_tables& to) const;
  void restore(const wire::saved_small_tables& saved, std::uint64_t first_number);

private:
  struct open_order {
    peer_id client;
    std::uint64_t request;
    std::set<peer_id> nannies; ///< Those that have not confirmed it.
  };

  void open(peer_id client, std::uint64_t request, const wire::message& order);
  void answer_complete();

  const placement& hosts_;
  effects& out_;
  std::map<std::uint64_t, open_order> orders_;
  std::uint64_t last_number_ = 0;
};

} // namespace roost::scheduler
