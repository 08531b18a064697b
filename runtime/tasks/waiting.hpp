#pragma once

#include "actors/client/client_session.hpp"

#include <roost/future.hpp>

namespace roost {

deadline deadline_after(timeout limit, time_point start = std::chrono::steady_clock::now());

/// Asks the scheduler why the task is not done.
std::string why_pending(const future_state& task);
error timed_out(const future_state& task, seconds waited);

} // namespace roost
