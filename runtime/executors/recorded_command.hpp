#pragma once

#include "actors/worker/executor.hpp"

#include <roost/future.hpp>

// The function name of a command that no client listens to. What it prints goes to the scheduler's
// disk as it comes, and its outcome says how much that was. Only a very short output is part of the
// outcome itself.
namespace roost {

inline constexpr const char* recorded_command_function = "roost::recorded_command";

/// Runs such a command as the present task of a worker.
void run_recorded_command(value_reader arguments,
                          const std::function<void(value_encoder&)>& finish);

using output_sink = std::function<void(bool is_stderr, std::string_view bytes)>;

/// In a client: passes to `take`, in pieces, the output of a finished command or gang of commands.
/// Returns the error that a listening client would have got, or why some output is missing. Throws
/// if the cluster is lost.
error read_recorded(const any_future& task, std::uint32_t gang_size, const output_sink& take);

} // namespace roost
