#include "actors/scheduler/core.hpp"

#include "actors/base/overloaded.hpp"
#include "actors/scheduler/graph/lasting_work.hpp"
#include "actors/scheduler/owners/side_calls.hpp"
#include "actors/scheduler/waits/planner.hpp"
#include "actors/scheduler/waits/reasons.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roost::scheduler {

core::core(settings config) : config_{std::move(config)} {
  out.keeps_changes = !!config_.audit;
  graph_.on_forgotten = [this](object_id id) {
    actors_.supervision().forgotten(id);
    locks_.forgotten(id);
    queues_.forgotten(id);
  };
  attempts_.on_cleanup = [this](wire::output&& piece) { output_.announce(std::move(piece)); };
  graph_.on_sent_again = [this](object_id id) { replication_.secure(id); };
  graph_.on_finished = [this](const task& done) {
    submissions_.accounts().remove(*graph_.find(done.id));
    replication_.finished(done);
    overview_.record(done);
    actors_.supervision().finished(done);
    gangs_.finished(done);
  };
}

void core::client_joined(peer_id client) {
  output_.add_client(client);
  membership_.welcome(client);
}

void core::client_left(peer_id client, time_point now) {
  callers_.remove(client);
  actors_.client_left(client, now);
  output_.remove_client(client);
  overview_.client_left(client);
  waits_.report(wait_graph::waiter_of(client), {}, now);
  queues_.client_left(client);
  std::optional<std::unordered_set<const task*>> lasting; // Most clients have no task to cancel.
  const auto concerned = graph_.select([&](const task& x) {
    return x.id.origin == client || (x.from && x.from->tenant == client) ||
           (x.extras && !x.extras->other_clients.empty());
  });
  if (std::ranges::any_of(concerned, [&](const task* x) {
        return x->unfinished() && x->from && x->from->tenant == client;
      }))
    lasting = lasting_work(graph_);
  for (auto* x : concerned) {
    // Twice, since a submitter holds a second reference if it found its own future inside a value.
    graph_.release(client, x->id);
    graph_.release(client, x->id);
    x->sender_keeps = x->sender_keeps && x->id.origin != client;
    graph_.remove_holder(*x, client, "its client left before a nanny had it");
    if (x->state == task_state::promised && x->id.origin == client)
      graph_.fail(*x,
                  data_lost{{}, "it is the result of a call whose caller left before the answer"});
    if (x->from && x->from->tenant == client && owners_.of(*x).ends_with_client() &&
        !(lasting && lasting->contains(x)))
      attempts_.cancel(*x, "its client has left");
  }
}

