#include "actors/scheduler/graph/graph.hpp"

#include "messages/wire/limits.hpp"

#include <algorithm>
#include <stdexcept>
#include <unordered_map>

namespace roost::scheduler {

namespace {

constexpr std::uint32_t recomputations_max = 10;
/// Failed tasks keep their descriptions up to this much lineage, even where results keep none.
constexpr std::uint64_t retry_bytes_max = 64 << 20;

/// Whether it has failed, and has all that it would need to run again.
bool may_be_retried(const task& x) {
  if (!x.from->traits.is_retriable || !x.outcome().error || x.outcome().error.is<cancelled>())
    return false;
  return x.from->spec.is_output ? !x.uses.empty() && x.uses.front()->described
                                : !x.arguments.empty();
}

std::uint64_t description_bytes(const task& x) {
  return sizeof(task) + x.arguments.size() + x.uses.size() * sizeof(void*);
}

/// The bytes of an object that count as lineage while a stored result derives from it.
std::uint64_t kept_bytes(const task& x) {
  return x.outcome().value.size() + (x.from ? 0 : x.outcome().stored_bytes);
}

error_context context_of(const task& x) {
  return {.task = x.id, .function = x.from ? x.from->name() : "", .attempts = x.usage.attempts};
}

wire::outcome failure_of(const task& x, const error& why) {
  return {.error = why.context().task ? why : why.with_context(context_of(x))};
}

wire::outcome failure_after(const task& dependent, const error& upstream) {
  if (dependent.from->spec.is_output)
    return {.error = upstream};
  const auto* chained = upstream.get_if<dependency_failed>();
  return {.error = dependency_failed{context_of(dependent), chained ? chained->cause : upstream}};
}

const char* obstacle_to_recomputing(const task& x) {
  if (x.extras && x.extras->losses > recomputations_max)
    return "it has been lost too often";
  if (!x.from)
    return "it was put, so it cannot be computed again";
  const auto* why = x.from->traits.why_not_recomputed;
  return why != nullptr ? why : "its description was past the lineage limit";
}

error unknown_object(object_id id) {
  return invalid_request{{}, "this cluster has no object " + to_string(id)};
}

} // namespace

graph::graph(effects& out, std::uint64_t lineage_bytes_max)
    : out_{out}, lineage_bytes_max_{lineage_bytes_max} {}

std::vector<task*> graph::select(const std::function<bool(const task&)>& wanted) {
  std::vector<task*> out;
  for (auto& [id, each] : tasks_)
    if (wanted(each))
      out.push_back(&each);
  std::ranges::sort(out, {}, &task::order);
  return out;
}

std::vector<task_id> graph::take_ready() {
  return std::exchange(ready_, {});
}

task* graph::define(object_id id) {
  if (find(id) != nullptr)
    return nullptr;
  auto& x = tasks_[id];
  x.id = id;
  x.holds = 1;
  x.order = ++next_order_;
  out_.note(persist::change::defined, id);
  return &x;
}

void graph::submit(wire::call&& call, const std::shared_ptr<const origin>& from,
                   const error& refusal) {
  auto* x = define(call.id);
  if (x == nullptr)
    return;
  x->from = from;
  if (refusal)
    return fail(*x, refusal);
  x->uses.reserve(call.inputs.size() + call.references.size());
  for (const auto* ids : {&call.inputs, &call.references})
    for (const auto id : *ids) {
      auto* used = find(id);
      if (used == nullptr || used == x || used->state == task_state::released)
        return fail(*x, unknown_object(id));
      ++used->holds;
      x->uses.push_back(used);
    }
  x->arguments = std::move(call.arguments);
  x->input_count = static_cast<std::uint32_t>(call.inputs.size());
  await_inputs(*x);
  propagate();
}

void graph::promise(object_id id, object_id callee) {
  auto* x = define(id);
  if (x == nullptr)
    return;
  x->state = task_state::promised;
  if (callee)
    x->extra().callee = callee;
}

task* graph::put(wire::put&& request, bool on_nanny) {
  promise(request.id);
  auto* x = find(request.id);
  if (x->state != task_state::promised)
    return nullptr;
  if (request.outcome.stored_bytes == 0 || on_nanny) {
    inherit_description(*x, request);
    finish(*x, std::move(request.outcome), request.holder);
    return x;
  }
  touch(*x);
  x->state = task_state::placing;
  x->sender_keeps = request.kept;
  x->holders = {request.holder};
  x->yield = std::make_unique<wire::outcome>(std::move(request.outcome));
  std::erase_if(x->yield->references, [&](auto id) { return id == x->id || !find(id); });
  for (const auto id : x->outcome().references)
    ++find(id)->holds;
  return x;
}

/// A lost item of a stream is made again by a task of its own, which calls the same generator.
void graph::inherit_description(task& item, const wire::put& request) {
  const auto* maker = request.outcome.stored_bytes > 0 ? find(request.made_by) : nullptr;
  if (maker == nullptr || !maker->unfinished())
    return;
  item.from = maker->from;
  item.arguments = maker->arguments;
  item.uses = maker->uses;
  item.input_count = maker->input_count;
  item.extra().item = request.item;
  for (auto* used : item.uses)
    ++used->holds;
}

void graph::await_inputs(task& waiter) {
  waiter.state = task_state::waiting;
  waiter.lease = 0;
  waiter.missing = 0;
  for (const auto* input : waiter.inputs())
    if (input->outcome().error)
      return record(waiter, failure_after(waiter, input->outcome().error), 0);
  waiter.losses_seen = losses_;
  for (auto* input : waiter.inputs())
    if (!input->available()) {
      ++waiter.missing;
      input->dependents.push_back(waiter.id);
    }
  if (waiter.missing == 0) {
    waiter.state = task_state::ready;
    ready_.push_back(waiter.id);
  }
}

void graph::requeue(task& again) {
  touch(again);
  await_inputs(again);
  propagate();
}

bool graph::confirm_ready(task& candidate) {
  if (candidate.losses_seen == losses_)
    return true;
  candidate.losses_seen = losses_;
  if (std::ranges::all_of(candidate.inputs(),
                          [](const task* x) { return x->available() && !x->outcome().error; }))
    return true;
  requeue(candidate);
  return false;
}

void graph::finish(task& done, wire::outcome outcome, peer_id holder) {
  record(done, std::move(outcome), holder);
  propagate();
}

void graph::finish_outputs(task& done, std::vector<wire::outcome> outputs, peer_id holder) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto id = wire::output_id(done.id, i);
    if (auto* output = find(id);
        output != nullptr && output->producer() == &done && outputs[i] != wire::outcome{}) {
      record(*output, std::move(outputs[i]), holder);
    } else if (outputs[i].stored_bytes > 0) {
      add_holder(id, holder);
    }
  }
  if (done.holds > 0)
    return requeue(done);
  done.dependents.clear();
  finish(done, {}, 0);
}

