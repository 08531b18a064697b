#pragma once

#include "apps/roost/commands/run/run.hpp"

// What `--failed` and `--after` need of detached jobs. All of it throws usage_error and
// roost::error.

namespace roost::cli {

object_id read_job_id(const std::string& text);

/// Gives the request the command and the flags of its `--failed` job, and returns the inputs that
/// failed. Null if the job is one command without an input, and that has failed.
std::unique_ptr<input_source> take_failures(run_request& request, console& terminal);

/// The tasks of the `--after` jobs that have not finished. None, after saying so, if one has
/// failed.
std::optional<std::vector<any_future>>
unfinished_tasks(const client& cluster, const std::vector<object_id>& jobs, console& terminal);

/// Waits for those jobs, and returns whether all their tasks have succeeded.
bool await_jobs(const client& cluster, const std::vector<object_id>& jobs, console& terminal);

} // namespace roost::cli
