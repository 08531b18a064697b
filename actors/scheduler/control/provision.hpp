#pragma once

#include "actors/pool/pool.hpp"
#include "actors/scheduler/gangs/gangs.hpp"
#include "actors/scheduler/placement/replication.hpp"

#include "messages/wire/journal.hpp"

#include <deque>

namespace roost::scheduler {

/// A task that is cut short by the end of a batch job is rerun without using up `retries`, until
/// that has happened this many times.
inline constexpr std::uint32_t cuts_max = 20;

/// Tells a scheduler's pools how many batch jobs its work could use, and fails the work that none
/// of them will ever serve. Without pools it does nothing.
class provision {
public:
  provision(graph& tasks, placement& hosts, const gangs& groups, const replication& copies)
      : graph_{tasks}, hosts_{hosts}, gangs_{groups}, copies_{copies} {}

  /// Adds a pool. The reference stays valid when more are added.
  pool::pool& add(pool::request wanted, const std::string& token, std::uint32_t first_number);
  std::deque<pool::pool>& pools() { return pools_; }

  void host_joined(const host& where, time_point now);
  void host_left(const host& where, const std::string& why, time_point now);
  [[nodiscard]] error scale(const wire::scale& request);
  [[nodiscard]] std::vector<wire::pool_status> status() const;
  /// What `scale` has set, for the journal. Restore it before the pools are added.
  std::vector<wire::saved_bounds>& scaled() { return scaled_; }

  /// An error if the task has been cut short `cuts_max` times; otherwise empty.
  [[nodiscard]] error refusal(const task& ready) const;
  /// Whether a pool can still bring another host that fits the demand.
  [[nodiscard]] bool may_add_host(const demand& need) const;
  /// Whether a drained nanny should wait for its successor, which can take over its objects.
  [[nodiscard]] bool keeps(const host& drained) const;

  /// Adjusts the pools to the waiting work, if enough time has passed since it last did. True if
  /// so.
  bool review(time_point now);
  [[nodiscard]] std::optional<time_point> deadline() const { return deadline_; }

private:
  /// Work of one kind that waits for a host.
  struct want {
    demand need{};
    double count = 1;
    const task* whole = nullptr; ///< Set if all must start together, as the parts of this task.
    bool one_per_host = false;
    std::string description{}; ///< What `whole` needs, in words.
    bool is_storage = false;   ///< Values that were put, which any nanny could keep.
  };

  /// A pool as the review sees it.
  struct source {
    pool::pool* pool = nullptr;
    std::vector<host> prospects{}; ///< The host that a new nanny at each place would be.
    std::map<peer_id, pool::nanny_use> nannies{};
    std::uint32_t occupied = 0; ///< Batch jobs that are of no use to the work that waits.
    double more = 0;            ///< How many more batch jobs the waiting work could fill.

    /// The first of `prospects` that fits the demand, or null. With `usable`, paused places are
    /// skipped.
    [[nodiscard]] const host* fitting(const demand& need, bool usable) const;
  };

  std::vector<want> wants();
  std::vector<source> sources();
  [[nodiscard]] error verdict(const want& work, const std::vector<source>& all) const;
  [[nodiscard]] error group_verdict(const want& work, const std::vector<source>& all) const;
  void fail(const std::vector<std::pair<want, error>>& doomed, const std::vector<source>& all);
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
  std::vector<wire::saved_bounds> scaled_;
  time_point next_review_{};
  std::optional<time_point> deadline_;
};

} // namespace roost::scheduler
