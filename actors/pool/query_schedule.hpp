#pragma once

#include "actors/channel/hub.hpp"

#include <optional>
#include <string>

namespace roost::pool {

/// Decides when a pool asks its batch system for a listing: soon after a change, and then ever less
/// often. One query is under way at a time.
class query_schedule {
public:
  query_schedule(std::chrono::nanoseconds interval_min, std::chrono::nanoseconds interval_max)
      : interval_min_{std::min(interval_min, interval_max)}, interval_max_{interval_max} {}

  /// For the few queries of a pool that closes, which somebody waits for.
  void hurry() {
    interval_min_ = std::min<std::chrono::nanoseconds>(interval_min_, std::chrono::seconds{1});
  }

  void asked(time_point now) { asked_at_ = now; }
  /// `failure` is empty if the query succeeded.
  void answered(std::string failure, time_point now);
  /// Queries sooner after a change, since more may follow, unless the last query failed.
  void bring_forward(time_point now);

  [[nodiscard]] time_point next() const { return next_; }
  /// Set while a query is under way.
  [[nodiscard]] std::optional<time_point> asked_at() const { return asked_at_; }
  /// Whether any query has ended, in success or not.
  [[nodiscard]] bool has_answer() const { return has_answer_; }
  /// Why the last query failed, if it did.
  [[nodiscard]] const std::string& failure() const { return failure_; }

private:
  std::chrono::nanoseconds interval_min_;
  std::chrono::nanoseconds interval_max_;
  std::chrono::nanoseconds interval_{};
  time_point next_{};
  std::optional<time_point> asked_at_;
  bool has_answer_ = false;
  std::string failure_;
};

} // namespace roost::pool
