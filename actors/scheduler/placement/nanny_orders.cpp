#include "actors/scheduler/placement/nanny_orders.hpp"

#include "messages/wire/journal.hpp"

namespace roost::scheduler {

void nanny_orders::open(peer_id client, std::uint64_t request, const wire::message& order) {
  auto& opened = orders_[last_number_] = {client, request, {}};
  for (const auto& [nanny, where] : hosts_.hosts()) {
    opened.nannies.insert(nanny);
    out_.send(nanny, wire::message{order});
  }
  answer_complete();
}

void nanny_orders::confirm(peer_id nanny, std::uint64_t up_to) {
  for (auto& [number, order] : orders_)
    if (number <= up_to)
      order.nannies.erase(nanny);
  answer_complete();
}

void nanny_orders::keep_only(const std::function<bool(peer_id)>& is_present) {
  for (auto& [number, order] : orders_)
    std::erase_if(order.nannies, std::not_fn(is_present));
  answer_complete();
}

void nanny_orders::answer_complete() {
  for (const auto& [number, order] : orders_)
    if (order.nannies.empty())
      out_.send(order.client, wire::confirmed{order.request});
  std::erase_if(orders_, [](const auto& each) { return each.second.nannies.empty(); });
}

void nanny_orders::save(wire::saved_small_tables& to) const {
  for (const auto& [number, x] : orders_)
    to.orders.push_back({number, x.client, x.request, {x.nannies.begin(), x.nannies.end()}});
}

void nanny_orders::restore(const wire::saved_small_tables& saved, std::uint64_t first_number) {
  last_number_ = first_number;
  for (const auto& x : saved.orders)
    orders_[x.number] = {x.client, x.request, {x.nannies.begin(), x.nannies.end()}};
}

} // namespace roost::scheduler
