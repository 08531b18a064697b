#pragma once

#include "actors/worker/executor.hpp"
#include "actors/worker/worker_actor.hpp"

namespace roost {

/// The outcome of a task or an actor call. Keep it alive until it has been committed.
struct written_outcome {
  wire::outcome outcome{};
  std::uint64_t reservation = 0;         ///< The store reservation that holds a large value.
  std::vector<future_handle> referred{}; ///< Keeps the objects that the result refers to alive.
  std::vector<wire::outcome> outputs{};
  std::vector<std::uint64_t> output_reservations{};
};

/// The error with which the task or call `id` ends if it throws that.
error as_error(const std::exception_ptr& thrown, task_id id, std::uint64_t budget_bytes);

/// Runs users' code, and turns what it gives or throws into an outcome.
class outcome_writer {
public:
  outcome_writer(worker_actor& actor, client_session& session, uplink& nanny);

  /// A value of over `inline_bytes_max` goes into the nanny's store.
  written_outcome run(task_id id, std::uint64_t budget_bytes, std::uint64_t inline_bytes_max,
                      const std::function<void(const value_sink&)>& body);
  /// The same for a task with many outputs, of which only those that it still wants are kept.
  written_outcome run_for_outputs(const wire::assignment& task, std::uint64_t inline_bytes_max,
                                  const std::function<void(const value_sink&)>& body);
  /// Makes the outcome that error, and gives up the values' room in the store.
  void replace_with(written_outcome& written, const error& failure);

private:
  /// Returns the reservation, if the value has gone into the store.
  std::uint64_t write(const value_encoder& value, std::uint64_t inline_bytes_max, wire::outcome& to,
                      std::vector<future_handle>& referred);
  void run_catching(written_outcome& written, task_id id, std::uint64_t budget_bytes,
                    const std::function<void(const value_sink&)>& body, const value_sink& keep);

  worker_actor& actor_;
  client_session& session_;
  uplink& uplink_;
};

} // namespace roost
