#include "actors/scheduler/placement/resources.hpp"

#include "messages/wire/limits.hpp"

#include <roost/units.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace roost::scheduler {

namespace {

/// A kind of resource that Roost knows, and counts in whole units.
struct resource_kind {
  std::uint64_t resources::* amount;
  std::uint64_t (*asked)(const wire::task_spec&);
  std::uint64_t (*offered)(const wire::offer&);
  std::string (*describe)(std::uint64_t);
};

constexpr std::array resource_kinds{
    resource_kind{.amount = &resources::gpus,
                  .asked = [](const wire::task_spec& x) -> std::uint64_t {
                    return x.gpu_share > 0 ? x.gpu_share : std::uint64_t{x.gpus} * wire::whole_gpu;
                  },
                  .offered = [](const wire::offer& x) -> std::uint64_t {
                    return x.gpus.size() * wire::whole_gpu;
                  },
                  .describe =
                      [](std::uint64_t n) {
                        const auto* noun = n < wire::whole_gpu    ? "of a GPU"
                                           : n == wire::whole_gpu ? "GPU"
                                                                  : "GPUs";
                        return fmt::format("{:g} {}", static_cast<double>(n) / wire::whole_gpu,
                                           noun);
                      }},
    resource_kind{
        .amount = &resources::memory,
        .asked = [](const wire::task_spec& x) { return x.memory; },
        .offered = [](const wire::offer& x) { return x.memory; },
        .describe = [](std::uint64_t bytes) { return format_size(bytes) + " of memory"; }},
};

/// A tolerance for floating-point sums: ten tenths of a resource must add up to one.
constexpr double rounding = 1e-9;

double named_amount(const resources& of, const std::string& name) {
  const auto found = of.named.find(name);
  return found == of.named.end() ? 0 : found->second;
}

std::uint64_t left_of(const resource_kind& kind, const resources& offered, const resources& taken) {
  return offered.*kind.amount - std::min(offered.*kind.amount, taken.*kind.amount);
}

bool is_left(const std::string& name, double amount, const resources& offered,
             const resources& taken) {
  const auto found = offered.named.find(name);
  return found != offered.named.end() &&
         amount <= rounding + found->second - named_amount(taken, name);
}

} // namespace

resources resources::asked_by(const wire::task_spec& spec) {
  resources out;
  for (const auto& kind : resource_kinds)
    out.*kind.amount = kind.asked(spec);
  for (const auto& [name, amount] : spec.resources)
    out.named[name] = amount;
  return out;
}

resources resources::offered_by(const wire::offer& offer) {
  resources out;
  for (const auto& kind : resource_kinds)
    out.*kind.amount = kind.offered(offer);
  for (const auto& [name, amount] : offer.resources)
    out.named[name] = amount;
  return out;
}

resources& resources::operator+=(const resources& more) {
  for (const auto& kind : resource_kinds)
    this->*kind.amount += more.*kind.amount;
  for (const auto& [name, amount] : more.named)
    named[name] += amount;
  return *this;
}

resources& resources::operator-=(const resources& less) {
  for (const auto& kind : resource_kinds)
    this->*kind.amount -= less.*kind.amount;
  for (const auto& [name, amount] : less.named)
    if ((named[name] -= amount) < rounding)
      named.erase(name);
  return *this;
}

resources resources::operator*(std::uint32_t count) const {
  auto out = *this;
  for (const auto& kind : resource_kinds)
    out.*kind.amount *= count;
  for (auto& [name, amount] : out.named)
    amount *= count;
  return out;
}

void resources::raise_to(const resources& other) {
  for (const auto& kind : resource_kinds)
    this->*kind.amount = std::max(this->*kind.amount, other.*kind.amount);
  for (const auto& [name, amount] : other.named)
    named[name] = std::max(named[name], amount);
}

bool resources::empty() const {
  return *this == resources{};
}

bool resources::fits_in(const resources& offered) const {
  return fits_in(offered, {});
}

bool resources::fits_in(const resources& offered, const resources& taken) const {
  return std::ranges::all_of(resource_kinds,
                             [&](const auto& kind) {
                               return this->*kind.amount <= left_of(kind, offered, taken);
                             }) &&
         std::ranges::all_of(
             named, [&](const auto& x) { return is_left(x.first, x.second, offered, taken); });
}

resources resources::lacking_in(const resources& offered, const resources& taken) const {
  resources out;
  for (const auto& kind : resource_kinds)
    if (this->*kind.amount > left_of(kind, offered, taken))
      out.*kind.amount = this->*kind.amount;
  for (const auto& [name, amount] : named)
    if (!is_left(name, amount, offered, taken))
      out.named[name] = amount;
  return out;
}

double resources::count_in(const resources& offered) const {
  auto most = std::numeric_limits<double>::infinity();
  const auto limit = [&](double all, double each) {
    if (each > 0)
      most = std::min(most, std::floor(all / each));
  };
  for (const auto& kind : resource_kinds)
    limit(static_cast<double>(offered.*kind.amount), static_cast<double>(this->*kind.amount));
  for (const auto& [name, amount] : named)
    limit(named_amount(offered, name), amount);
  return most;
}

resources resources::overlap(const resources& other) const {
  resources out;
  for (const auto& kind : resource_kinds)
    if (other.*kind.amount > 0)
      out.*kind.amount = this->*kind.amount;
  for (const auto& [name, amount] : named)
    if (named_amount(other, name) > 0)
      out.named[name] = amount;
  return out;
}

std::vector<std::string> resources::describe() const {
  std::vector<std::string> parts;
  for (const auto& kind : resource_kinds)
    if (this->*kind.amount > 0)
      parts.push_back(kind.describe(this->*kind.amount));
  for (const auto& [name, amount] : named)
    parts.push_back(fmt::format("{} of '{}'", amount, name));
  return parts;
}

} // namespace roost::scheduler
