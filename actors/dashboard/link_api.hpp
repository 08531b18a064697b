#pragma once

#include "actors/dashboard/http.hpp"

#include <roost/fl/run.hpp>

#include <mutex>

namespace roost::dashboard {

/// Answers requests for a federated run's data, from its link's directory. Any thread may call it.
class link_api {
public:
  explicit link_api(std::string directory) : directory_{std::move(directory)} {}

  response answer(const request& asked);

private:
  std::shared_ptr<const fl::run_status> recent_status();

  const std::string directory_;
  std::mutex mutex_;
  std::shared_ptr<const fl::run_status> status_;
  std::chrono::steady_clock::time_point stale_at_;
};

} // namespace roost::dashboard
