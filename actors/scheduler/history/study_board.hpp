#pragma once

#include "messages/wire/observation.hpp"

#include <list>
#include <map>

namespace roost::scheduler {

/// What the drivers of the latest studies have published, for the dashboard.
class study_board {
public:
  static constexpr std::size_t studies_max = 8;
  /// Past this many trials the earliest are dropped, except for the best.
  static constexpr std::size_t trials_max = 200;
  static constexpr std::size_t points_max = 100;

  /// Shortens a trial's parameters and reduces its curve to `points_max` points.
  static void abridge(wire::trial_seen& trial);

  void update(wire::study_seen news);
  /// The studies, the most recently updated first.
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
