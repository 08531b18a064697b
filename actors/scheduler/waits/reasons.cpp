#include "actors/scheduler/waits/reasons.hpp"

#include "actors/scheduler/placement/host_copies.hpp"

#include <roost/units.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace roost::scheduler {

namespace {

constexpr std::size_t names_max = 8;

std::string host_names(const placement& hosts) {
  std::vector<std::string> names;
  for (const auto& [id, where] : hosts.hosts())
    names.push_back(
        fmt::format("'{}' (slots 0 to {})", where.offer().name, where.offer().slots - 1));
  std::ranges::sort(names);
  return short_list(std::move(names));
}

bool names_no_host(const demand& need, const placement& hosts) {
  return !need.allow_other_workers && std::ranges::none_of(hosts.hosts(), [&](const auto& x) {
    return x.second.named_by(need);
  });
}

std::string most_offered(const demand& need, const placement& hosts) {
  // Starting from none of each, a resource that no host has is named too.
  demand most{.cpus = 0, .amounts = need.amounts * 0};
  for (const auto& [id, where] : hosts.hosts()) {
    if (where.draining || (!need.allow_other_workers && !where.named_by(need)))
      continue;
    most.cpus = std::max(most.cpus, where.offer().slots);
    most.amounts.raise_to(where.offered());
    if (need.gpu_memory > 0)
      most.gpu_memory = std::max(most.gpu_memory, where.gpus().most_memory());
  }
  if (need.gpu_memory > 0 && most.amounts.gpus > 0 && most.gpu_memory == 0)
    return most.describe() + ", without NVIDIA's library libnvidia-ml, which measures their memory";
  return most.describe() + (need.amounts.gpus > 0 && most.amounts.gpus == 0 ? ", and no GPU" : "");
}

} // namespace

std::string title_of(const task& x) {
  if (!x.from)
    return "object " + to_string(x.id);
  if (x.from->actor)
    return fmt::format("actor {} ({})", to_string(x.from->actor), x.from->name());
  return fmt::format("task {} ({})", to_string(x.public_id()), x.from->name());
}

std::string short_list(std::vector<std::string> names) {
  if (const auto count = names.size(); count > names_max) {
    names.resize(names_max);
    names.push_back(fmt::format("{} more", count - names_max));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string why_ready(const task& x, const placement& hosts) {
  const auto need = demand::of(*x.from, x.retry());
  if (hosts.hosts().empty())
    return "no workers are connected; start one with `roost nanny --cluster FILE`";
  if (const auto* consumer = hosts.slow_consumer_of(x))
    return fmt::format("it is held back until tasks of {} have used up more of the results that "
                       "are ready for them",
                       *consumer);
  if (names_no_host(need, hosts))
    return fmt::format("no worker is named '{}'; the nannies are {}",
                       fmt::join(need.workers, "' or '"), host_names(hosts));
  if (std::ranges::all_of(hosts.hosts(), [&](const auto& each) {
        return each.second.draining || !(need.allow_other_workers || each.second.named_by(need));
      }))
    return "every nanny that it may run on is draining";
  if (auto timeless = need; std::exchange(timeless.time_limit, {}) > nanoseconds{0} &&
                            never_fits(need, hosts) && !never_fits(timeless, hosts))
    return fmt::format(
        "its time limit is {}, and no nanny that fits it has that much of its walltime left",
        format_time(need.time_limit));
  if (never_fits(need, hosts))
    return fmt::format("it needs {}, and the most that any host offers is {}", need.describe(),
                       most_offered(need, hosts));
  if (std::ranges::any_of(hosts_now(hosts), [&](const host& where) {
        return where.fits(need) && hosts.hosts().at(where.id()).is_set_aside(need, false);
      }))
    return fmt::format("it needs {}, and what is free is kept for a gang that waits",
                       need.describe());
  // A task that waits has lent its slot, so it is in the way only by what else it holds.
  const auto is_crowded = [&](const host& where) {
    return where.holds_back(need) || need.room_bytes > where.room_beside_waiters();
  };
  std::vector<std::string> holders;
  bool has_crowded_host = false;
  for (const auto& [id, each] : hosts.leases()) {
    if (!each.where->could_fit(need))
      continue;
    const bool crowds = each.held.lent && is_crowded(*each.where);
    has_crowded_host = has_crowded_host || crowds;
    if (crowds || (!each.held.lent && !each.held.slots.empty()) ||
        !each.need->amounts.overlap(need.amounts).empty())
      holders.push_back(title_of(*each.tasks.front().work) + " on " + each.worker());
  }
  if (has_crowded_host)
    return fmt::format("it needs {}, and there is no room for another worker beside those that "
                       "run or wait: {}",
                       need.describe(), short_list(std::move(holders)));
  if (holders.empty()) // The question came together with the task, which is placed next.
    return "nothing is in its way, and it is about to start";
  return fmt::format("it needs {}, and the hosts that offer that are busy with {}", need.describe(),
                     short_list(std::move(holders)));
}

std::string with_outlook(std::string reason, const demand& need, const placement& hosts) {
  if (!hosts.outlook)
    return reason;
  const auto news = hosts.outlook(need);
  if (never_fits(need, hosts))
    return "it waits for a nanny: " +
           (news.empty() ? "no pool has started one that fits it yet" : news);
  return news.empty() ? reason : reason + "; " + news;
}

error never_fits(const demand& need, const placement& hosts) {
  if (std::ranges::any_of(hosts.hosts(), [&](const auto& x) { return x.second.could_fit(need); }))
    return {};
  return unschedulable{{},
                       need.describe(),
                       names_no_host(need, hosts) ? "workers named " + host_names(hosts)
                                                  : most_offered(need, hosts)};
}

error held_by_waiters(const demand& need, const placement& hosts,
                      std::vector<std::string> members) {
  return unschedulable{{}, need.describe(), most_offered(need, hosts), std::move(members)};
}

const char* name_of(const task& x, const placement& hosts) {
  switch (x.state) {
  case task_state::waiting:
  case task_state::placing:
  case task_state::promised:
    return "waiting";
  case task_state::ready:
    return x.has_running_parts() ? "running" : "queued";
  case task_state::assigned:
    return hosts.leases().at(x.lease).tasks.front().work == &x ? "running" : "queued";
  default:
    return x.outcome().error ? "failed" : "finished";
  }
}

} // namespace roost::scheduler
