// A pool, with a batch system that refuses, times out and preempts, and a scheduler that dies.

#include "actors/pool/pool.hpp"
#include "tests/simulation/seeds.hpp"
#include "tests/simulation/simulated_batch_system.hpp"

#include <algorithm>
#include <set>

namespace roost::simulation {
namespace {

using namespace std::chrono_literals;
using pooling::receipt;
using pooling::standing;

class pool_world {
public:
  explicit pool_world(std::uint64_t seed) : time_{seed} {
    site_.started = [this](job& x) { dial(x); };
    site_.stopped = [this](job& x) { hang_up(x); };
  }

  std::uint64_t run() {
    site_.accept("roost-p-another-000001");
    start_scheduler();
    time_.strike(8, fault_span, [this] { scale(); });
    time_.strike(time_.below(4), fault_span, [this] { start_scheduler(); });
    for (const auto fate : {standing::ended, standing::preempted, standing::queued})
      strike_jobs([this, fate](job& x) { site_.enter(x, fate); });
    strike_jobs([this](job& x) { partition(x); });
    time_.run_for(fault_span + 5min);
    require(!pool_->paused() || !pool_->status().problem.empty(), "a pause has no reason");

    scale();
    time_.run_for(20min);
    require(own_jobs() == target_ && nannies_.size() == target_ &&
                pool_->live_jobs().size() == target_,
            "the pool has not reached its size");
    scale();
    time_.run_for(time_.up_to(10s));
    act([this] { pool_->close(time_.now()); });
    while (!pool_->closed(time_.now()))
      time_.run_for(100ms);
    require(own_jobs() == 0 && pool_->leftovers().empty(), "a job has outlived its pool");
    require(site_.jobs.front().lives(), "another cluster's job was cancelled");
    return time_.fingerprint();
  }

private:
  using job = simulated_batch_system::job;
  static constexpr nanoseconds fault_span = 10min;
  static constexpr nanoseconds command_patience = 20s;

  [[nodiscard]] std::size_t own_jobs() const {
    return std::count_if(site_.jobs.begin() + 1, site_.jobs.end(), std::mem_fn(&job::lives));
  }

  void scale() {
    target_ = time_.below(6);
    act([this] { require(!pool_->scale(target_, target_), "a size was refused"); });
  }

  // The faults.

  bool goes_wrong() { return time_.now() < faults_end_ && time_.one_in(8); }

  void strike_jobs(const std::function<void(job&)>& fault) {
    time_.strike(time_.below(12), fault_span, [this, fault] {
      if (const auto count = site_.jobs.size() - 1; count > 0)
        fault(site_.jobs[count - time_.below(std::min<std::size_t>(count, 6))]);
    });
  }

  void partition(job& x) {
    if (!nannies_.contains(x.seen.id.number))
      return;
    hang_up(x);
    time_.after(time_.up_to(3min), x.run.guard([this, &x] { dial(x); }));
  }

  /// It adopts the jobs of the last.
  void start_scheduler() {
    life_ = {};
    asked_.reset();
    pool_.emplace(
        pooling::request{
            .name = "p",
            .system = pooling::batch_systems().at("slurm"),
            .minimum = target_,
            .maximum = target_,
            .waits = {.idle = 1min, .start = 2min, .command = command_patience, .poll = 30s}},
        "token", ++lives_ << 16);
    for (const auto& [number, nanny] : std::exchange(nannies_, {}))
      dial(site_.jobs.at(std::stoul(number) - 1));
    act([] {});
  }

  // The nannies.

  void dial(job& x) {
    if (&x == &site_.jobs.front())
      return;
    time_.after(time_.up_to(goes_wrong() ? 4min : 3s), x.run.guard([this, &x] {
      const auto nanny = nannies_[x.seen.id.number] = ++last_nanny_;
      act([&] {
        pool_->nanny_joined(nanny, {.name = x.seen.name, .job = x.seen.name}, time_.now());
      });
    }));
  }

  void hang_up(const job& x) {
    if (const auto gone = nannies_.extract(x.seen.id.number))
      soon(30s,
           [this, nanny = gone.mapped()] { pool_->nanny_left(nanny, "silence", time_.now()); });
  }

  void end_nanny(peer_id nanny) {
    for (const auto& [number, each] : nannies_)
      if (each == nanny) {
        auto& x = site_.jobs.at(std::stoul(number) - 1);
        time_.after(time_.up_to(5s), x.run.guard([this, &x] { site_.enter(x, standing::ended); }));
      }
  }

  // The pool's actor.

  void soon(nanoseconds within, std::function<void()> event) {
    time_.after(time_.up_to(within), life_.guard([this, event = std::move(event)] { act(event); }));
  }

  void act(const std::function<void()>& event) {
    event();
    alarm_.set(pool_->settle(time_.now()));
    const auto todo = std::exchange(pool_->out, {});
    for (const auto& each : todo.submissions)
      submit(each.name);
    if (todo.query)
      query();
    if (!todo.cancels.empty())
      cancel(todo.cancels);
    for (const auto& name : todo.logs)
      soon(goes_wrong() ? 1min : 10ms, [this, name] { pool_->log_read(name, "its log"); });
    for (const auto nanny : todo.drains)
      end_nanny(nanny);
    for (const auto& [nanny, why] : todo.dismissals)
      end_nanny(nanny);
  }

  void submit(const std::string& name) {
    require(names_.insert(name).second, "a name was submitted twice");
    const auto answer = [this, name](nanoseconds within, const receipt& what) {
      soon(within, [this, name, what] { pool_->submitted(name, what, time_.now()); });
    };
    if (goes_wrong())
      return answer(1s, {receipt::verdict::refused, {}, "no such queue"});
    if (!goes_wrong())
      return answer(1s, {receipt::verdict::accepted, site_.accept(name)});
    // A controller that has timed out may yet take it, even twice.
    time_.strike(time_.below(3), command_patience, [this, name] { site_.accept(name); });
    answer(command_patience, {receipt::verdict::doubtful, {}, "it timed out"});
  }

  void query() {
    require(!asked_ || time_.now() - *asked_ >= 1s, "the batch system is asked too often");
    asked_ = time_.now();
    if (goes_wrong())
      soon(command_patience, [this] { pool_->query_failed("no answer", time_.now()); });
    else
      soon(goes_wrong() ? command_patience : 200ms,
           [this, jobs = site_.listing()] { pool_->listed(jobs, time_.now()); });
  }

  void cancel(const std::vector<pooling::named_job>& jobs) {
    soon(1s, [this, jobs] {
      const bool fails = goes_wrong();
      for (const auto& each : jobs)
        if (!fails)
          site_.cancel(each);
      pool_->cancel_answered(jobs, fails ? "no answer" : "", time_.now());
    });
  }

  timeline time_;
  time_point faults_end_ = time_.now() + fault_span;
  simulated_batch_system site_{time_};
  std::optional<pooling::pool> pool_;
  lifespan life_;
  alarm alarm_{time_, [this] { act([] {}); }};
  std::map<std::string, peer_id> nannies_; ///< Those that are connected, by their jobs' numbers.
  std::set<std::string> names_;
  std::optional<time_point> asked_;
  std::uint32_t target_ = 3;
  std::uint32_t lives_ = 0;
  peer_id last_nanny_ = 0;
};

TEST(PoolSimulation, ReachesItsSizeAndLeavesNoJobBehind) {
  simulate(200, [](auto seed) { return pool_world{seed}.run(); });
}

} // namespace
} // namespace roost::simulation
