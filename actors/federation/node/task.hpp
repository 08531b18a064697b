#pragma once

#include "messages/wire/federation.hpp"

#include <roost/fl/app.hpp>

#include <stop_token>

namespace roost::fl {

/// What a node's worker does: reads the task's files, calls the app, and writes the update and the
/// state to new files, which count for nothing until the node has recorded them. It takes an
/// encoded FlTaskInput and gives an encoded FlHeld. What the app throws passes through.
std::string perform(const app_functions& app, const std::string& input);

/// Likewise for the steps of a secure round that need no app.
wire::fl_held perform_secure_step(const wire::fl_task_input& input);

/// Has `perform` called in a worker, and waits. Throws the roost::error of a worker that failed.
using task_runner = std::function<std::string(const std::string& input, std::stop_token cancel)>;

/// An app that writes each task to the folder, has `run` answer it, and reads the answer.
app_functions app_in_folder(const std::string& folder, const std::function<void()>& run);
/// The other side of `app_in_folder`: reads the folder's task, runs the app, and writes the answer.
void answer_in_folder(const app_functions& app, const std::string& folder);

} // namespace roost::fl
