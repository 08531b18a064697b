#include "tests/simulation/simulated_cluster.hpp"

namespace roost::simulation {

using namespace std::chrono_literals;

simulated_cluster::peer::peer(simulated_cluster& cluster, const peer_info& self)
    : process{cluster.time, self,
              [&cluster] {
                auto& latest = cluster.lives_.back().process;
                return latest.alive() ? &latest : nullptr;
              }},
      calls{cluster.time}, answers{cluster.time}, cluster_{cluster},
      resumer_{*this, self.kind, [this](wire::resume& state) {
                 if (host)
                   host->describe(state);
               }} {
  process.run(resumer_);
}

void simulated_cluster::peer::start(hub& to) {
  hub_ = &to;
  scheduler_ = to.dial({});
}

void simulated_cluster::peer::send(wire::message message) {
  hub_->send(scheduler_, std::move(message));
}

void simulated_cluster::peer::received(channel_id /*channel*/, wire::message&& message,
                                       std::span<const std::byte> /*payload*/) {
  welcomed = welcomed || std::holds_alternative<wire::welcome>(message);
  receive(std::move(message));
}

void simulated_cluster::peer::closed(channel_id /*channel*/, const error& reason) {
  require(host && (!welcomed || host->draining()), "a peer was given up: " + reason.message());
  if (!host->draining())
    cluster_.time.after(1ms, [&all = cluster_] { all.add_host(); });
  cluster_.hosts_were_lost_ = true;
  host->die();
  process.die();
}

simulated_cluster::scheduler_life::scheduler_life(timeline& clock,
                                                  const scheduler_settings& settings)
    : process{clock, {peer_kind::scheduler}, {}}, scheduler{make_scheduler(settings)} {}

simulated_cluster::simulated_cluster(std::uint64_t seed, bool has_journal)
    : time{seed}, work{time, [this](wire::message m) { client_.send(std::move(m)); }},
      actors{time, [this](wire::message m) { from_caller(std::move(m)); }},
      gangs{time, [this](wire::message m) { ganger_.send(std::move(m)); }},
      has_journal_{has_journal} {
  const auto audit = [this](const scheduling::persist& x) {
    using enum scheduling::persist::change;
    if (x.what == finished)
      require(recorded_.insert(x.id).second, "an outcome was recorded twice");
    else if (x.what != other)
      recorded_.erase(x.id);
  };
  settings_ = {.policy = {.lineage_bytes_max = 1 << 30, .audit = audit}, .open = [](hub&) {}};
  client_.receive = [this](wire::message&& m) { work.receive(m); };
  caller_.receive = [this](wire::message&& m) { actors.receive(std::move(m)); };
  ganger_.receive = [this](wire::message&& m) { gangs.receive(m); };
  start_scheduler();
}

void simulated_cluster::start_scheduler() {
  recorded_.clear(); // Across a restart, it is the clients that would notice.
  auto& life = lives_.emplace_back(time, settings_);
  life.process.settled = [this] {
    if (time.one_in(16) && !scheduler().is_recovering())
      scheduler().validate();
  };
  life.process.sent = [this](const wire::message& message) {
    fingerprint_ = fingerprint_ * 31 + message.index() +
                   static_cast<std::uint64_t>(time.now().time_since_epoch().count());
  };
  life.process.ended = [this] {
    disk_.tear();
    time.after(time.up_to(100ms), [this] { start_scheduler(); });
  };
  if (has_journal_)
    life.process.run(life.keeper.emplace(*life.scheduler, disk_, 500ms));
  else
    life.process.run(*life.scheduler);
}

/// A client that has had no welcome has not connected yet, as far as its program knows.
bool simulated_cluster::may_restart() const {
  return client_.welcomed && caller_.welcomed && ganger_.welcomed;
}

void simulated_cluster::kill_scheduler() {
  if (may_restart())
    lives_.back().process.die();
}

void simulated_cluster::fail_a_write() {
  if (may_restart())
    disk_.fail_next_write();
}

void simulated_cluster::from_caller(wire::message message) {
  const auto* calls = std::get_if<wire::invoke>(&message);
  if (calls == nullptr)
    return caller_.send(std::move(message));
  auto& callee = hosts_.at(calls->nanny.peer);
  callee.calls.send([&callee, message] { callee.host->receive(message); });
}

void simulated_cluster::add_host() {
  const peer_id id = 100 + hosts_.size();
  auto& added = hosts_.try_emplace(id, *this, peer_info{peer_kind::nanny, id}).first->second;
  const auto to_caller = [this, &added](wire::message answer) {
    added.answers.send([this, answer = std::move(answer)] { actors.receive(answer); });
  };
  const auto fetch = [this](peer_id holder, object_id object) {
    return hosts_.at(holder).host->value_of(object);
  };
  added.host = std::make_unique<simulated_host>(
      id, simulated_host::surroundings{time, work,
                                       [&added](wire::message m) { added.send(std::move(m)); },
                                       actors, gangs, to_caller, fetch});
  added.receive = [&added](wire::message&& m) { added.host->receive(std::move(m)); };
}

simulated_cluster::peer& simulated_cluster::some_host() {
  return hosts_.at(100 + time.below(hosts_.size()));
}

void simulated_cluster::kill_some_worker() {
  some_host().host->kill_some_worker();
}

void simulated_cluster::lose_some_host() {
  if (auto& lost = some_host(); lost.host->alive()) {
    hosts_were_lost_ = true;
    lost.host->die();
    lost.process.die();
    time.after(time.up_to(200ms), [this] { add_host(); });
  }
}

void simulated_cluster::drain_some_host() {
  if (auto& leaving = *some_host().host; leaving.alive()) {
    hosts_were_lost_ = true;
    leaving.drain();
    time.after(time.up_to(200ms), [this] { add_host(); });
  }
}

void simulated_cluster::run_to_the_end() {
  // Nannies never stop measuring their workers, so there is no last event to wait for.
  time.run_for(14s);
  require(work.finished(), "some work never ended");
  work.check(hosts_were_lost_);
  actors.check();
  gangs.check(hosts_were_lost_);
  for (const auto& each : scheduler().actors().status())
    require(each.state == "running", "an actor or supervisor is " + each.state + " for good");
  scheduler().validate();

  work.release_all();
  actors.release_all();
  gangs.release_all();
  time.run_for(12s);
  require(scheduler().actors().status().empty(), "an actor outlives its handles");
  require(scheduler().tasks().tasks().empty(), "the scheduler keeps a task that nobody holds");
  for (const auto& [id, each] : hosts_)
    require(!each.host->alive() || each.host->holds_nothing(), "a nanny keeps something");
  const auto left = disk_.contents();
  require(left[journal::table::objects].empty() && left[journal::table::trees].empty(),
          "the journal keeps something");
}

} // namespace roost::simulation
