#include "actors/scheduler/gangs/gang_planner.hpp"

#include "actors/scheduler/gangs/gang_plan.hpp"
#include "actors/scheduler/waits/reasons.hpp"

#include <roost/units.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace roost::scheduler {

namespace {

std::string room_for(const task& gang, std::vector<host> hosts) {
  const auto count = room_for_members(gang, std::move(hosts));
  return fmt::format("room for {} such member{}", count, count == 1 ? "" : "s");
}

std::string why_gang(const task& x, const placement& hosts, time_point now) {
  std::vector<std::string> members;
  std::vector<std::string> others;
  auto since = now;
  for (const auto& [id, each] : hosts.leases())
    if (each.need->part_of == x.id) {
      members.push_back(each.worker());
      since = each.first_since;
    } else {
      others.push_back(title_of(*each.tasks.front().work) + " on " + each.worker());
    }
  if (x.has_running_parts())
    return fmt::format("its members have been on {} for {}", short_list(std::move(members)),
                       format_time(now - since));
  if (plan_gang(x, hosts_with(hosts)).empty())
    return fmt::format("it needs {}, and all hosts together have {}", describe_gang(x),
                       room_for(x, hosts_with(hosts)));
  if (!plan_gang(x, hosts_now(hosts)).empty())
    return "it is behind an older gang, which waits for its members' places";
  return fmt::format("it needs {}, and there is {} beside {}", describe_gang(x),
                     room_for(x, hosts_now(hosts)), short_list(std::move(others)));
}

} // namespace

error gang_planner::misfit(const task& gang, const placement& hosts) const {
  if (!plan_gang(gang, hosts_with(hosts)).empty())
    return {};
  return unschedulable{{}, describe_gang(gang), room_for(gang, hosts_with(hosts))};
}

bool gang_planner::is_kept_out(const task& gang, std::span<const lease* const> waiters,
                               const placement& hosts) const {
  const auto waits = [&](const lease& held) { return std::ranges::count(waiters, &held) > 0; };
  return plan_gang(gang, hosts_with(hosts, waits)).empty() &&
         !plan_gang(gang, hosts_with(hosts)).empty();
}

std::string gang_planner::explain_ready(const task& gang, const placement& hosts,
                                        time_point now) const {
  if (gang.has_running_parts())
    return why_gang(gang, hosts, now);
  if (never_fits(member_demand(gang), hosts))
    return planner::explain_ready(gang, hosts, now);
  return with_outlook(why_gang(gang, hosts, now), demand::of(*gang.from, gang.retry()), hosts);
}

} // namespace roost::scheduler
