#pragma once

#include "actors/channel/dashboard_process.hpp"
#include "actors/scheduler/history/overview.hpp"

#include <deque>
#include <set>

namespace roost::scheduler {

/// Gives a scheduler's overview what a state machine cannot get for itself: the time of day, the
/// scheduler's own log, and a dashboard, which it starts on demand and again if it dies.
class observer_requests {
public:
  /// Throws roost::error if the settings name an address and no dashboard can be served there.
  observer_requests(hub& host, overview& shown, dashboard_settings settings);

  [[nodiscard]] bool is_dashboard(channel_id channel) const { return channels_.contains(channel); }
  /// The dashboard faces a browser, so it may ask but not order.
  [[nodiscard]] bool forbids(channel_id channel, const wire::message& message) const;
  /// Call it after each run of events.
  void settle();
  /// Ends the dashboard for good.
  void close();

private:
  std::string link(const std::optional<std::string>& address);
  void launch();
  void on_exit();

  hub& hub_;
  overview& shown_;
  dashboard_settings settings_;
  std::optional<dashboard_process> dashboard_;
  std::set<channel_id> channels_; ///< The end of an earlier life's may be yet to come.
  std::deque<time_point> deaths_;
};

} // namespace roost::scheduler
