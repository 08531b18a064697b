#include "tests/simulation/simulated_cluster.hpp"

namespace roost::simulation {

using namespace std::chrono_literals;

simulated_cluster::simulated_cluster(std::uint64_t seed)
    : time{seed}, work{time, [this](wire::message message) {
                         client_.up.send([this, message = std::move(message)]() mutable {
                           scheduler_.from_client(workload::client, std::move(message), time.now());
                           settle();
                         });
                       }} {
  scheduler_.client_joined(workload::client);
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
      id, simulated_host::surroundings{time, work, to_scheduler, fetch});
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
      settle();
    });
  });
  time.after(time.up_to(200ms), [this] { add_host(); });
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
    else
      hosts_.at(sent.to).down.send(
          [this, sent]() mutable { hosts_.at(sent.to).host->receive(std::move(sent.message)); });
  }
}

void simulated_cluster::run_to_the_end() {
  const auto limit = time.now() + 5min;
  while (time.step())
    require(time.now() < limit, "the cluster never comes to rest");
  require(work.finished(), "some work never ended");
  work.check(hosts_were_lost_);
  scheduler_.validate();

  work.release_all();
  while (time.step())
    require(time.now() < limit, "the cluster never comes to rest");
  require(scheduler_.tasks().tasks().empty(), "the scheduler keeps a task that nobody holds");
  for (const auto& [id, each] : hosts_)
    require(!each.host->alive() || each.host->holds_nothing(), "a nanny keeps something");
}

} // namespace roost::simulation