void graph::fail(task& failed, const error& why) {
  finish(failed, failure_of(failed, why), 0);
}

void graph::record(task& done, wire::outcome outcome, peer_id holder) {
  if (const auto* producer = done.producer())
    done.usage = producer->usage;
  std::erase_if(outcome.references, [&](auto id) { return id == done.id || !find(id); });
  for (const auto id : outcome.references)
    ++find(id)->holds;
  drop_value(done);
  if (outcome.error)
    drop_senders_copy(done);
  done.yield = std::make_unique<wire::outcome>(std::move(outcome));
  small_bytes_ += small_bytes_of(done);
  done.lease = 0;
  done.state = done.outcome().stored_bytes > 0 ? task_state::stored : task_state::settled;
  if (done.state == task_state::stored)
    done.holders = {holder};
  else if (done.from && done.from->spec.outputs > 0 && !done.outcome().error)
    done.state = task_state::released;
  if (done.descendants > 0)
    lineage_bytes_ += kept_bytes(done);
  end_uses(done);
  out_.note(persist::change::finished, done.id);
  if (done.state == task_state::released)
    out_.note(persist::change::lost, done.id);

  tell_holders(done);
  if (on_finished)
    on_finished(done);
  if (!done.dependents.empty())
    finished_.push_back(&done);
  if (done.holds == 0)
    unneeded_.push_back(done.id);
}

void graph::tell_holders(const task& x) {
  const auto tell = [&](peer_id client) {
    out_.send(client, wire::finished{x.id, x.outcome(), x.usage, x.unfinished()});
  };
  if (x.submitter_holds && x.from && !x.from->part_of && x.from->spec.outputs == 0)
    tell(x.id.origin);
  if (x.extras)
    std::ranges::for_each(x.extras->other_clients, tell);
}

