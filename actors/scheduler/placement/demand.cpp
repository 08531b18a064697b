#include "actors/scheduler/placement/demand.hpp"

#include <roost/units.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <cmath>

namespace roost::scheduler {

namespace {

std::uint64_t rounded_up(std::uint64_t number) {
  constexpr auto largest = std::uint64_t{1} << 62;
  return number == 0 ? 0 : std::bit_ceil(std::min(number, largest));
}

} // namespace

footprint footprint::of(const origin& from, const retry_record& retry) {
  footprint out{resources::asked_by(from.spec),
                nanoseconds{from.traits.is_resident ? 0 : from.spec.time_limit_ns}};
  if (retry.memory > 0)
    out.amounts.memory = retry.memory;
  return out;
}

demand demand::of(const origin& from, const retry_record& retry, peer_id home) {
  const auto& spec = from.spec;
  const bool is_resident = from.traits.is_resident;
  auto size = footprint::of(from, retry);
  return {.tenant = from.tenant,
          .home = home,
          .cpus = std::max(spec.cpus, is_resident ? 0U : 1U),
          .amounts = std::move(size.amounts),
          .depth = from.depth,
          .room_bytes = retry.room_bytes,
          .fresh = retry.fresh || is_resident,
          .alone = retry.alone,
          .is_awaited = retry.is_awaited,
          .is_resident = is_resident,
          .allow_other_workers = spec.allow_other_workers,
          .time_limit = size.time_limit,
          .environment = spec.environment,
          .workers = spec.workers,
          .actor = from.actor,
          .part_of = from.part_of,
          .gpu_memory = spec.gpu_memory};
}

void demand::round_up() {
  amounts.memory = rounded_up(amounts.memory);
  for (auto& [name, amount] : amounts.named)
    amount = std::exp2(std::ceil(std::log2(amount)));
  time_limit = nanoseconds{rounded_up(time_limit.count())};
}

std::string demand::describe() const {
  auto shown = amounts;
  if (gpu_memory > 0 && shown.gpus == 1) // The least share stands for any that has that memory.
    shown.gpus = 0;
  auto parts = shown.describe();
  if (gpu_memory > 0)
    parts.push_back(format_size(gpu_memory) + " of memory on a GPU");
  parts.insert(parts.begin(), fmt::format("{} CPU{}", cpus, cpus == 1 ? "" : "s"));
  if (room_bytes > 0)
    parts.push_back(fmt::format("room for at least {}", format_size(room_bytes)));
  auto text = fmt::format("{}", fmt::join(parts.begin(), parts.end() - 1, ", "));
  text += (text.empty() ? "" : " and ") + parts.back();
  if (!workers.empty() && !allow_other_workers)
    text += fmt::format(" on '{}'", fmt::join(workers, "' or '"));
  return text;
}

} // namespace roost::scheduler
