#pragma once

#include "actors/worker/executor.hpp"

#include <roost/future.hpp>

// A command that no client listens to. What it prints is part of its outcome, and small enough for
// the scheduler to keep.
namespace roost {

inline constexpr const char* recorded_command_function = "roost::recorded_command";

/// Of each stream, the first third of this and the last two thirds are kept.
inline constexpr std::size_t recorded_bytes_max = 30 << 10;

struct recorded_outcome {
  std::string out{};
  std::string err{};
  error failure{}; ///< As the same command would have failed for a client that listens.
};

/// In a worker.
void run_recorded_command(value_reader arguments,
                          const std::function<void(value_encoder&)>& finish);

/// In a client, for a command or a gang of them that is done. Throws if the cluster is lost.
recorded_outcome outcome_of_recorded(const any_future& task);

} // namespace roost