void graph::propagate() {
  while (!finished_.empty()) {
    auto& done = *finished_.back();
    finished_.pop_back();
    for (const auto id : std::exchange(done.dependents, {})) {
      auto* waiter = find(id);
      if (waiter == nullptr || waiter->state != task_state::waiting)
        continue;
      if (done.outcome().error) {
        record(*waiter, failure_after(*waiter, done.outcome().error), 0);
      } else if (--waiter->missing == 0) {
        // `missing` is counted afresh: a task that was adopted while it waited may be listed twice.
        await_inputs(*waiter);
      }
    }
  }
}

/// Releases a finished task's inputs. It keeps its description (arguments and inputs) only if it
/// may have to run again: because it has failed, or because its result is stored and so can be
/// lost.
void graph::end_uses(task& done) {
  const bool has_stored_outputs = done.state == task_state::released && done.descendants > 0;
  const bool is_retriable = done.from && may_be_retried(done);
  if (is_retriable || (done.from && done.from->traits.why_not_recomputed == nullptr &&
                       (done.state == task_state::stored || has_stored_outputs))) {
    auto cost = description_bytes(done);
    for (const auto* used : done.uses)
      cost += used->descendants == 0 ? kept_bytes(*used) : 0;
    done.described =
        lineage_bytes_ + cost <= std::max(lineage_bytes_max_, is_retriable ? retry_bytes_max : 0);
  }
  for (auto* used : done.uses) {
    if (done.described && used->descendants++ == 0)
      lineage_bytes_ += kept_bytes(*used);
    drop_hold(*used);
  }
  if (done.described) {
    lineage_bytes_ += description_bytes(done);
  } else {
    done.uses = std::vector<task*>{};
    done.input_count = 0;
    std::string{}.swap(done.arguments);
  }
}

void graph::drop_hold(task& held) {
  if (--held.holds == 0)
    unneeded_.push_back(held.id);
}

void graph::drop_value(task& object) {
  if (object.descendants > 0)
    lineage_bytes_ -= kept_bytes(object);
  for (const auto holder : std::exchange(object.holders, {}))
    out_.free(holder, object.id);
  for (const auto id : object.outcome().references)
    drop_hold(*find(id));
  small_bytes_ -= small_bytes_of(object);
  object.yield.reset();
}

void graph::drop_senders_copy(task& object) {
  if (std::exchange(object.sender_keeps, false))
    out_.free(object.id.origin, object.id);
}

void graph::drop_description(task& done) {
  if (!std::exchange(done.described, false))
    return;
  lineage_bytes_ -= description_bytes(done);
  for (auto* used : done.uses)
    if (--used->descendants == 0) {
      lineage_bytes_ -= kept_bytes(*used);
      unneeded_.push_back(used->id);
    }
}

void graph::collect() {
  while (!unneeded_.empty()) {
    auto* x = find(unneeded_.back());
    unneeded_.pop_back();
    if (x == nullptr || x->holds > 0 || x->unfinished())
      continue;
    if (x->descendants == 0) {
      drop_value(*x);
      drop_senders_copy(*x);
      drop_description(*x);
      out_.note(persist::change::forgotten, x->id, x->saved);
      if (on_forgotten)
        on_forgotten(x->id);
      tasks_.erase(x->id);
    } else if (x->state == task_state::stored && x->from) {
      drop_value(*x);
      x->state = task_state::released;
      out_.note(persist::change::lost, x->id);
    }
  }
}

void graph::acquire(peer_id client, object_id id) {
  auto* x = find(id);
  if (x == nullptr || x->state == task_state::released)
    return out_.send(client, wire::finished{.id = id, .outcome = {.error = unknown_object(id)}});
  auto& clients = x->extra().other_clients;
  if (std::ranges::find(clients, client) != clients.end())
    return;
  touch(*x);
  clients.push_back(client);
  ++x->holds;
  if (x->available())
    out_.send(client, wire::finished{id, x->outcome(), x->usage});
}

void graph::release(peer_id client, object_id id) {
  auto* x = find(id);
  if (x == nullptr)
    return;
  touch(*x);
  if (client == id.origin && std::exchange(x->submitter_holds, false))
    drop_hold(*x);
  else if (x->extras && std::erase(x->extras->other_clients, client) > 0)
    drop_hold(*x);
}

