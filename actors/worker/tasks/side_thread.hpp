#pragma once

#include "actors/worker/outcome_writer.hpp"

namespace roost {

/// Runs side calls, each on a thread of its own beside the running task, and one at a time.
class side_thread {
public:
  side_thread(executor& tasks, client_session& session, uplink& nanny, outcome_writer& writer)
      : executor_{tasks}, session_{session}, uplink_{nanny}, writer_{writer} {}

  void start(wire::invocation call, std::uint64_t budget_bytes);

  /// Held while a side call runs. Hold it to restore the process, or what the call is setting up
  /// would be undone.
  std::mutex turn;

private:
  void run(wire::invocation& call, std::uint64_t budget_bytes);

  executor& executor_;
  client_session& session_;
  uplink& uplink_;
  outcome_writer& writer_;
};

} // namespace roost
