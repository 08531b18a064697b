#include "tests/simulation/simulated_cluster.hpp"

namespace roost::simulation {

using namespace std::chrono_literals;

simulated_cluster::simulated_cluster(std::uint64_t seed)
    : time{seed}, work{time,
                       [this](wire::message message) {
                         client_.up.send([this, message = std::move(message)]() mutable {
                           scheduler_.from_client(workload::client, std::move(message), time.now());
                           settle();
                         });
                       }},
      actors{time, [this](wire::message message) { from_caller(std::move(message)); }} {
  scheduler_.client_joined(workload::client);
  scheduler_.client_joined(actor_workload::client);
}

void simulated_cluster::from_caller(wire::message message) {
  if (const auto* calls = std::get_if<wire::invoke>(&message)) {
    auto& callee = hosts_.at(calls->nanny.peer);
    return callee.calls.send([&callee, message] { callee.host->receive(message); });
  }
  caller_.up.send([this, message = std::move(message)]() mutable {
    scheduler_.from_client(actor_workload::client, std::move(message), time.now());
    settle();
  });
}

void simulated_cluster::to_caller(ordered_link& by, wire::message message) {
  by.send([this, message = std::move(message)] { actors.receive(message); });
}

void simulated_cluster::add_host() {
  const peer_id id = 100 + hosts_.size();
  auto& added = hosts_.try_emplace(id, time).first->second;
  const auto to_scheduler = [this, id, &added](wire::message message) {
    added.up.send([this, id, message = std::move(message)]() mutable {
      scheduler_.from_nanny(id, std::move(message), time.now());
      settle();
    });
  };
  const auto fetch = [this](peer_id holder, object_id object) {
    return hosts_.at(holder).host->value_of(object);
  };
  added.host = std::make_unique<simulated_host>(
      id, simulated_host::surroundings{
              time, work, to_scheduler, actors,
              [this, &added](wire::message answer) { to_caller(added.answers, std::move(answer)); },
              fetch});
}

simulated_cluster::member& simulated_cluster::some_member() {
  return hosts_.at(100 + time.below(hosts_.size()));
}

void simulated_cluster::kill_some_worker() {
  some_member().host->kill_some_worker();
}

void simulated_cluster::lose_some_host() {
  const peer_id id = 100 + time.below(hosts_.size());
  auto& lost = hosts_.at(id);
  if (!lost.host->alive())
    return;
  hosts_were_lost_ = true;
  lost.host->die();
  time.after(time.up_to(100ms), [this, id, &lost] {
    lost.up.send([this, id] {
      scheduler_.nanny_lost(id, "it fell silent", time.now());
      to_caller(caller_.down, wire::peer_gone{id});
      settle();
    });
  });
  time.after(time.up_to(200ms), [this] { add_host(); });
}

void simulated_cluster::drain_some_host() {
  if (auto& leaving = *some_member().host; leaving.alive()) {
    hosts_were_lost_ = true;
    leaving.drain();
    time.after(time.up_to(200ms), [this] { add_host(); });
  }
}

void simulated_cluster::settle() {
  alarm_.set(scheduler_.settle(time.now()));
  if (time.one_in(8))
    scheduler_.validate();
  for (const auto& [what, id] : std::exchange(scheduler_.out.changes, {})) {
    if (what == scheduling::persist::change::finished)
      require(recorded_.insert(id).second, "an outcome was recorded twice");
    else
      recorded_.erase(id);
  }
  for (auto& sent : std::exchange(scheduler_.out.messages, {})) {
    fingerprint_ = fingerprint_ * 31 + sent.to + sent.message.index() +
                   static_cast<std::uint64_t>(time.now().time_since_epoch().count());
    if (sent.to == workload::client)
      client_.down.send([this, message = std::move(sent.message)] { work.receive(message); });
    else if (sent.to == actor_workload::client)
      to_caller(caller_.down, std::move(sent.message));
    else if (hosts_.contains(sent.to))
      hosts_.at(sent.to).down.send(
          [this, sent]() mutable { hosts_.at(sent.to).host->receive(std::move(sent.message)); });
  }
  for (const auto& dismissed : std::exchange(scheduler_.out.dismissals, {})) {
    hosts_.at(dismissed.nanny).host->die();
    to_caller(caller_.down, wire::peer_gone{dismissed.nanny});
  }
}

void simulated_cluster::run_to_the_end() {
  // Nannies never stop measuring their workers, so there is no last event to wait for.
  const auto run_for = [this](nanoseconds span) {
    for (const auto end = time.now() + span; time.now() < end && time.step();) {
    }
  };
  run_for(12s);
  require(work.finished(), "some work never ended");
  work.check(hosts_were_lost_);
  actors.check();
  for (const auto& each : scheduler_.actors().status())
    require(each.state == "running", "an actor or supervisor is " + each.state + " for good");
  scheduler_.validate();

  work.release_all();
  actors.release_all();
  run_for(5s);
  require(scheduler_.actors().status().empty(), "an actor outlives its handles");
  require(scheduler_.tasks().tasks().empty(), "the scheduler keeps a task that nobody holds");
  for (const auto& [id, each] : hosts_)
    require(!each.host->alive() || each.host->holds_nothing(), "a nanny keeps something");
}

} // namespace roost::simulation
