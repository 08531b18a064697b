#include "runtime/api/observer.hpp"

#include "actors/client/client_session.hpp"
#include "actors/formats/flame_graph.hpp"
#include "actors/stacks/call_tree.hpp"
#include "actors/stacks/straggler.hpp"
#include "runtime/tasks/client_parts.hpp"
#include "runtime/tasks/waiting.hpp"

#include <roost/observe.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace roost {

namespace {

std::int64_t in_nanoseconds(seconds time) {
  constexpr seconds longest = std::chrono::years{100};
  return std::chrono::ceil<std::chrono::nanoseconds>(std::clamp(time, seconds{0}, longest)).count();
}

profile_node tree_of(wire::profile_seen seen) {
  std::vector<profile_node> nodes(std::max<std::size_t>(seen.nodes.size(), 1));
  // A node comes after its parent, so it is complete when the walk back reaches it.
  for (auto index = seen.nodes.size(); index-- > 0;) {
    auto& [parent, frame, samples, duration_ns] = seen.nodes[index];
    auto& node = nodes[index];
    node.frame = stacks::from_wire(std::move(frame));
    node.samples = samples;
    node.time = std::chrono::nanoseconds{duration_ns};
    std::ranges::reverse(node.callees);
    if (parent < index)
      nodes[parent].callees.push_back(std::move(node));
  }
  return std::move(nodes.front());
}

} // namespace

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
    if (x.runs + x.living > 0)
      rows.push_back({x.name, x.runs + x.living, x.memory_kills, x.peak_bytes, x.budget_bytes,
                      x.enough_bytes, x.too_little_bytes});
  std::ranges::stable_sort(rows, std::greater{}, &function_memory::peak_bytes);
  return rows;
}

std::vector<task_stack> call_stacks(const client& cluster, std::vector<task_id> tasks) {
  // The scheduler does not follow an actor's calls.
  for (auto& each : tasks)
    if (const auto call = parts_of(cluster).session.find(each);
        call && call->callee() && !call->done())
      each = call->callee();
  std::vector<task_stack> all;
  const wire::ask_stacks wanted{.ids = std::move(tasks), .with_inputs = true};
  for (auto& x : observer{cluster}.ask<wire::stacks_seen>(wanted).stacks) {
    auto& added = all.emplace_back(task_stack{x.id, x.function, x.worker, x.pid, {}, x.problem});
    if (x.member > 0)
      added.rank = static_cast<int>(x.member - 1);
    std::ranges::transform(x.frames, std::back_inserter(added.stack), stacks::from_wire);
  }
  return all;
}

void add_process(const client& cluster, object_id running, task_status& to) {
  constexpr seconds patience{2};
  const wire::ask_stacks wanted{
      .ids = {running}, .measures_cpu = true, .patience_ns = in_nanoseconds(patience)};
  const auto seen = observer{cluster}.ask<wire::stacks_seen>(wanted).stacks;
  if (seen.empty())
    return;
  const auto* shown = &seen.front();
  if (const auto behind = stacks::find_straggler(seen)) {
    to.reason += "; " + behind->reason;
    shown = &*std::ranges::find(seen, behind->rank + 1, &wire::stack_seen::member);
  }
  to.pid = shown->pid;
  to.cpu_share = shown->cpu_share;
  std::vector<stack_frame> stack;
  std::ranges::transform(shown->frames, std::back_inserter(stack), stacks::from_wire);
  if (const auto* frame = users_frame(stack))
    to.frame = *frame;
}

profile_node profile(const client& cluster, std::optional<seconds> from, seconds to) {
  auto seen = observer{cluster}.ask<wire::profile_seen>(wire::ask_profile{
      from ? std::max<std::int64_t>(in_nanoseconds(*from), 1) : 0, in_nanoseconds(to)});
  if (!seen.silent_hosts.empty())
    throw error{
        host_lost{{.function = "the profile"},
                  fmt::format("no answer came from '{}'", fmt::join(seen.silent_hosts, "', '"))}};
  return tree_of(std::move(seen));
}

void start_sampling(const client& cluster, seconds duration) {
  static_cast<void>(observer{cluster}.ask<wire::profile_seen>(
      wire::ask_profile{.from_ns = 1, .sampling_ns = in_nanoseconds(duration)}));
}

std::string flame_graph(const profile_node& root) {
  return formats::flame_graph(root);
}

} // namespace roost
