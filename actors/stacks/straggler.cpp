#include "actors/stacks/straggler.hpp"

#include "actors/stacks/call_tree.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roost::stacks {

namespace {

/// Members that work in step all report the same number of steps, whichever of them hangs. Only
/// their stacks tell them apart.
bool waits_for_others(const wire::stack_seen& member) {
  const auto& frames = member.frames;
  const auto python =
      std::find_if(frames.rbegin(), frames.rend(), [](const auto& x) { return !x.is_native; });
  if (python == frames.rend())
    return std::ranges::any_of(frames, [](const auto& x) {
      return x.function.starts_with("roost::collective::") ||
             x.function.starts_with("roost::gang_member::");
    });
  // DistributedDataParallel waits for the others' gradients inside `backward`.
  static constexpr std::array places{"/roost/gangs.py", "/torch/distributed/",
                                     "/torch/nn/parallel/", "/torch/autograd/"};
  return std::ranges::any_of(
      places, [&](const char* x) { return python->file.find(x) != std::string::npos; });
}

std::string whereabouts(const wire::stack_seen& member) {
  if (member.is_stopped)
    return fmt::format("a signal or a debugger has stopped its process {}", member.pid);
  std::vector<stack_frame> stack;
  std::ranges::transform(member.frames, std::back_inserter(stack), from_wire);
  const auto* frame = users_frame(stack);
  return fmt::format("it is {}after {} step{}",
                     frame != nullptr ? "in " + to_string(*frame) + ", " : "", member.steps,
                     member.steps == 1 ? "" : "s");
}

} // namespace

std::optional<straggler> find_straggler(std::span<const wire::stack_seen> members) {
  if (members.empty() || members.front().member == 0)
    return std::nullopt;
  const auto lead = [](const wire::stack_seen& x) {
    return std::tuple{!x.is_stopped && !x.is_unanswered, waits_for_others(x), x.steps};
  };
  const auto [last, first] = std::ranges::minmax_element(members, {}, lead);
  if (lead(*last) == lead(*first))
    return std::nullopt;
  return straggler{
      last->member - 1,
      fmt::format("rank {} on {} is behind: {}, and rank {} {}", last->member - 1, last->worker,
                  last->is_unanswered ? last->problem : whereabouts(*last), first->member - 1,
                  waits_for_others(*first) ? "waits in a collective call"
                                           : fmt::format("has made {}", first->steps))};
}

} // namespace roost::stacks
