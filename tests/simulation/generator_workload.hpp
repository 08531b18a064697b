#pragma once

#include "tests/simulation/workload.hpp"

#include <map>

namespace roost::simulation {

/// A client whose tasks yield large items, each of which a further task reads some time later. An
/// item that is lost meanwhile has to be made again. A task's arguments are `yield N` or `read N`.
class generator_workload {
public:
  static constexpr peer_id client = 5;
  static constexpr std::uint64_t items = 2;

  generator_workload(timeline& time, std::function<void(wire::message)> send)
      : time_{time}, send_{std::move(send)} {}

  static std::uint64_t value_of(std::uint64_t generator, std::uint64_t item) {
    return 100 * generator + item;
  }

  void start(std::size_t count);
  void receive(const wire::message& message);
  [[nodiscard]] bool finished() const { return unfinished_ == 0; }
  void check(bool hosts_were_lost) const;
  void release_all();

  script shared; ///< Of all its tasks.
  peer_id last_worker_client = 5000;

private:
  void submit(std::string arguments, std::vector<task_id> inputs);

  timeline& time_;
  std::function<void(wire::message)> send_;
  std::vector<std::string> arguments_; ///< By the task's number, from 1.
  std::map<task_id, error> outcomes_;
  std::vector<task_id> acquired_;
  std::size_t unfinished_ = 0;
};

} // namespace roost::simulation
