#pragma once

#include "actors/scheduler/placement/placement.hpp"

namespace roost::wire {
struct log_piece;
}

namespace roost::scheduler {

/// What the scheduler shows of itself: it keeps a bounded history, and answers `status` and the
/// questions of observation.capnp. No decision depends on it.
class overview {
public:
  overview();
  overview(const overview&) = delete;
  overview& operator=(const overview&) = delete;
  ~overview();

  /// A run has ended; its task is still on the lease.
  void ran(const lease& held, const task& work, const wire::report& result, time_point now);
  /// A task has its outcome.
  void record(const task& done);
  void printed(const host& where, const task* by, const wire::output& piece, const placement& hosts,
               time_point now);
  /// From a nanny, or without one from a client.
  void noticed(const host* where, const wire::notice& notice, time_point now);
  /// A line of the scheduler's own, whose time is its age.
  void logged(wire::log_piece line, time_point now);
  /// Says what time of day it is. It also dates the failures that come without a run.
  void set_clock(time_point now, std::chrono::system_clock::time_point time_of_day);

  [[nodiscard]] wire::status status(const graph& tasks, const placement& hosts,
                                    time_point now) const;
  [[nodiscard]] wire::explained recall(task_id id) const;
  [[nodiscard]] wire::findings answer(const wire::inquiry& asked, const graph& tasks,
                                      const placement& hosts, time_point now);

  /// Gives the dashboard's link, having started it at the address if there is one. Throws.
  std::function<std::string(const std::optional<std::string>& address)> dashboard_link;

private:
  struct records;

  std::unique_ptr<records> kept_;
};

} // namespace roost::scheduler
