#pragma once

#include <roost/fl/app.hpp>

#include <stop_token>

namespace roost::fl {

/// What a node's worker does: reads the job's files, calls the app, and writes the update and the
/// state to new files, which count for nothing until the node has recorded them. It takes an
/// encoded FlJob and gives an encoded FlHeld. What the app throws passes through.
std::string perform(const app_functions& app, const std::string& job);

/// Has `perform` called in a worker, and waits. Throws the roost::error of a worker that failed.
using job_runner = std::function<std::string(const std::string& job, std::stop_token cancel)>;

/// An app that writes each job to the folder, has `run` answer it, and reads the answer.
app_functions app_in_folder(const std::string& folder, const std::function<void()>& run);
/// The other side of `app_in_folder`: reads the folder's job, runs the app, and writes the answer.
void answer_in_folder(const app_functions& app, const std::string& folder);

} // namespace roost::fl
