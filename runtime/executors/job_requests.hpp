#pragma once

#include "actors/client/client_session.hpp"
#include "messages/wire/jobs.hpp"

namespace roost {

/// Sends the scheduler a request about detached jobs, and waits for its reply. A worker passes the
/// task that it runs. Throws roost::error if the cluster is lost, or is too old for these requests.
wire::job_reply ask_about_jobs(client_session& session, const wire::job_request& request,
                               task_id task = {}, std::uint32_t attempt = 0);

} // namespace roost
