#pragma once

#include "tests/simulation/timeline.hpp"

#include <deque>
#include <vector>

namespace roost::simulation {

inline constexpr std::uint64_t mebibyte = 1 << 20;
inline constexpr std::uint64_t default_budget = 64 * mebibyte;
inline constexpr std::uint64_t host_memory = 1024 * mebibyte;

enum class conduct : std::uint8_t { returns, throws, crashes, hogs, overruns };

/// What a task is going to do, and what has been seen of it.
struct script {
  task_id id{};
  wire::task_spec spec{};
  std::vector<task_id> inputs{};
  conduct does = conduct::returns;
  nanoseconds takes{};
  bool large = false;
  std::uint64_t right_value = 0;
  task_id output_of{}; ///< If it is only an output. The script of its task says what happens.

  std::uint32_t runs = 0;
  std::uint32_t blows = 0; ///< Faults that struck it while it ran.
  bool cancelled = false;
  bool held = true;
  bool is_awaited = true; ///< Whether the client waits for an outcome under this id.
  std::optional<wire::finished> outcome{};
};

/// Of so many tasks, one is of each kind.
struct task_odds {
  std::uint64_t is_long = 20;
  std::uint64_t has_outputs = 6;
  std::uint64_t is_cancelled = 25;
  std::uint64_t is_shuffle = 60;
};

/// A task's value, from its id and the values of its inputs.
std::uint64_t compute(task_id id, const std::vector<std::uint64_t>& inputs);

/// A client that submits a random graph with shuffles in it, cancels and releases parts of it, and
/// checks each outcome.
class workload {
public:
  workload(timeline& time, peer_id self, std::function<void(wire::message)> send)
      : client{self}, time_{time}, send_{std::move(send)} {}

  void start(std::size_t tasks, task_odds odds = {});
  void receive(const wire::message& message);
  script& script_of(task_id id) { return scripts_.at(id.number - 1); }
  [[nodiscard]] bool finished() const;
  /// Throws unless each task ended in its right value or in an error that it had earned.
  void check(bool hosts_were_lost) const;
  void release_all();
  [[nodiscard]] const std::deque<script>& scripts() const { return scripts_; }

  const peer_id client;

private:
  script any_script();
  task_id submit(script task);
  void submit_one();
  void submit_shuffle();
  void add_outputs(task_id id);
  void release(task_id id);
  [[nodiscard]] bool justified(const script& task, const error& failure,
                               bool hosts_were_lost) const;

  timeline& time_;
  std::function<void(wire::message)> send_;
  std::deque<script> scripts_; ///< Workers keep pointers to them.
  task_odds odds_;
  std::size_t unsubmitted_ = 0;
};

} // namespace roost::simulation
