#pragma once

#include "actors/base/ring.hpp"
#include "actors/scheduler/history/function_table.hpp"
#include "actors/scheduler/placement/placement.hpp"

#include <array>
#include <unordered_map>

namespace roost::scheduler {

/// The latest attempts, kept twice: one by one for traces, and with short ones merged into spans
/// for the task stream, which thus reaches back minutes at any rate of tasks.
class run_history {
public:
  static constexpr std::size_t runs_max = 100'000;
  static constexpr std::size_t spans_max = 2'000;
  static constexpr std::size_t seconds_max = 120;

  explicit run_history(const function_table& functions) : functions_{functions} {}

  /// Records an attempt. The strings in `figures` are ignored, so callers need not allocate them.
  void add(const lease& held, function_table::index function, const wire::run_seen& figures,
           const error& failure);

  [[nodiscard]] wire::runs_seen page(std::uint64_t first) const;
  [[nodiscard]] wire::runs_seen stream() const;
  [[nodiscard]] std::vector<wire::run_seen> of(task_id id) const;
  [[nodiscard]] std::vector<std::uint64_t> by_second(std::int64_t now_ns) const;
  [[nodiscard]] std::vector<std::uint64_t> duration_counts() const {
    return {durations_.begin(), durations_.end()};
  }

private:
  /// One slot of one nanny.
  struct lane {
    lease_id last_lease = 0;
    std::int64_t last_end_ns = 0;
    std::optional<std::uint64_t> last_span{};
  };

  struct track {
    std::vector<lane> lanes{};
    std::string nanny{};
  };

  struct run {
    task_id id{};
    std::shared_ptr<const track> where{};
    std::int64_t start_ns = 0;
    std::int64_t duration_ns = 0;
    std::uint64_t peak_bytes = 0;
    std::uint64_t budget_bytes = 0;
    function_table::index function = 0;
    std::uint32_t slot = 0;
    std::uint32_t attempt = 0;
    std::uint32_t count = 1;
    std::uint32_t outcome = 0;
  };

  struct second {
    std::int64_t number = 0;
    std::uint64_t runs = 0;
  };

  const std::shared_ptr<track>& track_of(const lease& held);
  std::uint32_t outcome_of(const error& failure);
  void add_span(lane& where, const run& latest);
  void count(const run& latest);
  [[nodiscard]] wire::run_seen seen(const run& x) const;

  const function_table& functions_;
  ring<run> runs_{runs_max};
  ring<run> spans_{spans_max};
  std::unordered_map<peer_id, std::shared_ptr<track>> tracks_;
  std::vector<std::string> outcomes_{"finished", "failed"};
  std::array<second, seconds_max + 1> seconds_{};
  std::array<std::uint64_t, 9> durations_{};
};

} // namespace roost::scheduler
