#include "actors/scheduler/recovery/graph_records.hpp"

#include "actors/journal/migration.hpp"
#include "actors/scheduler/owners/task_traits.hpp"
#include "messages/wire/journal.hpp"

#include <algorithm>
#include <array>

namespace roost::scheduler {

using journal::table;

namespace {

/// The task state for each value of wire::saved_state.
constexpr std::array states{task_state::waiting, task_state::placing, task_state::promised,
                            task_state::settled, task_state::stored,  task_state::released};

wire::saved_object record_of(const task& x, std::uint64_t origin_number) {
  wire::saved_object out{
      .state = static_cast<wire::saved_state>(
          x.unfinished() ? 0 : std::ranges::find(states, x.state) - states.begin()),
      .origin = origin_number,
      .order = x.order,
      .submitter_holds = x.submitter_holds,
      .cancel_requested = x.cancel_requested,
      .described = x.described,
      .arguments = x.arguments,
      .input_count = x.input_count,
      .outcome = x.outcome(),
      .usage = x.usage,
      .holder = x.state == task_state::placing ? x.holders.front() : 0,
      .sender_keeps = x.sender_keeps};
  for (const auto* used : x.uses)
    out.uses.push_back(used->id);
  if (const auto* more = x.extras.get())
    out.extras = {more->retry.own_failures,
                  more->retry.outside_failures,
                  more->retry.regroupings,
                  more->retry.memory,
                  more->retry.fresh,
                  more->retry.alone,
                  more->history,
                  more->other_clients,
                  more->losses,
                  more->cancel_reason,
                  more->item,
                  more->outlives_client,
                  more->queue,
                  more->queue_place};
  return out;
}

task task_of(object_id id, wire::saved_object& row) {
  task x{.id = id,
         .state = states.at(static_cast<std::size_t>(row.state)),
         .submitter_holds = row.submitter_holds,
         .cancel_requested = row.cancel_requested,
         .sender_keeps = row.sender_keeps,
         .described = row.described,
         .saved = true,
         .input_count = row.input_count,
         .order = row.order,
         .arguments = std::move(row.arguments),
         .usage = row.usage};
  if (row.outcome != wire::outcome{})
    x.yield = std::make_unique<wire::outcome>(std::move(row.outcome));
  if (x.state == task_state::placing)
    x.holders = {row.holder};
  if (auto& more = row.extras; more != wire::saved_extras{})
    x.extra() = {.retry = {more.own_failures, more.outside_failures, more.regroupings, more.memory,
                           more.fresh, more.alone},
                 .history = std::move(more.history),
                 .other_clients = std::move(more.other_clients),
                 .losses = more.losses,
                 .cancel_reason = std::move(more.cancel_reason),
                 .item = more.item,
                 .outlives_client = more.outlives_client,
                 .queue = std::move(more.queue),
                 .queue_place = more.queue_place};
  return x;
}

} // namespace

void graph_records::restore(const journal::image& saved,
                            const std::function<void(origin&)>& estimate_for) {
  std::unordered_map<std::uint64_t, std::shared_ptr<const origin>> by_number{{0, nullptr}};
  for (const auto& [key, value] : saved[table::origins]) {
    auto row = journal::decoded<wire::saved_origin>(table::origins, key, value);
    journal::migrate(row.spec);
    const auto from = std::make_shared<origin>(origin{.spec = std::move(row.spec),
                                                      .tenant = row.tenant,
                                                      .parent = row.parent,
                                                      .depth = row.depth,
                                                      .part_of = row.gang,
                                                      .actor = row.actor,
                                                      .interface = std::move(row.interface)});
    from->traits = traits_of(*from);
    estimate_for(*from);
    by_number[key.number] = from;
    origins_[from.get()] = {from, last_origin_ = key.number};
  }
  std::vector<graph::restored> all;
  const auto& objects = saved[table::objects];
  all.reserve(objects.size());
  for (const auto& [id, value] : objects) {
    auto row = journal::decoded<wire::saved_object>(table::objects, id, value);
    const auto known = [&](object_id other) { return objects.contains(other); };
    if (!by_number.contains(row.origin) || static_cast<std::size_t>(row.state) >= states.size() ||
        row.input_count > row.uses.size() || !std::ranges::all_of(row.uses, known) ||
        !std::ranges::all_of(row.outcome.references, known) ||
        (row.state == wire::saved_state::unfinished && row.origin == 0))
      journal::throw_unreadable(table::objects, id);
    all.push_back({task_of(id, row), std::move(row.uses)});
    all.back().object.from = by_number[row.origin];
  }
  graph_.restore(std::move(all));
}

void graph_records::note(const std::vector<persist>& changes) {
  for (const auto& [what, id, was_saved] : changes)
    if (what == persist::change::forgotten) {
      if (was_saved)
        erased_.push_back(id);
    } else if (auto* x = graph_.find(id); x != nullptr && !std::exchange(x->unsaved, true)) {
      changed_.push_back(id);
    }
}

std::uint64_t graph_records::number_of(const std::shared_ptr<const origin>& from,
                                       journal::changes& out) {
  if (!from)
    return 0;
  auto& known = origins_[from.get()];
  if (known.number == 0) {
    known = {from, ++last_origin_};
    out.put_encoded(table::origins, {0, known.number},
                    wire::saved_origin{from->spec, from->tenant, from->parent, from->depth,
                                       from->actor, from->part_of, from->interface});
  }
  return known.number;
}

void graph_records::save(journal::changes& out) {
  for (const auto id : erased_)
    out.erase(table::objects, id);
  erased_.clear();
  const origin* last_from = nullptr;
  std::uint64_t its_number = 0;
  for (const auto id : changed_)
    if (auto* x = graph_.find(id)) {
      x->unsaved = false;
      x->saved = true;
      if (std::exchange(last_from, x->from.get()) != x->from.get())
        its_number = number_of(x->from, out);
      out.put_encoded(table::objects, id, record_of(*x, its_number));
    }
  changed_.clear();
  if (origins_.size() < sweep_at_ || out.count() == 0)
    return;
  std::erase_if(origins_, [&](const auto& each) {
    if (each.second.alive.expired())
      out.erase(table::origins, {0, each.second.number});
    return each.second.alive.expired();
  });
  sweep_at_ = 2 * origins_.size() + 16;
}

} // namespace roost::scheduler