void core::from_client(peer_id client, wire::message&& message, time_point now) {
  std::visit(
      overloaded{
          [&](wire::submit& m) { submissions_.submit(client, std::move(m), is_recovering()); },
          [&](wire::put& m) { put(std::move(m)); },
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
                attempts_.cancel(*x, id.origin == client ? asked_by_caller
                                                         : "another client or task asked for that");
          },
          [&](wire::outlive& m) { outlive(client, m); },
          [&](wire::retry& m) { retry(client, m); },
          [&](wire::broadcast& m) { replication_.broadcast(m.id); },
          [&](wire::locate& m) { replication_.locate(client, m); },
          [&](wire::explain& m) {
            auto reply = explanation_of(m.id, now);
            reply.request = m.request;
            out.send(client, std::move(reply));
          },
          [&](wire::ask_status& m) {
            auto reply = overview_.status(graph_, placement_, now);
            reply.actors = actors_.directory().status();
            reply.pools = provision_.status();
            reply.request = m.request;
            out.send(client, std::move(reply));
          },
          [&](wire::restart& m) { restart(client, m, now); },
          [&](wire::resize& m) { resize(client, m); },
          [&](wire::scale& m) {
            out.send(client, wire::confirmed{m.request, provision_.scale(m)});
          },
          [&](wire::ask_room& m) { out.send(client, submissions_.accounts().room_for(client, m)); },
          [&](wire::sync& m) { out.send(client, m); },
          [&](wire::event& m) { pass_event(std::move(m), now); },
          [&](wire::reply& m) { out.send(m.to, m); },
          [&](wire::join& m) { gangs_.join(client, std::move(m), now); },
          [&](wire::advance& m) {
            gangs_.advance(m, now);
            if (m.request != 0)
              out.send(client, wire::confirmed{m.request});
          },
          [&](wire::failing& m) { gangs_.failing(m, now); },
          [&](wire::readings& m) { gangs_.take_readings(m); },
          [&](wire::regroup& m) { gangs_.regroup(m.member); },
          [&](wire::promise& m) { graph_.promise(m.id, m.actor); },
          [&](wire::waiting& m) {
            m.lease = 0;
            m.client = client;
            waits_.report(wait_graph::waiter_of(client), std::move(m), now);
          },
          [&](wire::claim_lock& m) { locks_.claim(std::move(m), now); },
          [&](wire::ask_lock& m) { out.send(client, locks_.status(m, now)); },
          [&](wire::queue_request& m) { queues_.request(std::move(m)); },
          [&](wire::withdraw& m) { queues_.withdraw(m); },
          [&](wire::program_piece& m) { actors_.programs().upload(client, std::move(m)); },
          [&](wire::spawn& m) { actors_.spawn(client, std::move(m), now); },
          [&](wire::look_up& m) { actors_.directory().look_up(client, m); },
          [&](wire::stop_actor& m) { stop_actor(m, now); },
          [&](wire::ask_checkpoint& m) { actors_.send_checkpoint(client, m); },
          [&](wire::subscribe& m) { subscribe(client, m); },
          [&](wire::inquiry& m) {
            if (!surveys_.take(client, m, now))
              out.send(client, overview_.answer(m, graph_, placement_, now));
          },
          [&](wire::notice& m) { overview_.noticed(client, nullptr, m, now); },
          [&](wire::output_taken& m) { output_.taken(client, m.count); },
          [](auto&) {},
      },
      message);
}

void core::from_nanny(peer_id nanny, wire::message&& message, time_point now) {
  if (auto* offer = std::get_if<wire::offer>(&message))
    return membership_.host_joined(nanny, *offer, now);
  auto* where = placement_.find_host(nanny);
  if (where == nullptr || (recovery_ && recovery_->replays(nanny, message, now)))
    return;
  std::visit(overloaded{
                 [&](wire::report& m) { attempts_.report(nanny, std::move(m), now); },
                 [&](wire::returned& m) { attempts_.returned(nanny, m, now); },
                 [&](wire::waiting& m) { task_waits(nanny, std::move(m), now); },
                 [&](wire::holdup& m) { waits_.held_up(std::move(m)); },
                 [&](wire::stored& m) { replication_.stored(nanny, m.id); },
                 [&](wire::actor_up& m) { actors_.supervision().came_up(m.incarnation, now); },
                 [&](wire::checkpoint& m) { actors_.keep_checkpoint(nanny, std::move(m)); },
                 [&](wire::answer& m) { callers_.pass_answer(nanny, std::move(m)); },
                 [&](wire::confirmed& m) { orders_.confirm(nanny, m.request); },
                 [&](wire::drain&) { membership_.drain(*where); },
                 [&](wire::load& m) { where->load = m; },
                 [&](wire::not_stored& m) { replication_.not_stored(nanny, m); },
                 [&](wire::notice& m) { overview_.noticed(nanny, where, m, now); },
                 [&](wire::findings& m) { surveys_.answered(nanny, m); },
                 [&](wire::output& m) { pass_output(*where, std::move(m), now); },
                 [](auto&) {},
             },
             message);
}

void core::put(wire::put&& request) {
  const auto size = request.outcome.value.size();
  if (const auto limit = 2 * config_.intake_bytes_max;
      size > wire::tiny_bytes_max && graph_.small_bytes() + size > limit)
    request.outcome = {.error = limit_exceeded{{.task = request.id},
                                               "the bytes of small values in the scheduler",
                                               limit,
                                               graph_.small_bytes() + size}};
  const bool on_nanny = placement_.find_host(request.holder) != nullptr;
  const auto* x = graph_.put(std::move(request), on_nanny);
  if (x != nullptr && x->state == task_state::placing)
    replication_.secure(x->id);
}

