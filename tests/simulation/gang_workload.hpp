#pragma once

#include "tests/simulation/workload.hpp"

namespace roost::simulation {

/// A client that submits gangs. A member's arguments are the index of its gang.
class gang_workload {
public:
  static constexpr peer_id client = 3;

  gang_workload(timeline& time, std::function<void(wire::message)> send)
      : time_{time}, send_{std::move(send)} {}

  void start(std::size_t count);
  void receive(const wire::message& message);
  script& script_of(const wire::assignment& member) { return at(member).members; }
  /// Gives the identity of the client in its worker.
  peer_id joins(const wire::assignment& member);
  /// Throws unless all members of that run have joined.
  void starts(const wire::assignment& member, const wire::joined& roster);
  void check(bool hosts_were_lost) const;
  [[nodiscard]] bool finished() const;
  void release_all();

private:
  struct gang {
    script members;
    std::uint32_t size = 0;                          ///< Of its latest run.
    std::map<std::uint32_t, std::uint32_t> joined{}; ///< By attempt.
  };

  gang& at(const wire::assignment& member) { return gangs_.at(std::stoul(member.arguments)); }

  timeline& time_;
  std::function<void(wire::message)> send_;
  std::vector<gang> gangs_;
  peer_id last_client_ = 1000;
};

} // namespace roost::simulation
