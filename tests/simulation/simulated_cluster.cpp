#include "tests/simulation/simulated_cluster.hpp"

#include <algorithm>

namespace roost::simulation {

using namespace std::chrono_literals;
using pool::batch_job_state;

namespace {

constexpr peer_id steady_client = 1;
constexpr peer_id doomed_client = 4;
constexpr peer_id scheduler_id = 99;
constexpr peer_id first_host = 100;
/// For peers to come back to a new scheduler. All the short faults of a run add up to less.
constexpr nanoseconds patience = 1500ms;
constexpr nanoseconds short_fault = 60ms;

} // namespace

simulated_cluster::simulated_cluster(std::uint64_t seed, layout plan)
    : time{seed}, work{time, steady_client,
                       [this](wire::message m) { clients_.at(steady_client).send(std::move(m)); }},
      doomed_work{time, doomed_client,
                  [this](wire::message m) { clients_.at(doomed_client).send(std::move(m)); }},
      actors{time, [this](wire::message m) { from_caller(std::move(m)); }},
      gangs{time,
            [this](wire::message m) { clients_.at(gang_workload::client).send(std::move(m)); }},
      generators{
          time,
          [this](wire::message m) { clients_.at(generator_workload::client).send(std::move(m)); }},
      plan_{plan} {
  const auto audit = [this](const scheduler::persist& x) {
    using enum scheduler::persist::change;
    if (x.what == finished)
      require(recorded_.insert(x.id).second, "an outcome was recorded twice");
    else if (x.what != other)
      recorded_.erase(x.id);
  };
  settings_ = {.policy = {.lineage_bytes_max = 1 << 30, .audit = audit},
               .open = [this](hub&) { start_pool(lives_.back()); }};
  const auto add_client = [this](peer_id id, auto& load) {
    clients_.try_emplace(id, time, id, listeners(),
                         [&load](wire::message&& m) { load.receive(std::move(m)); });
  };
  add_client(steady_client, work);
  add_client(doomed_client, doomed_work);
  add_client(actor_workload::client, actors);
  add_client(gang_workload::client, gangs);
  add_client(generator_workload::client, generators);
  site_.started = [this](job& x) {
    hosts_were_lost_ = hosts_were_lost_ || site_.has_twin(x);
    add_host(&x);
  };
  site_.stopped = [this](job& x) {
    hosts_were_lost_ = hosts_were_lost_ || site_.has_twin(x);
    for (const auto& [id, its] : jobs_)
      if (its == &x)
        hosts_.at(id).process.die();
  };
  start_scheduler();
  time.strike(plan.is_pooled ? 0 : plan.hosts, 10ms, [this] { add_host(); });
}

simulated_process::directory simulated_cluster::listeners() {
  return [this](peer_id id) { return id == 0 ? &lives_.back().process : &hosts_.at(id).process; };
}

void simulated_cluster::from_caller(wire::message message) {
  if (const auto* calls = std::get_if<wire::invoke>(&message))
    hosts_.at(calls->nanny.peer).invoke(*calls);
  else
    clients_.at(actor_workload::client).send(std::move(message));
}

// The scheduler.

simulated_cluster::scheduler_life::scheduler_life(timeline& clock,
                                                  const scheduler_settings& settings)
    : process{clock, {peer_kind::scheduler, scheduler_id}, {}}, scheduler{make_scheduler(settings)},
      pool_alarm{clock, [this] { process.act([] {}); }} {}

void simulated_cluster::start_scheduler() {
  recorded_.clear(); // Across a restart, it is the clients that would notice.
  auto& life = lives_.emplace_back(time, settings_);
  life.process.settled = [this, &life] {
    if (scheduler().is_recovering())
      return;
    if (time.one_in(16))
      scheduler().validate();
    tend_pool(life);
  };
  life.process.sent = [this](const wire::message& message) {
    // After a restart, a pool may find more jobs than its maximum, and drain a busy one.
    hosts_were_lost_ = hosts_were_lost_ || (lives_.size() > 1 && is_one_of<wire::drain>(message));
    fingerprint_ = fingerprint_ * 31 + message.index() +
                   static_cast<std::uint64_t>(time.now().time_since_epoch().count());
  };
  life.process.ended = [this] {
    disk_.tear();
    time.after(time.up_to(100ms), [this] { start_scheduler(); });
  };
  if (plan_.has_journal)
    life.process.run(life.recorder.emplace(*life.scheduler, disk_, patience));
  else
    life.process.run(*life.scheduler);
}

void simulated_cluster::start_pool(scheduler_life& life) {
  if (!plan_.is_pooled)
    return;
  const pool::request wanted{.name = "p",
                             .system = pool::batch_systems().at("slurm"),
                             .maximum = plan_.hosts,
                             .slots = simulated_workers::slots,
                             .offered_memory = host_memory,
                             .waits = {.idle = 1s, .start = 5s, .command = 1s, .poll = 2s}};
  const auto goes_wrong = [this] {
    return commands_to_fail_ > 0 && time.one_in(2) && commands_to_fail_-- > 0;
  };
  life.pool.emplace(
      simulated_pool_actor::surroundings{time, site_, goes_wrong,
                                         [&life](auto event) { life.process.act(event); }},
      scheduler().supply().add(wanted, "token", static_cast<std::uint32_t>(lives_.size() << 16)));
}

void simulated_cluster::tend_pool(scheduler_life& life) {
  if (!life.pool)
    return;
  life.pool_alarm.set(life.pool->settle());
  const auto& todo = scheduler().supply().pools().front().out;
  if (!todo.drains.empty() || !todo.dismissals.empty())
    life.pool_alarm.set(time.now());
}

// The hosts.

void simulated_cluster::add_host(job* inside, peer_id previous) {
  const peer_id id = first_host + hosts_.size();
  wire::offer offer{.name = "host" + std::to_string(id), .previous = previous};
  if (inside != nullptr) {
    jobs_[id] = inside;
    offer.pool = "p";
    offer.name = offer.batch_job = inside->seen.name;
  }
  const auto script_of = [this](task_id task) -> script& {
    return (task.origin == steady_client ? work : doomed_work).script_of(task);
  };
  const auto to_caller = [this](const wire::message& answer) {
    clients_.at(actor_workload::client).process.act([=, this] { actors.receive(answer); });
  };
  hosts_.try_emplace(
      id, id, offer,
      simulated_host::surroundings{time,
                                   listeners(),
                                   {script_of, actors, gangs, generators},
                                   to_caller,
                                   [this, id](const error& reason) { replace(id, reason); }});
}

/// A nanny that its scheduler has given up starts again empty, unless it was to end.
void simulated_cluster::replace(peer_id gone, const error& reason) {
  const auto& host = hosts_.at(gone);
  auto* inside = jobs_.contains(gone) ? jobs_.at(gone) : nullptr;
  require(!host.welcomed() || host.draining() || host.is_cut_off() ||
              (inside != nullptr && site_.has_twin(*inside)),
          "a host was given up: " + reason.message());
  if (!host.draining() && !reason.is<cancelled>()) {
    hosts_were_lost_ = true;
    add_host(inside, gone);
  } else if (inside != nullptr) {
    site_.enter(*inside, batch_job_state::ended);
  }
}

// The faults.

simulated_host* simulated_cluster::some_host() {
  auto* found = hosts_.empty() ? nullptr : &hosts_.at(first_host + time.below(hosts_.size()));
  return found != nullptr && found->process.alive() ? found : nullptr;
}

simulated_process& simulated_cluster::some_process() {
  if (auto* host = time.one_in(2) ? some_host() : nullptr)
    return host->process;
  return time.one_in(2) ? lives_.back().process
                        : clients_.at(1 + time.below(clients_.size())).process;
}

void simulated_cluster::kill_some_worker() {
  if (auto* host = some_host())
    host->kill_some_worker();
}

void simulated_cluster::lose_some_host() {
  auto* lost = some_host();
  if (lost == nullptr)
    return;
  hosts_were_lost_ = true;
  lost->process.die();
  if (!plan_.is_pooled)
    return time.after(time.up_to(200ms), [this] { add_host(); });
  for (const auto& [id, its] : jobs_)
    if (&hosts_.at(id) == lost)
      return site_.enter(*its,
                         time.one_in(2) ? batch_job_state::preempted : batch_job_state::queued);
}

void simulated_cluster::drain_some_host() {
  if (auto* leaving = some_host()) {
    hosts_were_lost_ = true;
    leaving->process.act([leaving] { leaving->drain(); });
    if (!plan_.is_pooled)
      time.after(time.up_to(200ms), [this] { add_host(); });
  }
}

void simulated_cluster::cut_off_some_host() {
  if (auto* host = some_host()) {
    hosts_were_lost_ = true;
    host->cut_off(time.up_to(500ms));
  }
}

bool simulated_cluster::may_restart() const {
  return std::ranges::all_of(
      clients_, [](const auto& x) { return x.second.welcomed() || !x.second.process.alive(); });
}

void simulated_cluster::kill_scheduler() {
  if (may_restart())
    lives_.back().process.die();
}

void simulated_cluster::fail_a_write() {
  if (may_restart())
    disk_.fail_next_write();
}

void simulated_cluster::kill_a_client() {
  clients_.at(doomed_client).process.die();
}

void simulated_cluster::reset_some_channel() {
  some_process().reset_some_channel();
}

void simulated_cluster::stall_some_channel() {
  auto& process = some_process();
  process.stall_some_channel(time.up_to(short_fault));
}

void simulated_cluster::pause_some_process() {
  auto& process = some_process();
  process.pause(time.up_to(short_fault));
}

// The checks.

void simulated_cluster::run_until(const std::function<bool()>& condition,
                                  const std::string& otherwise) {
  // Nannies never stop measuring their workers, so there is no last event to wait for.
  for (const auto end = time.now() + 2min; !condition() && time.now() < end;)
    time.run_for(200ms);
  require(condition(), otherwise);
}

void simulated_cluster::check_objects() const {
  for (const auto& task : work.scripts())
    if (task.held && task.outcome && task.outcome->outcome.stored_bytes > 0 && !hosts_were_lost_)
      require(std::ranges::any_of(hosts_,
                                  [&](const auto& x) { return x.second.holds(task.outcome->id); }),
              "an object was freed that a client holds");
}

void simulated_cluster::run_to_the_end() {
  time.run_for(plan_.is_pooled ? 4s : 1500ms);
  run_until([this] { return work.finished() && gangs.finished() && generators.finished(); },
            "some work never ended");
  run_until([this] { return actors.finished(); }, "a call was never answered");
  run_until(
      [this] {
        return lives_.back().process.is_at_rest() && !scheduler().is_recovering() &&
               std::ranges::all_of(scheduler().actors().status(),
                                   [](const auto& x) { return x.state == "running"; });
      },
      "an actor or supervisor is down for good");
  work.check(hosts_were_lost_);
  actors.check();
  generators.check(hosts_were_lost_);
  gangs.check(hosts_were_lost_);
  check_objects();
  scheduler().validate();

  work.release_all();
  actors.release_all();
  gangs.release_all();
  generators.release_all();
  time.run_for(12s);
  require(scheduler().actors().status().empty(), "an actor outlives its handles");
  require(scheduler().tasks().tasks().empty(), "the scheduler keeps a task that nobody holds");
  for (const auto& [id, each] : hosts_)
    require(!each.process.alive() || each.holds_nothing(), "a nanny keeps something");
  const auto left = disk_.contents();
  require(left[journal::table::objects].empty() && left[journal::table::trees].empty(),
          "the journal keeps something");
  run_until([this] { return std::ranges::none_of(site_.jobs, &job::lives); },
            "a job lives on without work");
}

} // namespace roost::simulation
