#include "actors/scheduler/placement/host.hpp"

#include <roost/units.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace roost::scheduler {

namespace {
/// A tolerance for floating-point sums: ten tenths of a resource must add up to one.
constexpr double rounding = 1e-9;
} // namespace

demand demand::of(const origin& from, const retry_record& retry, peer_id home) {
  const auto& spec = from.spec;
  demand out{.tenant = from.tenant,
             .home = home,
             .cpus = std::max(spec.cpus, spec.is_actor ? 0U : 1U),
             .gpus = spec.gpus,
             .memory = retry.memory > 0 ? retry.memory : spec.memory,
             .fresh = retry.fresh || spec.is_actor,
             .alone = retry.alone,
             .allow_other_workers = spec.allow_other_workers,
             .environment = spec.environment,
             .workers = spec.workers,
             .actor = from.actor,
             .gang = from.gang,
             .time_limit = nanoseconds{spec.is_actor ? 0 : spec.time_limit_ns}};
  for (const auto& [name, amount] : spec.resources)
    out.resources[name] = amount;
  return out;
}

std::string demand::describe() const {
  std::vector<std::string> parts{fmt::format("{} CPU{}", cpus, cpus == 1 ? "" : "s")};
  if (gpus > 0)
    parts.push_back(fmt::format("{} GPU{}", gpus, gpus == 1 ? "" : "s"));
  if (memory > 0)
    parts.push_back(format_size(memory) + " of memory");
  for (const auto& [name, amount] : resources)
    parts.push_back(fmt::format("{} of '{}'", amount, name));
  auto text = fmt::format("{}", fmt::join(parts.begin(), parts.end() - 1, ", "));
  text += (text.empty() ? "" : " and ") + parts.back();
  if (!workers.empty() && !allow_other_workers)
    text += fmt::format(" on '{}'", fmt::join(workers, "' or '"));
  return text;
}

host::host(peer_id id, wire::offer offer)
    : id_{id}, slot_users_(offer.slots), free_gpus_{offer.gpus}, offer_{std::move(offer)} {
  for (const auto& [name, amount] : offer_.resources)
    offered_[name] = amount;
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
           return name == offer_.name || (name.starts_with(offer_.name) && name == slot_name(slot));
         });
}

std::uint32_t host::slots_for(const demand& need) const {
  return need.alone ? offer_.slots : need.cpus;
}

bool host::lacks(const std::string& resource, double amount) const {
  const auto offered = offered_.find(resource);
  const auto taken = taken_.find(resource);
  return amount > rounding + (offered == offered_.end() ? 0 : offered->second) -
                      (taken == taken_.end() ? 0 : taken->second);
}

bool host::could_fit(const demand& need) const {
  return !draining && need.time_limit <= time_left && need.cpus <= offer_.slots &&
         need.gpus <= offer_.gpus.size() && need.memory <= offer_.memory &&
         (need.allow_other_workers || named_by(need)) &&
         std::ranges::all_of(need.resources, [&](const auto& wanted) {
           const auto offered = offered_.find(wanted.first);
           return offered != offered_.end() && wanted.second <= offered->second + rounding;
         });
}

bool host::fits(const demand& need) const {
  if (slots_for(need) > free_slots() || need.gpus > free_gpus_.size() ||
      need.memory > offer_.memory - reserved_memory_ || !could_fit(need) ||
      is_set_aside(need, false) ||
      std::ranges::any_of(need.resources, [&](const auto& x) { return lacks(x.first, x.second); }))
    return false;
  for (std::uint32_t slot = 0; slot < offer_.slots; ++slot)
    if ((slot_users_[slot] == 0 || need.cpus == 0) &&
        (need.allow_other_workers || may_use(need, slot)))
      return true;
  return false;
}