void core::outlive(peer_id client, const wire::outlive& order) {
  for (const auto id : order.ids)
    if (auto* x = graph_.find(id); x != nullptr && x->unfinished()) {
      x->extra().outlives_client = true;
      graph_.touch(*x);
    }
  if (order.request == 0)
    return;
  wire::confirmed reply{order.request};
  for (const auto* x : lasting_work(graph_))
    if (x->state == task_state::placing && x->id.origin == client)
      reply.error = wait_timed_out{{.task = x->id}, {}, "no nanny has stored this value yet"};
  out.send(client, std::move(reply));
}

void core::retry(peer_id client, const wire::retry& order) {
  wire::confirmed reply{order.request};
  for (const auto id : order.ids)
    if (auto* x = graph_.find(id); x != nullptr && !reply.error)
      reply.error = graph_.retry(*x);
  out.send(client, std::move(reply));
}

void core::subscribe(peer_id client, const wire::subscribe& request) {
  callers_.add(client);
  if (request.slot.empty())
    return actors_.directory().subscribe(client, request);
  auto news = route_side_call(request, graph_, placement_);
  if (!news.ended)
    attempts_.cancel(*graph_.find(request.replaced), "it runs beside the slot's task instead");
  out.send(client, std::move(news));
}

void core::stop_actor(const wire::stop_actor& order, time_point now) {
  actors_.supervision().stop(order.actor, now);
  const auto* life = graph_.find(actors_.directory().facts_of(order.actor).incarnation);
  if (order.at_once && life != nullptr && life->state == task_state::assigned)
    out.send(placement_.leases().at(life->lease).where->id(),
             wire::stop{life->lease, life->id, true});
}

void core::task_waits(peer_id nanny, wire::waiting&& report, time_point now) {
  auto* held = attempts_.lease_of(nanny, report.lease);
  if (held == nullptr)
    return;
  stalls_.wait_reported(*held, report, now);
  placement_.lend(*held, report.lends_slot, report.memory_bytes);
  waits_.report(held->tasks.front().work->id, std::move(report), now);
}

std::vector<const task*> core::waiting_gangs() const {
  std::vector<const task*> all;
  for (const auto& each : gangs_.waiting())
    all.push_back(each.whole);
  return all;
}

wire::explained core::explanation_of(object_id id, time_point now) {
  if (auto actor = actors_.directory().explain(id, explainer_, now))
    return std::move(*actor);
  const auto* x = graph_.find(id);
  return x != nullptr ? explainer_.explain(*x, now) : overview_.recall(id);
}

void core::pass_output(const host& where, wire::output&& piece, time_point now) {
  const wire::output_credit credit{piece.worker, piece.bytes.size() + piece.record.size()};
  auto* from = graph_.find(piece.id);
  if (piece.is_cleanup) {
    if (from != nullptr && from->state == task_state::assigned)
      from->extra().cleanup = std::move(piece.record);
    return out.send(where.id(), credit);
  }
  overview_.printed(where, from, piece, placement_, now);
  gangs_.relabel(piece);
  output_.pass_on(where.id(), credit, std::move(piece));
}

void core::pass_event(wire::event&& news, time_point now) {
  auto* x = graph_.find(news.id);
  if (x != nullptr && recovery_)
    recovery_->adopt(*x, now);
  gangs_.relabel(news, now);
  const auto submitter = news.id.origin;
  if (x != nullptr && x->state == task_state::assigned && !x->cancel_requested &&
      news.attempt == x->usage.runs + 1 && x->submitter_holds)
    out.send(submitter, std::move(news));
  else
    out.send(news.from, wire::reply{.request = news.request, .to = news.from, .unheard = true});
}

void core::restart(peer_id client, const wire::restart& order, time_point now) {
  for (const auto& each : actors_.directory().status())
    if (each.depth == 0)
      actors_.supervision().stop(each.id, now);
  const auto unfinished =
      graph_.select([&](const task& x) { return x.from && owners_.of(x).ends_with_client(); });
  for (auto* x : unfinished)
    attempts_.cancel(*x, "the cluster was restarted");
  orders_.pass_on(client, order);
}

