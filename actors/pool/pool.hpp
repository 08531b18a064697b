#pragma once

#include "actors/channel/hub.hpp"
#include "actors/pool/backends/batch_system.hpp"

#include <list>

namespace roost::pool {

inline constexpr std::uint32_t failed_starts_max = 3;

/// What a pool wants done. Whoever drives the pool carries these out and clears them.
struct orders {
  struct note {
    bool is_warning = false;
    std::string text{};
  };

  std::vector<job_label> submissions; ///< Each is answered by `submitted`.
  bool query = false;                 ///< Answered by `listed` or `query_failed`.
  std::vector<named_job> cancels;     ///< Answered by `cancel_answered`.
  words logs;                         ///< Jobs whose logs to read; each is answered by `log_read`.
  std::vector<peer_id> drains;
  std::vector<std::pair<peer_id, error>> dismissals;
  std::vector<note> notes;
};

/// What the scheduler knows of one of a pool's nannies.
struct nanny_use {
  bool busy = false; ///< It runs something, or is the one that keeps the objects.
};

/// Where jobs run: a batch system, or one entry of a list of hosts. Failed starts are counted for
/// each place.
struct place {
  std::string host{};
  std::string nanny{};                ///< The name of its nannies, if they all have one.
  std::optional<wire::offer> offer{}; ///< What the last nanny here offered.
  std::uint32_t failed_starts = 0;
  std::uint32_t short_lives = 0; ///< Jobs in a row that ended soon after their start.
  std::string last_failure{};
  time_point retry_at{};

  [[nodiscard]] bool paused() const { return failed_starts >= failed_starts_max; }
};

/// Keeps a number of jobs alive, and knows what became of each. It has no clock, and runs nothing.
///
///   submitting ─> unconfirmed ─> queued <─> starting <─> running
///        └─────────────┴───────────┴───────────┴────────────┴─> ended
///
/// A job's name holds the pool's token, and a live job of such a name that the pool does not know
/// is adopted: one whose submission seemed to fail, or one of an earlier scheduler with this token.
class pool {
public:
  /// The numbers in its jobs' names count up from `first_number`.
  pool(request wanted, const std::string& token, std::uint32_t first_number);

  /// Sets the bounds on the number of jobs, and ends a pause. Returns an error if they are not
  /// allowed.
  [[nodiscard]] error scale(std::uint32_t minimum, std::uint32_t maximum);
  /// Tells the pool how many jobs the work could use, and which nannies are busy.
  void follow(std::uint32_t demand, const std::map<peer_id, nanny_use>& nannies, time_point now);
  /// Cancels every job, and submits no more.
  void close(time_point now);

  void submitted(const std::string& name, const receipt& answer, time_point now);
  void listed(const std::vector<sighting>& jobs, time_point now);
  void query_failed(const std::string& why, time_point now);
  /// Takes news of one job that did not come from a query.
  void observe(const sighting& news, time_point now);
  /// Takes the answer to a cancellation. `failure` is empty if the batch system accepted it.
  void cancel_answered(const std::vector<named_job>& jobs, const std::string& failure,
                       time_point now);
  void log_read(const std::string& name, std::string tail);
  void nanny_joined(peer_id nanny, const wire::offer& offer, time_point now);
  /// Drains and replaces a nanny that has too little walltime left to be of use.
  void nanny_spent(peer_id nanny, const std::string& why, time_point now);
  void nanny_left(peer_id nanny, const std::string& why, time_point now);

  /// Acts on the events so far. Returns when to be called again if nothing else happens.
  std::optional<time_point> settle(time_point now);

  [[nodiscard]] const request& wanted() const { return wanted_; }
  [[nodiscard]] const std::vector<place>& places() const { return places_; }
  [[nodiscard]] bool paused() const;
  [[nodiscard]] bool has_given_up(peer_id nanny) const;
  /// Whether a submitted job may still bring a nanny, or a failed job's log is being read.
  [[nodiscard]] bool expects_news() const;
  /// The longest that a new nanny is likely to accept work for; zero without a walltime.
  [[nodiscard]] nanoseconds lifetime() const;
  [[nodiscard]] std::vector<named_job> live_jobs() const;
  [[nodiscard]] wire::pool_status status() const;
  /// What the pool is doing, in words, to explain why work waits. Empty if there is nothing to say.
  [[nodiscard]] std::string outlook() const;
  [[nodiscard]] std::vector<job_report> failed_starts() const;
  /// Whether `close` has finished, so that nothing more is to be done.
  [[nodiscard]] bool closed(time_point now) const;
  /// Once `closed`: the jobs that could not be cancelled, and why. Empty if there are none.
  [[nodiscard]] std::string leftovers() const;

  orders out;

private:
  enum class phase : std::uint8_t { submitting, unconfirmed, queued, starting, running, ended };

  struct job {
    std::string name{};
    std::size_t where = 0;
    job_id id{};
    phase state = phase::submitting;
    time_point since{};
    std::string reason{};
    std::string estimate{};
    std::string log_tail{};
    std::optional<time_point> log_due{};
    std::uint32_t absences = 0; ///< How many listings in a row have lacked it.
    std::string warned_of{};
    bool failed = false; ///< It counted as a failed start.

    peer_id nanny = 0;
    time_point joined{};
    std::string nanny_name{};
    std::string farewell{}; ///< Why its nanny left. If set, the job did start.
    std::optional<time_point> idle_since{};

    std::string leaving{}; ///< Why it is being given up. If set, it no longer counts.
    std::optional<time_point> cancel_at{};
    std::uint32_t cancels = 0;
    std::optional<time_point> cancel_taken{};
    std::string cancel_failure{};

    [[nodiscard]] bool lives() const { return state != phase::ended; }
    [[nodiscard]] bool counts() const { return lives() && leaving.empty(); }
  };

  job* find(const std::string& name);
  job& adopt(const std::string& name, time_point now);
  void enter(job& x, phase next, std::string reason, time_point now);
  void apply(job& x, const sighting& news, time_point asked, time_point now);
  void note_absence(job& x, time_point now);
  void end(job& x, const std::string& cause, bool excused, time_point now);
  void count_failure(job& x, const std::string& cause, time_point now);
  void count_life(job& x, const std::string& cause, time_point now);
  void retire(job& x, std::string why, time_point now);
  void hasten(time_point now);
  void plan_query(time_point now);

  std::optional<time_point> tend(job& x, time_point now);
  std::optional<time_point> grow(time_point now);
  std::optional<time_point> shrink(std::size_t count, std::size_t target, time_point now);
  std::optional<time_point> ask(time_point now);

  [[nodiscard]] std::string title(const job& x) const;
  [[nodiscard]] wire::job_status describe(const job& x) const;
  [[nodiscard]] std::string problem() const;

  request wanted_;
  std::string token_;
  std::string prefix_;
  std::uint32_t next_number_;
  std::vector<place> places_;
  std::list<job> jobs_;
  std::uint32_t demand_ = 0;
  std::optional<time_point> surplus_since_;
  std::vector<nanoseconds> lifetimes_; ///< What the latest few nannies had left when they joined.
  std::optional<time_point> closing_until_;

  bool surveyed_; ///< It has looked for jobs to adopt.
  std::optional<time_point> asked_at_;
  time_point next_query_{};
  nanoseconds query_interval_{};
  std::string query_failure_;
};

/// The label of a pool's job at one of its places.
job_label label_for(const request& wanted, const std::string& token, std::size_t where,
                    const std::string& number);

} // namespace roost::pool
