#pragma once

#include "actors/worker/worker_actor.hpp"

namespace roost {

using value_sink = std::function<void(value_encoder&)>;

/// What running a task or a call came to. Keep it until it has been committed.
struct written_outcome {
  wire::outcome outcome{};
  std::uint64_t reservation = 0;         ///< Under which a large value was stored.
  std::vector<future_handle> referred{}; ///< The result's own futures are gone by then.
};

/// Runs users' code, and turns what it gives or throws into an outcome.
class outcome_writer {
public:
  outcome_writer(worker_actor& actor, client_session& session, uplink& nanny);

  /// A value of over `inline_bytes_max` goes into the nanny's store.
  written_outcome run(task_id id, std::uint64_t budget_bytes, std::uint64_t inline_bytes_max,
                      const std::function<void(const value_sink&)>& body);

private:
  worker_actor& actor_;
  client_session& session_;
  uplink& uplink_;
};

} // namespace roost
