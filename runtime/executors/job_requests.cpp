#include "runtime/executors/job_requests.hpp"

namespace roost {

wire::job_reply ask_about_jobs(client_session& session, const wire::job_request& request,
                               task_id task, std::uint32_t attempt) {
  using std::chrono::steady_clock;
  constexpr auto patience = std::chrono::seconds{5};
  const wire::event question{
      .from = session.id(), .id = task, .attempt = attempt, .bytes = wire::encoded(request)};
  // Keep asking, since a scheduler that restarts may never reply. This ends when the session gives
  // the scheduler up.
  std::optional<wire::reply> answer;
  while (!answer) {
    const auto until = steady_clock::now() + patience;
    try {
      answer = session.ask<wire::reply>(question, until);
    } catch (const error&) {
      if (steady_clock::now() < until)
        throw;
    }
  }
  wire::job_reply reply;
  if (answer->unheard || !wire::decode(answer->bytes, reply))
    throw error{invalid_request{{},
                                "the scheduler is of a release that neither lists detached jobs "
                                "nor keeps their output; start it again with this one"}};
  return reply;
}

} // namespace roost
