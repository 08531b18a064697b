#include "actors/scheduler/waits/explainer.hpp"

#include "actors/scheduler/waits/planner.hpp"
#include "actors/scheduler/waits/reasons.hpp"
#include "messages/wire/stream_lock.hpp"

#include <roost/units.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

namespace roost::scheduler {

namespace {

/// Of a longer chain, only the first links and the last are told.
constexpr std::size_t links_told_max = 8;

} // namespace

std::string explainer::title(object_id id) const {
  if (const auto* x = graph_.find(id))
    return title_of(*x);
  return id.number == 0 ? "a client" : "object " + to_string(id);
}

explainer::step explainer::aim_of(const std::vector<locks::blocker>& ahead, time_point now) const {
  const auto& [name, claim, held_since] = ahead.front();
  const auto next = waits_.follow(ahead.front()).next;
  if (name.starts_with(wire::stream_lock_prefix))
    return {title(next) + " to read the items that it has yielded", next};
  if (!held_since)
    return {fmt::format("the lock '{}', behind a claim on several locks", name), next};
  const auto held = format_time(now - *held_since);
  if (claim->capacity > 1)
    return {fmt::format("the semaphore '{}', one of whose {} leases {} has held for {}", name,
                        claim->capacity, title(next), held),
            next};
  return {fmt::format("the lock '{}', which {} has held for {}", name, title(next), held), next};
}

explainer::step explainer::aim_of(object_id object, time_point now) const {
  const auto* x = graph_.find(object);
  if (x == nullptr || x->state != task_state::promised)
    return {title(object), x != nullptr && !x->available() ? object : object_id{}};
  if (auto request = waits_.describe_request(object); !request.empty())
    return {std::move(request)};
  if (const auto ahead = waits_.ahead_of(object).claims; !ahead.empty())
    return aim_of(ahead, now);
  const auto next = waits_.follow(*x).next;
  return {"a call to " + (next ? title(next) : "an actor"), next};
}

explainer::step explainer::aim_of(const wire::awaited& what, time_point now) const {
  using enum wire::wait_kind;
  if (what.kind == room)
    return {"the scheduler to have room for more of its tasks"};
  if (what.kind == trials)
    return {"the trials of its study"};
  if (what.object) {
    auto aim = aim_of(what.object, now);
    return {what.kind == future ? aim.text : "the input of a call, " + aim.text, aim.next};
  }
  if (!what.actor)
    return {"other work"};
  const auto* lead = what.kind == mailbox    ? "room in the mailbox of"
                     : what.kind == delivery ? "its last calls to reach"
                     : what.kind == death    ? "the end of"
                                             : "a call to";
  return {fmt::format("{} actor {} ({})", lead, to_string(what.actor),
                      waits_.facts_of(what.actor).name),
          waits_.follow(what).next};
}

explainer::step explainer::aim_of(const wire::waiting& report, time_point now) const {
  auto aim = aim_of(report.awaited.front(), now);
  if (report.awaited.size() > 1)
    aim.text = fmt::format("any of {} futures, such as {}", report.awaited.size(), aim.text);
  return aim;
}

explainer::step explainer::step_of_assigned(const task& x, time_point now) const {
  const auto& held = hosts_.leases().at(x.lease);
  if (const auto& first = *held.tasks.front().work; &first != &x)
    return {fmt::format("it is in line on {}, behind {}", held.worker(), title_of(first)),
            first.id};
  const auto place =
      fmt::format("it has been on {} for {}", held.worker(), format_time(now - held.first_since));
  if (const auto holdup = waits_.holdup_of(held.id); !holdup.empty())
    return {place + ", where " + holdup};
  if (const auto* wait = waits_.wait_of(x.id)) {
    const auto aim = aim_of(wait->report, now);
    return {place + ", where it waits for " + aim.text, aim.next};
  }
  const auto absent = std::ranges::find_if(x.inputs(), [&](const task* input) {
    return input->state == task_state::stored &&
           std::ranges::find(input->holders, held.where->id()) == input->holders.end();
  });
  if (absent == x.inputs().end())
    return {place};
  return {fmt::format("{}, where it waits for its input {} ({}) to arrive", place,
                      to_string((*absent)->id), format_size((*absent)->outcome().stored_bytes))};
}

explainer::step explainer::step_of(object_id id, time_point now) const {
  const auto* x = graph_.find(id);
  if (x == nullptr || x->state == task_state::promised) {
    const auto* wait = waits_.wait_of(id);
    if (x == nullptr && wait == nullptr)
      return {};
    const auto aim = x != nullptr ? aim_of(id, now) : aim_of(wait->report, now);
    return {"it waits for " + aim.text, aim.next};
  }
  if (const auto* producer = x->producer())
    return step_of(producer->id, now);
  switch (x->state) {
  case task_state::waiting: {
    // What a user can act on is at the start of the chain of inputs.
    const auto* first = x;
    while (first->state == task_state::waiting)
      first = *std::ranges::find_if_not(first->inputs(), &task::available);
    const auto aim = aim_of(first->id, now);
    return {fmt::format("it waits for {} of its inputs, first for {}", x->missing, aim.text),
            aim.next};
  }
  case task_state::ready: {
    step out{planner::of(*x).explain_ready(*x, hosts_, now)};
    if (!x->has_running_parts())
      return out;
    for (const auto part : x->extras->parts)
      if (const auto* member = graph_.find(part);
          member != nullptr &&
          (waits_.wait_of(part) != nullptr || !waits_.holdup_of(member->lease).empty()))
        return {out.text + ", and one of them does not get on", part};
    return out;
  }
  case task_state::assigned:
    return step_of_assigned(*x, now);
  case task_state::placing:
    return {hosts_.hosts().empty()
                ? with_outlook("no workers are connected, so no nanny can store it", {.cpus = 0},
                               hosts_)
                : "it is on its way from its client to a nanny"};
  default:
    return {x->outcome().error ? x->outcome().error.message() : "it has finished"};
  }
}

std::string explainer::chain_from(object_id first, time_point now) const {
  std::vector<std::string> links;
  std::unordered_set<object_id> seen;
  auto id = first;
  auto last = first;
  while (id && seen.insert(id).second) {
    auto [text, next] = step_of(id, now);
    if (!text.empty()) {
      links.push_back(std::move(text));
      last = id;
    }
    id = next;
  }
  if (const auto count = links.size(); count > links_told_max + 1) {
    links[links_told_max] = fmt::format("so it goes on through {} more, up to {}: {}",
                                        count - links_told_max - 1, title(last), links.back());
    links.resize(links_told_max + 1);
  }
  return fmt::format("{}{}", fmt::join(links, ": "), id ? ", which closes a circle" : "");
}

wire::explained explainer::explain(const task& x, time_point now) const {
  if (const auto* producer = x.producer())
    return explain(*producer, now);
  return {.known = true,
          .function = x.from ? x.from->name() : "",
          .state = name_of(x, hosts_),
          .reason = chain_from(x.id, now),
          .history = x.extras ? x.extras->history : std::vector<std::string>{}};
}

std::string explainer::describe_member(object_id member, time_point now) const {
  const auto* x = graph_.find(member);
  if (const auto* wait = waits_.wait_of(member)) {
    auto who = title(member);
    if (x != nullptr) {
      const auto& held = hosts_.leases().at(x->lease);
      who += " on " + held.worker();
      if (!held.need->amounts.empty())
        who += " with " + held.need->describe();
      else if (held.where->waiters().bytes() > held.where->room_beside_waiters())
        who += " with " + format_size(held.held.waiting_bytes) + " in use";
    }
    return who + " waits for " + aim_of(wait->report, now).text;
  }
  if (x == nullptr || x->state == task_state::promised || x->producer() != nullptr)
    return {};
  if (x->has_running_parts())
    return title(member) + " waits for its members";
  if (x->state == task_state::ready)
    return title(member) + " waits for " + demand::of(*x->from, x->retry()).describe();
  const auto* input = *std::ranges::find_if_not(x->inputs(), &task::available);
  return fmt::format("{} waits for {} of its inputs, such as {}", title(member), x->missing,
                     aim_of(input->id, now).text);
}

} // namespace roost::scheduler
