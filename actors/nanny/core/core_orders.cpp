// The scheduler's orders to replace all workers, and to change their number.

#include "actors/nanny/core/core.hpp"

#include <algorithm>

namespace roost::nanny {

void core::restart(const wire::restart& order, time_point now) {
  for (auto& place : slots_) {
    if (place.leased)
      hand_back(place, 0, false, now);
    retire(place, now);
  }
  if (is_warm_)
    warm_up(now);
  unconfirmed_order_ = order.request;
}

/// `retire_surplus` later stops any workers beyond the new number.
void core::resize(const wire::resize& order, time_point now) {
  config_.slots = order.slots;
  warm_up(now);
  unconfirmed_order_ = order.request;
}

/// Confirms the latest order once no worker is still retiring. That confirms all earlier ones too.
void core::confirm_orders() {
  if (unconfirmed_order_ != 0 && std::ranges::none_of(slots_, &worker_slot::retiring))
    tell(wire::confirmed{std::exchange(unconfirmed_order_, 0)});
}

} // namespace roost::nanny
