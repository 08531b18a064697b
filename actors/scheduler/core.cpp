// How the scheduler handles clients' messages. Nannies' messages are in core_nannies.cpp.

#include "actors/scheduler/core.hpp"

#include "actors/base/overloaded.hpp"
#include "actors/scheduler/waits/reasons.hpp"
#include "messages/wire/limits.hpp"

#include <algorithm>

namespace roost::scheduler {

namespace {

constexpr std::size_t estimates_max = 10'000;

/// An error if the task's small inputs, which are sent with it, do not fit in one message.
error too_heavy(const task& x) {
  constexpr std::size_t bytes_each = 512;
  std::uint64_t bytes = x.arguments.size();
  for (const auto* input : x.inputs())
    bytes += input->outcome().value.size() + (input->state == task_state::stored ? bytes_each : 96);
  if (bytes <= wire::task_bytes_max)
    return {};
  return limit_exceeded{{}, "the bytes of one task's small inputs", wire::task_bytes_max, bytes};
}

} // namespace

core::core(settings config)
    : config_{std::move(config)}, graph_{out, config_.lineage_bytes_max}, placement_{graph_, out},
      replication_{graph_, placement_, out}, output_{out},
      actors_{graph_,
              placement_,
              out,
              {.refusal = [this](const demand& need) { return refusal(need); },
               .cancel = [this](task& life, const char* why) { cancel(life, why); }}} {
  out.keeps_changes = !!config_.audit;
  graph_.on_forgotten = [this](object_id id) {
    actors_.forgotten(id);
    locks_.forgotten(id);
  };
  graph_.on_sent_again = [this](object_id id) { replication_.secure(id); };
  graph_.on_finished = [this](const task& done) {
    intake_.remove(*graph_.find(done.id));
    replication_.finished(done);
    overview_.record(done);
    actors_.finished(done);
    gangs_.finished(done);
  };
}

void core::client_joined(peer_id client) {
  output_.add_client(client);
  if (config_.single_host && !has_had_host_)
    unwelcomed_.push_back(client);
  else
    out.send(client, wire::welcome{});
}

void core::client_left(peer_id client, time_point now) {
  callers_.erase(client);
  actors_.client_left(client, now);
  output_.remove_client(client);
  const auto concerned = graph_.select([&](const task& x) {
    return x.id.origin == client || (x.from && x.from->tenant == client) ||
           (x.extras && !x.extras->other_clients.empty());
  });
  for (auto* x : concerned) {
    // Twice, since a submitter holds a second reference if it found its own future inside a value.
    graph_.release(client, x->id);
    graph_.release(client, x->id);
    x->sender_keeps = x->sender_keeps && x->id.origin != client;
    graph_.remove_holder(*x, client, "its client left before a nanny had it");
    if (x->state == task_state::promised && x->id.origin == client)
      graph_.fail(*x,
                  data_lost{{}, "it is the result of a call whose caller left before the answer"});
    if (x->from && x->from->tenant == client && owners_.of(*x).ends_with_client())
      cancel(*x, "its client has left");
  }
}

void core::from_client(peer_id client, wire::message&& message, time_point now) {
  std::visit(
      overloaded{
          [&](wire::submit& m) { submit(client, std::move(m)); },
          [&](wire::put& m) {
            const bool on_nanny = placement_.find_host(m.holder) != nullptr;
            const auto* x = graph_.put(std::move(m), on_nanny);
            if (x != nullptr && x->state == task_state::placing)
              replication_.secure(x->id);
          },
          [&](wire::acquire& m) {
            for (const auto id : m.ids)
              graph_.acquire(client, id);
          },
          [&](wire::release& m) {
            for (const auto id : m.ids)
              graph_.release(client, id);
          },
          [&](wire::retain& m) {
            if (m.wanted)
              graph_.acquire(scheduler_itself, m.id);
            else
              graph_.release(scheduler_itself, m.id);
          },
          [&](wire::cancel& m) {
            for (const auto id : m.ids)
              if (auto* x = graph_.find(id))
                cancel(*x, id.origin == client ? asked_by_caller
                                               : "another client or task asked for that");
          },
          [&](wire::broadcast& m) { replication_.broadcast(m.id); },
          [&](wire::locate& m) { replication_.locate(client, m); },
          [&](wire::explain& m) {
            auto reply = explanation_of(m.id, now);
            reply.request = m.request;
            out.send(client, std::move(reply));
          },
          [&](wire::ask_status& m) {
            auto reply = overview_.status(graph_, placement_, now);
            reply.actors = actors_.status();
            reply.pools = provision_.status();
            reply.request = m.request;
            out.send(client, std::move(reply));
          },
          [&](wire::restart& m) { restart(client, m, now); },
          [&](wire::resize& m) { resize(client, m); },
          [&](wire::scale& m) {
            out.send(client, wire::confirmed{m.request, provision_.scale(m)});
          },
          [&](wire::ask_room& m) { out.send(client, intake_.room_for(client, m)); },
          [&](wire::sync& m) { out.send(client, m); },
          [&](wire::event& m) { pass_event(std::move(m), now); },
          [&](wire::reply& m) { out.send(m.to, m); },
          [&](wire::join& m) { gangs_.join(client, std::move(m)); },
          [&](wire::regroup& m) { gangs_.regroup(m.member); },
          [&](wire::promise& m) { graph_.promise(m.id); },
          [&](wire::claim_lock& m) { locks_.claim(std::move(m), now); },
          [&](wire::ask_lock& m) { out.send(client, locks_.status(m, now)); },
          [&](wire::program_piece& m) { actors_.upload(client, std::move(m)); },
          [&](wire::spawn& m) { actors_.spawn(client, std::move(m), now); },
          [&](wire::look_up& m) { actors_.look_up(client, m); },
          [&](wire::stop_actor& m) { actors_.stop(m.actor, now); },
          [&](wire::ask_checkpoint& m) { actors_.send_checkpoint(client, m); },
          [&](wire::subscribe& m) {
            callers_.insert(client);
            actors_.subscribe(client, m);
          },
          [&](wire::inquiry& m) { out.send(client, overview_.answer(m, graph_, placement_, now)); },
          [&](wire::notice& m) { overview_.noticed(nullptr, m, now); },
          [&](wire::output_taken& m) { output_.taken(client, m.count); },
          [](auto&) {},
      },
      message);
}

wire::explained core::explanation_of(object_id id, time_point now) {
  if (auto actor = actors_.explain(id, now))
    return std::move(*actor);
  const auto* x = graph_.find(id);
  if (x == nullptr)
    return overview_.recall(id);
  auto reply = explain(*x, placement_, now);
  const auto* held = x->state == task_state::assigned ? placement_.find_lease(x->lease) : nullptr;
  const bool runs = held != nullptr && held->tasks.front().work == x;
  if (auto why = locks_.why_waiting(runs ? held->awaited : id, now); !why.empty())
    reply.reason = std::move(why);
  return reply;
}

std::shared_ptr<const origin> core::origin_for(peer_id client, wire::submit& request) {
  const auto tenant = request.detached ? scheduler_itself
                      : request.parent ? request.tenant
                                       : client;
  const auto* parent = graph_.find(request.parent);
  // A nested task has at least its parent's priority. Otherwise every slot that a waiting parent
  // lends would go to another parent.
  if (parent != nullptr && parent->from)
    request.spec.priority = std::max(request.spec.priority, parent->from->spec.priority);
  if (last_origin_ && last_origin_->tenant == tenant && last_origin_->parent == request.parent &&
      last_origin_->spec == request.spec)
    return last_origin_;
  auto from = std::make_shared<origin>();
  from->spec = std::move(request.spec);
  from->tenant = tenant;
  from->parent = request.parent;
  from->depth = parent != nullptr && parent->from ? parent->from->depth + 1 : 0;
  estimate_for(*from);
  return last_origin_ = std::move(from);
}

void core::estimate_for(origin& from) {
  if (estimates_.size() == estimates_max)
    estimates_.clear();
  auto& estimate = estimates_[{from.spec.environment, from.name()}];
  if (!estimate)
    estimate = std::make_shared<duration_estimate>();
  from.estimate = estimate;
}

void core::submit(peer_id client, wire::submit&& request) {
  const auto from = origin_for(client, request);
  const auto refused = from->depth > nesting_max
                           ? limit_exceeded{{}, "the nesting of tasks", nesting_max, from->depth}
                           : refusal(demand::of(*from));
  auto* parent = graph_.find(from->parent);
  for (auto& call : request.calls) {
    if (parent != nullptr && (parent->state == task_state::assigned || recovery_)) {
      auto& children = parent->extra().children;
      // Drop finished children before the list grows, since an actor may submit tasks for ever.
      if (children.size() == children.capacity()) {
        std::erase_if(children,
                      [&](auto id) { return !graph_.find(id) || !graph_.find(id)->unfinished(); });
        children.reserve(2 * children.size());
      }
      children.push_back(call.id);
    }
    const auto id = call.id;
    graph_.submit(std::move(call), from, refused ? refused : intake_.refusal(id.origin));
    intake_.add(*graph_.find(id));
  }
}

void core::pass_event(wire::event&& news, time_point now) {
  auto* x = graph_.find(news.id);
  if (x != nullptr && recovery_)
    recovery_->adopt(*x, now);
  const auto submitter = news.id.origin;
  if (x != nullptr && x->state == task_state::assigned && !x->cancel_requested &&
      news.attempt == x->usage.runs + 1 && x->submitter_holds)
    out.send(submitter, std::move(news));
  else
    out.send(news.from, wire::reply{.request = news.request, .to = news.from, .unheard = true});
}

error core::refusal(const demand& need) const {
  if (!config_.single_host || !has_had_host_)
    return {};
  if (placement_.hosts().empty())
    return host_lost{{}, last_loss_};
  // With no slots at all, tasks wait: the cluster is expected to be resized again.
  if (placement_.hosts().begin()->second.offer().slots == 0)
    return {};
  return never_fits(need, placement_);
}

void core::cancel(task& unwanted, const std::string& why) {
  if (recovery_)
    recovery_->cancel_later(unwanted.id, why);
  else
    cancel_now(unwanted, why);
}

void core::cancel_now(task& unwanted, const std::string& why) {
  if ((unwanted.state == task_state::assigned || unwanted.is_running_gang()) &&
      !unwanted.cancel_requested)
    unwanted.extra().cancel_reason = why;
  // A running task ends only when its nanny reports it, so that its processes are gone by then.
  if (unwanted.state == task_state::assigned)
    placement_.stop(unwanted);
  else if (unwanted.is_running_gang())
    gangs_.cancel(unwanted);
  else if (unwanted.unfinished())
    graph_.fail(unwanted, cancelled{{}, why});
}

void core::enqueue_ready(time_point now) {
  const bool hopeless = config_.single_host && has_had_host_ && placement_.hosts().empty();
  for (const auto id : graph_.take_ready()) {
    auto* x = graph_.find(id);
    if (x == nullptr || x->state != task_state::ready)
      continue;
    if (const auto refused = hopeless ? refusal({}) : too_heavy(*x))
      graph_.fail(*x, refused);
    else if (const auto endless = provision_.refusal(*x))
      graph_.fail(*x, endless);
    else if (x->from->is_gang())
      enqueue_gang(*x, now);
    else
      placement_.enqueue(*x);
  }
}

void core::enqueue_gang(task& gang, time_point now) {
  if (const auto size = gang.from->spec.gang.size; size > gang_size_max)
    return graph_.fail(gang, limit_exceeded{{}, "the members of a gang", gang_size_max, size});
  if (config_.single_host && has_had_host_)
    if (const auto refused = gang_never_fits(gang, placement_))
      return graph_.fail(gang, refused);
  gangs_.enqueue(gang, now);
}

std::optional<time_point> core::settle(time_point now) {
  placement_.pass_time(now);
  const auto deadlock_check = earliest(break_deadlock(now), strays_.settle(now));
  std::optional<time_point> next_dispatch;
  do {
    gangs_.conclude(now);
    enqueue_ready(now);
    gangs_.dispatch(now);
    next_dispatch = placement_.dispatch(now);
    replication_.settle();
    graph_.collect();
  } while (actors_.settle(now) || locks_.settle(now) || dismiss_drained(now) ||
           graph_.has_ready() || provision_.review(now));
  next_dispatch = earliest(next_dispatch, provision_.deadline());
  note_changes();
  return earliest(earliest(deadlock_check, next_dispatch),
                  earliest(actors_.deadline(), gangs_.deadline()));
}

void core::validate() const {
  graph_.validate();
  placement_.validate();
  gangs_.validate();
}

} // namespace roost::scheduler
