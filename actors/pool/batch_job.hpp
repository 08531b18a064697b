#pragma once

#include "actors/channel/hub.hpp"
#include "actors/pool/backends/batch_system.hpp"

namespace roost::pool {

inline constexpr std::uint32_t failed_starts_max = 3;

/// What a pool wants done. Whoever drives the pool carries these out and clears them.
struct orders {
  struct note {
    bool is_warning = false;
    std::string text{};
  };

  std::vector<batch_job_label> submissions; ///< Each is answered by `submitted`.
  bool query = false;                       ///< Answered by `listed` or `query_failed`.
  std::vector<named_batch_job> cancels;     ///< Answered by `cancel_answered`.
  words logs; ///< Batch jobs whose logs to read; each is answered by `log_read`.
  std::vector<peer_id> drains;
  std::vector<std::pair<peer_id, error>> dismissals;
  std::vector<note> notes;
};

/// Where batch jobs run: a batch system, or one entry of a list of hosts. Failed starts are counted
/// for each place.
struct place {
  std::string host{};
  std::string nanny{};                ///< The name of its nannies, if they all have one.
  std::optional<wire::offer> offer{}; ///< What the last nanny here offered.
  std::uint32_t failed_starts = 0;
  std::uint32_t early_exits = 0; ///< Batch jobs in a row that ended soon after their start.
  std::string last_failure{};
  time_point retry_at{};
  std::string deferral{}; ///< Why the batch system takes no submissions for now,
  std::uint32_t deferrals = 0;
  time_point deferred_since{}; ///< and since when it has had none of the pool's batch jobs either.

  [[nodiscard]] bool paused() const { return failed_starts >= failed_starts_max; }
};

/// submitting ─> unconfirmed ─> queued <─> starting <─> running
///      └─────────────┴───────────┴───────────┴────────────┴─> ended
enum class batch_job_phase : std::uint8_t {
  submitting,
  unconfirmed,
  queued,
  starting,
  running,
  ended
};

/// What a pool knows of one allocation.
struct batch_job {
  std::string name{};
  std::size_t where = 0;
  batch_job_id id{};
  batch_job_phase state = batch_job_phase::submitting;
  time_point since{};
  std::string reason{};
  std::string estimate{};
  std::string log_tail{};
  std::optional<time_point> log_due{};
  std::uint32_t absences = 0; ///< How many listings in a row have lacked it.
  time_point last_listed{};
  words duplicates{}; ///< The ids of further batch jobs that its one submission has brought.
  std::string warned_of{};
  bool failed = false; ///< It counted as a failed start.

  bool is_adopted = false; ///< An earlier scheduler started it.

  std::map<peer_id, std::string> nannies{}; ///< With their names.
  time_point joined{};
  std::string why_nanny_left{}; ///< If set, the batch job did start.
  std::optional<time_point> idle_since{};

  std::string leaving{}; ///< Why it is being given up. If set, it no longer counts.
  std::optional<time_point> cancel_at{};
  std::uint32_t cancels = 0;
  std::optional<time_point> cancel_taken{};
  std::string cancel_failure{};

  [[nodiscard]] bool has_nanny() const { return !nannies.empty(); }
  [[nodiscard]] bool is_alive() const { return state != batch_job_phase::ended; }
  [[nodiscard]] bool counts() const { return is_alive() && leaving.empty(); }
};

} // namespace roost::pool