bool host::in_the_way(const demand& other, const demand& waiting) const {
  bool lacks_only_slots = true;
  const auto contested = [&](bool lacking, bool wanted_by_other) {
    lacks_only_slots = lacks_only_slots && !lacking;
    return lacking && wanted_by_other;
  };
  if (contested(waiting.gpus > free_gpus_.size(), other.gpus > 0) ||
      contested(waiting.memory > offer_.memory - reserved_memory_, other.memory > 0))
    return true;
  for (const auto& [name, amount] : waiting.resources)
    if (contested(lacks(name, amount), other.resources.contains(name)))
      return true;
  // If enough slots are free, `waiting` wants one particular slot, so using the others is harmless.
  return lacks_only_slots && other.cpus > 0 && slots_for(waiting) > free_slots();
}

void host::set_aside(const demand& member, std::uint32_t count) {
  aside_ = member;
  members_awaited_ = count;
}

bool host::is_set_aside(const demand& need, bool held) const {
  if (members_awaited_ == 0)
    return false;
  const auto total = [&](auto wanted, auto each) {
    return wanted > 0 && each > 0 ? (held ? 0 : wanted) + each * members_awaited_ : 0;
  };
  return total(slots_for(need), aside_.cpus) > free_slots() ||
         total(need.gpus, aside_.gpus) > free_gpus_.size() ||
         total(need.memory, aside_.memory) > offer_.memory - reserved_memory_ ||
         std::ranges::any_of(need.resources, [&](const auto& x) {
           const auto each = aside_.resources.find(x.first);
           return each != aside_.resources.end() && lacks(x.first, total(x.second, each->second));
         });
}

void host::resize(std::uint32_t slots) {
  offer_.slots = slots;
  slot_users_.resize(std::max<std::size_t>(slot_users_.size(), slots));
}

share host::take(const demand& need) {
  share held{.lent = true};
  // A slot that the task names comes first, since the first slot gives the worker its name.
  for (const bool named : {true, false})
    for (std::uint32_t slot = 0; slot < offer_.slots && held.slots.size() < slots_for(need); ++slot)
      if (slot_users_[slot] == 0 && may_use(need, slot) == named)
        held.slots.push_back(slot);
  if (!held.slots.empty())
    held.slot = held.slots.front();
  else
    while (held.slot + 1 < offer_.slots && named_by(need) && !may_use(need, held.slot))
      ++held.slot;
  held.gpus.assign(free_gpus_.begin(), free_gpus_.begin() + need.gpus);
  book(need, held);
  return held;
}

share host::take_again(const demand& need, const wire::lease& granted) {
  share held{.slot = granted.slot, .gpus = granted.gpus, .lent = true};
  std::vector<std::uint32_t> slots(offer_.slots);
  std::iota(slots.begin(), slots.end(), 0);
  std::ranges::stable_sort(
      slots, {}, [&](auto slot) { return std::pair{slot_users_[slot], slot != granted.slot}; });
  slots.resize(std::min(slots_for(need), offer_.slots));
  held.slots = std::move(slots);
  book(need, held);
  return held;
}

void host::book(const demand& need, share& held) {
  actors_ += need.actor ? 1 : 0;
  lend(held, false);
  for (const auto& device : held.gpus)
    std::erase(free_gpus_, device);
  reserved_memory_ += need.memory;
  for (const auto& [name, amount] : need.resources)
    taken_[name] += amount;
}

void host::give_back(const demand& need, share& held) {
  lend(held, true);
  actors_ -= need.actor ? 1 : 0;
  free_gpus_.insert(free_gpus_.begin(), held.gpus.begin(), held.gpus.end());
  reserved_memory_ -= need.memory;
  for (const auto& [name, amount] : need.resources)
    if ((taken_[name] -= amount) < rounding)
      taken_.erase(name);
}

void host::lend(share& held, bool lent) {
  if (std::exchange(held.lent, lent) == lent)
    return;
  for (const auto slot : held.slots) {
    slot_users_[slot] += lent ? -1 : 1;
    busy_slots_ += lent ? -1 : 1;
  }
}

} // namespace roost::scheduler
