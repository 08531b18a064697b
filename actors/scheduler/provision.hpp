#pragma once

#include "actors/pool/pool.hpp"
#include "actors/scheduler/owners/gangs.hpp"
#include "actors/scheduler/placement/replication.hpp"

#include <deque>

namespace roost::scheduler {

/// A task is run again, free, until the ends of this many allocations have cut it short.
inline constexpr std::uint32_t cuts_max = 20;

/// Tells a scheduler's pools how many jobs its work could use, and fails the work that none of them
/// will ever serve. Without pools it does nothing.
class provision {
public:
  provision(graph& tasks, placement& hosts, const gangs& groups, const replication& copies)
      : graph_{tasks}, hosts_{hosts}, gangs_{groups}, copies_{copies} {}

  /// The pool keeps its address.
  pool::pool& add(pool::pool added);
  std::deque<pool::pool>& pools() { return pools_; }

  void host_joined(const host& where, time_point now);
  void host_left(const host& where, const std::string& why, time_point now);
  [[nodiscard]] error scale(const wire::scale& request);
  [[nodiscard]] std::vector<wire::pool_status> status() const;

  /// Why a task that has become ready is not to run again, if it is not.
  [[nodiscard]] error refusal(const task& ready) const;
  /// Whether a drained nanny should wait for its successor, which can take over its objects.
  [[nodiscard]] bool keeps(const host& drained) const;

  /// Looks at the work that waits, but not at every call. True if it did.
  bool review(time_point now);
  [[nodiscard]] std::optional<time_point> deadline() const { return deadline_; }

private:
  /// Work of one kind that waits for a host.
  struct want {
    demand need{};
    double count = 1;
    const task* gang = nullptr;
    bool is_storage = false; ///< Values that were put, which any nanny could keep.
  };

  /// A pool as the review sees it.
  struct source {
    pool::pool* pool = nullptr;
    std::vector<host> prospects{}; ///< What a new nanny at each place would be.
    std::map<peer_id, pool::nanny_use> nannies{};
    std::uint32_t occupied = 0; ///< Nannies that are of no use to the work that waits.
    double more = 0;            ///< Jobs that this work could fill.

    /// A place's prospect that fits; with `usable`, only of one that is not paused.
    [[nodiscard]] const host* fitting(const demand& need, bool usable) const;
  };

  std::vector<want> wants();
  std::vector<source> sources();
  [[nodiscard]] error verdict(const want& work, const std::vector<source>& all) const;
  [[nodiscard]] error gang_verdict(const want& work, const std::vector<source>& all) const;
  void fail(const std::vector<std::pair<want, error>>& doomed);
  void count_nannies(source& from, const std::vector<want>& waiting, time_point now);
  static void share_out(const want& work, std::vector<source>& all);
  [[nodiscard]] const host* host_to_keep() const;
  [[nodiscard]] std::string outlook(const demand& need) const;
  pool::pool* pool_of(const host& where);

  graph& graph_;
  placement& hosts_;
  const gangs& gangs_;
  const replication& copies_;
  std::deque<pool::pool> pools_;
  time_point next_review_{};
  std::optional<time_point> deadline_;
};

} // namespace roost::scheduler
