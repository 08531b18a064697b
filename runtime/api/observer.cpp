#include "runtime/api/observer.hpp"

#include "actors/client/client_session.hpp"
#include "runtime/tasks/client_parts.hpp"
#include "runtime/tasks/waiting.hpp"

#include <roost/observe.hpp>

#include <algorithm>

namespace roost {

observer::observer(const client& cluster)
    : cluster_{cluster}, session_{parts_of(cluster_).session} {}

wire::observation observer::observe(const wire::question& question) const {
  const auto findings = session_.ask<wire::findings>(wire::inquiry{.body = wire::encoded(question)},
                                                     deadline_after(seconds{60}));
  wire::observation seen;
  return wire::decode(findings.body, seen) ? seen : wire::observation{};
}

std::string dashboard_link(const client& cluster, const std::string& address) {
  auto told = observer{cluster}.ask<wire::dashboard_seen>(wire::ask_dashboard{true, address});
  if (told.error)
    throw error{told.error};
  return std::move(told.link);
}

std::vector<function_memory> memory_report(const client& cluster) {
  std::vector<function_memory> rows;
  for (const auto& x : observer{cluster}.ask<wire::progress>(wire::ask_progress{}).functions)
    if (x.runs > 0)
      rows.push_back({x.name, x.runs, x.memory_kills, x.peak_bytes, x.budget_bytes, x.enough_bytes,
                      x.too_little_bytes});
  std::ranges::stable_sort(rows, std::greater{}, &function_memory::peak_bytes);
  return rows;
}

} // namespace roost
