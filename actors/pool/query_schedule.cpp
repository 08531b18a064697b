#include "actors/pool/query_schedule.hpp"

#include <algorithm>

namespace roost::pool {

void query_schedule::answered(std::string failure, time_point now) {
  failure_ = std::move(failure);
  asked_at_.reset();
  has_answer_ = true;
  interval_ = std::min(std::max(interval_ * 3 / 2, interval_min_), interval_max_);
  next_ = now + interval_;
}

void query_schedule::bring_forward(time_point now) {
  if (!failure_.empty())
    return;
  interval_ = {};
  next_ = std::min(next_, now + interval_min_);
}

} // namespace roost::pool
