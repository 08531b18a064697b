#pragma once

#include "actors/pool/batch_system.hpp"
#include "tests/simulation/timeline.hpp"

#include <deque>

namespace roost::simulation {

/// Queues jobs, starts them, and lists the ended ones for a minute.
class simulated_batch_system {
public:
  struct job {
    pooling::sighting seen;
    time_point ended{};
    lifespan run{}; ///< Of its present state.

    [[nodiscard]] bool lives() const { return seen.state < pooling::standing::ended; }
  };

  explicit simulated_batch_system(timeline& time) : time_{time} {}

  pooling::job_id accept(const std::string& name) {
    auto& added = jobs.emplace_back(job{{name, {std::to_string(jobs.size() + 1)}}});
    enter(added, pooling::standing::queued);
    return added.seen.id;
  }

  void enter(job& x, pooling::standing next) {
    using namespace std::chrono_literals;
    if (!x.lives())
      return;
    x.run = {};
    x.ended = time_.now();
    x.seen.reason = "state " + std::to_string(static_cast<int>(next));
    if (std::exchange(x.seen.state, next) == pooling::standing::running)
      stopped(x);
    if (next == pooling::standing::running)
      started(x);
    if (next == pooling::standing::queued)
      time_.after(time_.up_to(time_.one_in(4) ? 2min : 5s),
                  x.run.guard([this, &x] { enter(x, pooling::standing::running); }));
  }

  void cancel(const pooling::named_job& which) {
    for (auto& each : jobs)
      if (which.id.number.empty() ? each.seen.name == which.name
                                  : each.seen.id.number == which.id.number)
        enter(each, pooling::standing::ended);
  }

  [[nodiscard]] std::vector<pooling::sighting> listing() const {
    std::vector<pooling::sighting> all;
    for (const auto& each : jobs)
      if (each.lives() || time_.now() - each.ended < std::chrono::minutes{1})
        all.push_back(each.seen);
    return all;
  }

  std::deque<job> jobs;
  std::function<void(job&)> started;
  std::function<void(job&)> stopped;

private:
  timeline& time_;
};

} // namespace roost::simulation