void graph::add_holder(object_id id, peer_id holder) {
  auto* x = find(id);
  if (x != nullptr && x->state == task_state::placing) {
    if (x->sender_keeps) { // Otherwise the sender would be told to free its copy.
      x->holders.clear();
      out_.send(id.origin, wire::stored{id});
    }
    finish(*x, x->outcome(), holder);
  } else if (x == nullptr || x->state != task_state::stored) {
    out_.free(holder, id);
  } else if (std::ranges::find(x->holders, holder) == x->holders.end()) {
    x->holders.push_back(holder);
  }
}

void graph::remove_holder(task& object, peer_id holder, const std::string& why) {
  if (std::erase(object.holders, holder) == 0)
    return;
  out_.free(holder, object.id);
  if (object.holders.empty())
    lose(object, why);
}

void graph::lose(task& object, const std::string& why) {
  ++losses_;
  if (object.state == task_state::stored)
    out_.note(persist::change::lost, object.id);
  if (object.state == task_state::stored && object.sender_keeps &&
      ++object.extra().losses <= recomputations_max)
    return send_again(object);
  recompute(object, why);
  propagate();
}

void graph::send_again(task& lost) {
  touch(lost);
  lost.state = task_state::placing;
  lost.holders = {lost.id.origin};
  if (on_sent_again)
    on_sent_again(lost.id);
}

void graph::revive(task& x, const std::string& note) {
  for (auto* used : x.uses)
    ++used->holds;
  drop_description(x);
  drop_value(x);
  touch(x);
  x.state = task_state::waiting;
  x.note(note);
}

void graph::recompute(task& lost, const std::string& why) {
  std::vector<task*> revived;
  const auto run_again = [&](task& x) {
    if (!x.described || (&x == &lost && ++x.extra().losses > recomputations_max)) {
      const auto* obstacle = obstacle_to_recomputing(x);
      drop_description(x);
      x.uses.clear();
      x.arguments.clear();
      return record(x, failure_of(x, data_lost{{}, why + ", and " + obstacle}), 0);
    }
    revive(x, "computed again: " + why);
    revived.push_back(&x);
  };
  run_again(lost);
  for (std::size_t next = 0; next < revived.size();)
    for (auto* used : revived[next++]->uses)
      if (used->state == task_state::released)
        run_again(*used);
  for (auto* x : revived)
    await_inputs(*x);
}

std::uint64_t graph::lineage_bytes_of(const task& x) {
  return (x.described ? description_bytes(x) : 0) + (x.descendants > 0 ? kept_bytes(x) : 0);
}

/// A larger value is an actor's checkpoint, which has a limit of its own.
std::uint64_t graph::small_bytes_of(const task& x) {
  const auto size = x.outcome().value.size();
  return size <= wire::inline_bytes_max ? size : 0;
}

void graph::validate() const {
  std::unordered_map<object_id, std::pair<std::uint32_t, std::uint32_t>> counts;
  std::uint64_t lineage = 0;
  std::uint64_t small = 0;
  for (const auto& [id, x] : tasks_) {
    counts[id].first +=
        (x.submitter_holds ? 1 : 0) + (x.extras ? x.extras->other_clients.size() : 0);
    for (const auto* used : x.uses)
      ++(x.described ? counts[used->id].second : counts[used->id].first);
    for (const auto referred : x.outcome().references)
      ++counts[referred].first;
    lineage += lineage_bytes_of(x);
    small += small_bytes_of(x);
  }
  const auto require = [](bool holds, object_id id, const char* what) {
    if (!holds)
      throw std::logic_error{"object " + to_string(id) + ": " + what};
  };
  require(lineage == lineage_bytes_ && small == small_bytes_ && counts.size() == tasks_.size(), {},
          "totals are off");
  for (const auto& [id, x] : tasks_) {
    require(counts[id] == std::pair{x.holds, x.descendants}, id, "its counts are off");
    require(x.unfinished() || x.holds + x.descendants > 0, id, "nobody needs it");
    require(x.state != task_state::released || x.holds == 0, id, "it was freed while held");
    require((x.state == task_state::stored || x.state == task_state::placing) != x.holders.empty(),
            id, "its holders do not match its state");
    require((x.state == task_state::assigned) == (x.lease != 0), id, "its lease is off");
    require(x.state != task_state::waiting ||
                std::ranges::any_of(x.inputs(), [](const task* in) { return !in->available(); }),
            id, "it waits for nothing");
  }
}

} // namespace roost::scheduler
