#pragma once

#include "actors/worker/executor.hpp"

#include <roost/future.hpp>

// A command that no client listens to. What it prints goes to the scheduler's disk as it comes, and
// its outcome says how much that was. Only a very short output is part of the outcome itself.
namespace roost {

inline constexpr const char* recorded_command_function = "roost::recorded_command";

/// In a worker.
void run_recorded_command(value_reader arguments,
                          const std::function<void(value_encoder&)>& finish);

using output_sink = std::function<void(bool is_stderr, std::string_view bytes)>;

/// In a client, for a command or a gang of them that is done: hands over its output in pieces.
/// Returns the error that a client that listens would have got, or why some output is missing.
/// Throws if the cluster is lost.
error read_recorded(const any_future& task, std::uint32_t gang_size, const output_sink& take);

} // namespace roost
