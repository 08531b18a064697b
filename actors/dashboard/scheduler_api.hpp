#pragma once

#include "actors/dashboard/http.hpp"
#include "actors/dashboard/scheduler_line.hpp"
#include "messages/wire/observation.hpp"

namespace roost::dashboard {

/// Answers requests for a scheduler's data. Any thread may call it.
class scheduler_api {
public:
  explicit scheduler_api(scheduler_line& line) : line_{line} {}

  response answer(const request& asked);

private:
  struct census {
    wire::progress progress;
    wire::status status;
    time_point stale_at;
  };

  response route(const request& asked);
  response task(const std::string& id);
  response logs(const request& asked);
  template <class Answer>
  Answer inquire(const wire::question& question);
  std::shared_ptr<const census> recent_census();

  scheduler_line& line_;
  std::timed_mutex mutex_;
  std::shared_ptr<const census> census_;
};

} // namespace roost::dashboard
