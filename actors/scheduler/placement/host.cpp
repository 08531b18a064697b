#include "actors/scheduler/placement/host.hpp"

#include <algorithm>
#include <numeric>

namespace roost::scheduler {

host::host(peer_id id, wire::offer offer)
    : id_{id}, slot_users_(offer.slots), offered_{resources::offered_by(offer)}, gpus_{offer},
      offer_{std::move(offer)} {}

host host::emptied() const {
  host copy{id_, offer_};
  copy.draining = draining;
  copy.is_only_host = is_only_host;
  copy.time_left = time_left;
  return copy;
}

std::string slot_name(const std::string& nanny, std::uint32_t slot) {
  return nanny + '/' + std::to_string(slot);
}

std::string host::slot_name(std::uint32_t slot) const {
  return scheduler::slot_name(offer_.name, slot);
}

std::uint32_t host::free_slots() const {
  return draining || overbooked() ? 0 : offer_.slots - busy_slots_;
}

std::uint64_t host::room_beside_waiters() const {
  return offer_.memory - std::min(offer_.memory, waiters_.bytes());
}

bool host::named_by(const demand& need) const {
  if (need.workers.empty())
    return true;
  for (std::uint32_t slot = 0; slot < offer_.slots; ++slot)
    if (may_use(need, slot))
      return true;
  return false;
}

bool host::may_use(const demand& need, std::uint32_t slot) const {
  return need.workers.empty() || std::ranges::any_of(need.workers, [&](const auto& name) {
           return name == offer_.name || name == offer_.host ||
                  (is_only_host && (name == "localhost" || name == "127.0.0.1")) ||
                  (name.starts_with("pool:") && name.substr(5) == offer_.pool) ||
                  (name.starts_with(offer_.name) && name == slot_name(slot));
         });
}

std::uint32_t host::slots_for(const demand& need) const {
  const auto for_tasks = offer_.slots - std::min(offer_.slots, resident_slots_);
  return need.alone ? std::max(need.cpus, for_tasks) : need.cpus;
}

bool host::could_fit(const demand& need) const {
  return !draining && need.time_limit <= time_left && need.cpus <= offer_.slots &&
         need.amounts.fits_in(offered_) && gpus_.capacity_for(need.of_gpus()) > 0 &&
         need.room_bytes <= offer_.memory && (need.allow_other_workers || named_by(need));
}

bool host::fits(const demand& need) const {
  return (has_free_slots_for(need) ||
          (shares_actors_slots() && !need.is_resident && !need.part_of)) &&
         need.amounts.fits_in(offered_, taken_) && gpus_.fits(need.of_gpus()) && could_fit(need) &&
         need.room_bytes <= room_beside_waiters() && !holds_back(need) &&
         !is_set_aside(need, false);
}

bool host::holds_back(const demand& need) const {
  return waiters_.count() > 0 && !need.is_awaited && !need.is_resident && !need.part_of &&
         waiters_.fill(need.depth, offer_.slots, busy_slots_ - resident_slots_ + 1,
                       room_beside_waiters());
}

bool host::has_free_slots_for(const demand& need) const {
  if (slots_for(need) > free_slots())
    return false;
  for (std::uint32_t slot = 0; slot < offer_.slots; ++slot)
    if ((slot_users_[slot] == 0 || need.cpus == 0) &&
        (need.allow_other_workers || may_use(need, slot)))
      return true;
  return false;
}

bool host::in_the_way(const demand& other, const demand& waiting) const {
  if (other.amounts.gpus > 0 && !gpus_.fits(waiting.of_gpus()))
    return true;
  if (const auto lacking = waiting.amounts.lacking_in(offered_, taken_); !lacking.empty())
    return !lacking.overlap(other.amounts).empty();
  // If enough slots are free, `waiting` wants one particular slot, so using the others is harmless.
  return other.cpus > 0 && slots_for(waiting) > free_slots();
}

void host::set_aside(const demand& each, std::uint32_t count) {
  aside_ = each;
  aside_count_ = count;
}

bool host::is_set_aside(const demand& need, bool held) const {
  if (aside_count_ == 0)
    return false;
  const auto slots = slots_for(need);
  if (slots > 0 && aside_.cpus > 0 &&
      (held ? 0 : slots) + aside_.cpus * aside_count_ > free_slots())
    return true;
  if (aside_.gpu_memory > 0 && need.amounts.gpus > 0) // Sums cannot tell what is left on each GPU.
    return true;
  auto contested = aside_.amounts.overlap(need.amounts) * aside_count_;
  if (!held)
    contested += need.amounts.overlap(aside_.amounts);
  return !contested.fits_in(offered_, taken_);
}

void host::resize(std::uint32_t slots) {
  offer_.slots = slots;
  slot_users_.resize(std::max<std::size_t>(slot_users_.size(), slots));
}

share host::take(const demand& need) {
  share held;
  const bool shares = !has_free_slots_for(need);
  // A slot that the task names comes first, since the first slot gives the worker its name.
  for (const bool named : {true, false})
    for (std::uint32_t slot = 0; slot < offer_.slots && held.slots.size() < slots_for(need); ++slot)
      if ((shares || slot_users_[slot] == 0) && may_use(need, slot) == named)
        held.slots.push_back(slot);
  if (!held.slots.empty())
    held.slot = held.slots.front();
  else
    while (held.slot + 1 < offer_.slots && named_by(need) && !may_use(need, held.slot))
      ++held.slot;
  held.gpus = gpus_.choose(need.of_gpus());
  reserve(need, held);
  return held;
}

share host::take_again(const demand& need, const wire::lease& granted) {
  share held{.slot = granted.slot, .gpus = granted.gpus};
  std::vector<std::uint32_t> slots(offer_.slots);
  std::iota(slots.begin(), slots.end(), 0);
  std::ranges::stable_sort(
      slots, {}, [&](auto slot) { return std::pair{slot_users_[slot], slot != granted.slot}; });
  slots.resize(std::min(slots_for(need), offer_.slots));
  held.slots = std::move(slots);
  reserve(need, held);
  return held;
}

void host::reserve(const demand& need, share& held) {
  residents_ += need.is_resident ? 1 : 0;
  held.is_resident = need.is_resident;
  use_slots(held, 1);
  gpus_.take(held.gpus, need.of_gpus());
  taken_ += need.amounts;
}

void host::give_back(const demand& need, share& held) {
  if (held.lent)
    waiters_.remove(need, held.waiting_bytes);
  else
    use_slots(held, -1);
  residents_ -= need.is_resident ? 1 : 0;
  gpus_.give_back(held.gpus, need.of_gpus());
  taken_ -= need.amounts;
}

void host::lend(const demand& need, share& held, bool lent, std::uint64_t bytes) {
  if (held.lent)
    waiters_.remove(need, held.waiting_bytes);
  held.waiting_bytes = lent ? bytes : 0;
  if (lent)
    waiters_.add(need, bytes);
  if (std::exchange(held.lent, lent) != lent)
    use_slots(held, lent ? -1 : 1);
}

void host::use_slots(const share& held, int change) {
  for (const auto slot : held.slots) {
    slot_users_[slot] += change;
    busy_slots_ += change;
    resident_slots_ += held.is_resident ? change : 0;
  }
}

void host::take_like(const demand& need, const share& held) {
  auto copy = take(need);
  gpus_.give_back(copy.gpus, need.of_gpus());
  gpus_.take(held.gpus, need.of_gpus());
  lend(need, copy, held.lent, held.waiting_bytes);
}

bool host::exchange(const resources& held, const resources& wanted) {
  taken_ -= held;
  const bool is_there = wanted.fits_in(offered_, taken_);
  taken_ += is_there ? wanted : held;
  return is_there;
}

} // namespace roost::scheduler
