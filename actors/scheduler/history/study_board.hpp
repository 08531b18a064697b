#pragma once

#include "messages/wire/observation.hpp"

#include <list>
#include <map>

namespace roost::scheduler {

/// What the drivers of the latest studies have published, for the dashboard.
class study_board {
public:
  static constexpr std::size_t studies_max = 8;
  /// Past this the earliest are dropped, except for the best.
  static constexpr std::size_t trials_max = 200;
  static constexpr std::size_t points_max = 100;

  /// Cuts its texts and thins its curve.
  static void abridge(wire::trial_seen& trial);

  void update(wire::study_seen news);
  /// The one that was last heard of first.
  [[nodiscard]] wire::studies_seen seen() const;

private:
  struct study {
    wire::study_seen head{};
    std::map<std::uint64_t, wire::trial_seen> trials{};

    void drop_a_trial();
  };

  std::list<study> studies_;
};

} // namespace roost::scheduler
