#include "actors/scheduler/gangs/gang_plan.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roost::scheduler {

namespace {

using holder_lists = std::vector<std::span<const peer_id>>;

/// The nannies that hold each partition. None for a small one, which is sent with the task.
holder_lists holders_of_partitions(const task& gang) {
  const auto& partitions = gang.from->spec.gang.partitions;
  if (partitions.empty())
    return {};
  std::map<object_id, std::span<const peer_id>> holders;
  for (const auto* input : gang.inputs())
    holders[input->id] = input->holders;
  holder_lists out;
  for (const auto id : partitions)
    out.push_back(holders[id]);
  return out;
}

bool holds(std::span<const peer_id> holders, peer_id host) {
  return std::ranges::find(holders, host) != holders.end();
}

/// The hosts where partitions were first stored, if a member could run there.
std::vector<host*> homes_of(const holder_lists& partitions, std::vector<host>& hosts,
                            const demand& need) {
  std::vector<host*> homes;
  for (const auto holders : partitions)
    for (const auto id : holders)
      if (const auto found = std::ranges::find(hosts, id, &host::id);
          found != hosts.end() && found->could_fit(need)) {
        if (std::ranges::find(homes, &*found) == homes.end())
          homes.push_back(&*found);
        break;
      }
  return homes;
}

/// Gives each partition to the member with the fewest, among those on a host that holds it if one
/// has fewer than `quota`.
void deal(const holder_lists& partitions, std::vector<planned_member>& members, std::size_t quota) {
  std::vector<bool> dealt(partitions.size());
  for (const bool local_only : {true, false})
    for (std::uint32_t index = 0; index < partitions.size(); ++index) {
      const auto remote = [&](const planned_member& x) {
        return !holds(partitions[index], x.host);
      };
      auto& best = *std::ranges::min_element(members, {}, [&](const planned_member& x) {
        return std::tuple{local_only && remote(x), x.partitions.size(), remote(x)};
      });
      if (dealt[index] || (local_only && (remote(best) || best.partitions.size() >= quota)))
        continue;
      best.partitions.push_back(index);
      dealt[index] = true;
    }
  for (auto& each : members)
    std::ranges::sort(each.partitions);
}

} // namespace

demand member_demand(const task& gang) {
  auto need = demand::of(*gang.from, gang.retry());
  need.alone = false;
  need.part_of = gang.id;
  return need;
}

std::vector<planned_member> plan_gang(const task& gang, std::vector<host> hosts) {
  const auto& shape = gang.from->spec.gang;
  const auto need = member_demand(gang);
  // Members that share a host need no network, so the roomiest host fills first.
  std::ranges::stable_sort(hosts, std::greater{}, [&](const host& x) {
    return std::pair{x.named_by(need), x.free_slots()};
  });
  const auto partitions = holders_of_partitions(gang);
  const auto homes = homes_of(partitions, hosts, need);

  std::vector<planned_member> members;
  const auto place_member = [&](host& where) {
    if (!where.fits(need) ||
        (shape.one_per_host && std::ranges::count(members, where.id(), &planned_member::host) > 0))
      return false;
    where.take(need);
    members.push_back({where.id()});
    return true;
  };
  if (shape.size == 0 && shape.one_per_host) {
    for (auto& where : hosts)
      if (where.could_fit(need) && !place_member(where))
        return {};
  } else if (shape.size == 0 && !homes.empty()) {
    if (!std::ranges::all_of(homes, [&](host* where) { return place_member(*where); }))
      return {};
  } else {
    const std::size_t size = std::max({shape.size, shape.size_max, 1U});
    for (bool placed = true; placed;) {
      placed = false;
      for (auto* where : homes)
        placed = (members.size() < size && place_member(*where)) || placed;
    }
    for (auto& where : hosts)
      while (members.size() < size && place_member(where)) {
      }
    if (members.size() < std::max(shape.size, 1U))
      return {};
  }
  std::ranges::stable_sort(members, {}, &planned_member::host);
  if (!members.empty())
    deal(partitions, members,
         shape.size == 0 && !shape.one_per_host ? partitions.size()
                                                : partitions.size() / members.size());
  return members;
}

std::string describe_gang(const task& gang) {
  const auto& shape = gang.from->spec.gang;
  const auto each = member_demand(gang).describe();
  if (shape.size == 0)
    return fmt::format("a member with {} on each host{}", each,
                       shape.one_per_host ? "" : " that holds its partitions");
  return fmt::format("{}{} member{} at once{}, each with {}",
                     shape.size_max > shape.size ? "at least " : "", shape.size,
                     shape.size == 1 ? "" : "s", shape.one_per_host ? " on different hosts" : "",
                     each);
}

std::size_t room_for_members(const task& gang, std::vector<host> hosts) {
  const auto need = member_demand(gang);
  std::size_t count = 0;
  for (auto& where : hosts)
    for (bool more = true; more && where.fits(need); more = !gang.from->spec.gang.one_per_host) {
      where.take(need);
      ++count;
    }
  return count;
}

} // namespace roost::scheduler
