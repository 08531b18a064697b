#pragma once

#include "actors/nanny/core/core.hpp"
#include "messages/wire/observation.hpp"

namespace roost::nanny {

/// Tells the scheduler of the workers' memory and the nanny's log, a few times a second at most,
/// and only when there is something new.
class telemetry {
public:
  /// Call it right after the core has been told of the measurement.
  void measured(const core& nanny, const measure_worker& order);
  /// Sends the news if it is due. Returns when to be called again if nothing else happens.
  std::optional<time_point> settle(const core& nanny, hub& host, channel_id scheduler);

private:
  struct reading {
    std::uint64_t latest_bytes = 0;
    wire::worker_gauge gauge{};
    bool leased = false;
  };

  std::vector<wire::worker_gauge> take_gauges(const core& nanny);

  std::map<worker_id, reading> readings_;
  std::vector<wire::worker_gauge> told_;
  bool has_readings_ = false;
  time_point due_;
};

} // namespace roost::nanny