void core::resize(peer_id client, const wire::resize& order) {
  const auto refuse = [&](const std::string& why) {
    out.send(client, wire::confirmed{order.request, invalid_request{{}, why}});
  };
  if (!config_.single_host || placement_.hosts().size() != 1)
    return refuse("only a local cluster can be resized, and only while it has one nanny");
  if (order.slots > slots_max)
    return refuse(fmt::format("a nanny has at most {} workers, not {}", slots_max, order.slots));
  placement_.resize(*placement_.find_host(placement_.hosts().begin()->first), order.slots);
  // With no slots at all, tasks wait: the cluster is expected to be resized again.
  for (auto* x : graph_.select([](const task& each) { return each.from && each.unfinished(); }))
    if (order.slots > 0 && x->unfinished() && !x->is_under_way())
      if (const auto refused = planner::of(*x).misfit(*x, placement_))
        graph_.fail(*x, refused);
  orders_.pass_on(client, order);
}

std::optional<time_point> core::settle(time_point now) {
  placement_.pass_time(now);
  const auto deadlock_check = earliest(deadlocks_.settle(now), strays_.settle(now));
  stalls_.settle(now);
  if (!recovery_)
    gangs_.review(now);
  std::optional<time_point> next_dispatch;
  do {
    gangs_.conclude(now);
    submissions_.enqueue_ready(now);
    budgets_.revise();
    gangs_.dispatch(now);
    next_dispatch = placement_.dispatch(now);
    replication_.settle();
    graph_.collect();
  } while (actors_.supervision().settle(now) || locks_.settle(now) || queues_.settle() ||
           membership_.dismiss_drained(now) || graph_.has_ready() || provision_.review(now));
  next_dispatch = earliest(next_dispatch, provision_.deadline());
  next_dispatch = earliest(next_dispatch, stalls_.deadline(gangs_.has_waiting()));
  next_dispatch = earliest(next_dispatch, surveys_.settle(now));
  note_changes();
  return earliest(earliest(deadlock_check, next_dispatch),
                  earliest(actors_.supervision().deadline(), gangs_.deadline()));
}

void core::validate() const {
  graph_.validate();
  placement_.validate();
  gangs_.validate();
}

void core::restore(const journal::image& saved, time_point now) {
  out.keeps_changes = true;
  persistence_.restore(saved, [this](origin& from) { submissions_.estimate_for(from); }, now);
  recovery_.emplace(graph_, placement_, replication_, owners_, out,
                    [this](const host& where, task& ran, wire::report&& result, time_point then) {
                      attempts_.end_run(where, where.offer().name, ran, std::move(result), then);
                    });
  for (auto* x : graph_.select([](const task& each) { return !each.available(); }))
    submissions_.accounts().add(*x);
  graph_.resume_waiting();
}

void core::save(journal::changes& to) {
  note_changes();
  persistence_.save(to);
}

void core::note_changes() {
  if (config_.audit)
    std::ranges::for_each(out.changes, config_.audit);
  persistence_.note(out.changes);
  out.changes.clear();
}

void core::host_returned(peer_id nanny, wire::resume&& state, time_point now) {
  membership_.add_host(nanny, state.offer, now);
  recovery_->host_returned(nanny, std::move(state), now);
}

void core::recovered(bool nannies_are_missing, time_point now) {
  for (const auto& [id, why] : recovery_->take_cancellations())
    if (auto* x = graph_.find(id)) {
      // To cancel an output is to cancel the task that makes it, which a nanny may be running.
      recovery_->adopt(x->producer() != nullptr ? *x->producer() : *x, now, true);
      attempts_.cancel_now(*x, why);
    }
  gangs_.conclude(now);
  recovery_->find_objects(strays_, now);
  recovery_->find_tasks(nannies_are_missing, now);
  const auto hosts = recovery_->take_hosts();
  recovery_.reset();
  for (const auto& [nanny, state] : hosts) {
    for (const auto& each : state.waits)
      from_nanny(nanny, each, now);
    if (state.draining)
      from_nanny(nanny, wire::drain{}, now);
  }
  orders_.keep_only([&](peer_id nanny) { return hosts.contains(nanny); });
  persistence_.resume_questions();
}

} // namespace roost::scheduler
