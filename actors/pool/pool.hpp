#pragma once

#include "actors/pool/pool_reports.hpp"

namespace roost::pool {

/// What the scheduler knows of one of a pool's nannies.
struct nanny_use {
  bool busy = false; ///< It runs something, or is the one that keeps the objects.
};

/// Decides when to submit a batch job, to give one up, and to ask the batch system. It has no
/// clock, and runs nothing.
class pool {
public:
  /// The numbers in its batch jobs' names count up from `first_number`.
  pool(request wanted, const std::string& token, std::uint32_t first_number);
  pool(const pool&) = delete;
  pool& operator=(const pool&) = delete;

  /// Sets the bounds on the number of batch jobs, and ends a pause. Returns an error if they are
  /// not allowed.
  [[nodiscard]] error scale(std::uint32_t minimum, std::uint32_t maximum);
  /// Tells the pool how many batch jobs the work could use, and which nannies are busy.
  void follow(std::uint32_t demand, const std::map<peer_id, nanny_use>& nannies, time_point now);
  /// While this is on, it submits nothing: nannies of an earlier scheduler may still come back.
  void await_returns(bool on) { awaits_returns_ = on; }
  /// Cancels every batch job, and submits no more.
  void close(time_point now);

  /// Drains and replaces a nanny that has too little walltime left to be of use.
  void nanny_spent(peer_id nanny, const std::string& why, time_point now);

  // News, which `batch_job_table` takes.
  void submitted(const std::string& name, const receipt& answer, time_point now) {
    table_.submitted(name, answer, now);
  }
  void listed(const std::vector<listed_batch_job>& batch_jobs, time_point now) {
    table_.listed(batch_jobs, now);
  }
  void query_failed(const std::string& why, time_point now) { table_.query_failed(why, now); }
  void observe(const listed_batch_job& news, time_point now) { table_.observe(news, now); }
  void cancel_answered(const std::vector<named_batch_job>& batch_jobs, const std::string& failure,
                       time_point now) {
    table_.cancel_answered(batch_jobs, failure, now);
  }
  void log_read(const std::string& name, std::string tail) {
    table_.log_read(name, std::move(tail));
  }
  void nanny_joined(peer_id nanny, const wire::offer& offer, time_point now) {
    table_.nanny_joined(nanny, offer, now);
  }
  void nanny_left(peer_id nanny, const std::string& why, time_point now) {
    table_.nanny_left(nanny, why, now);
  }

  /// Acts on the events so far. Returns when to be called again if nothing else happens.
  std::optional<time_point> settle(time_point now);

  [[nodiscard]] const request& wanted() const { return wanted_; }
  [[nodiscard]] const std::vector<place>& places() const { return table_.places(); }
  [[nodiscard]] bool paused() const { return table_.paused(); }
  [[nodiscard]] bool has_given_up(peer_id nanny) const;
  /// Whether a submitted batch job may still bring a nanny, or a failed batch job's log is being
  /// read.
  [[nodiscard]] bool expects_news() const;
  /// The longest that a new nanny is likely to accept work for; zero without a walltime.
  [[nodiscard]] nanoseconds lifetime() const { return table_.lifetime(); }
  [[nodiscard]] std::vector<named_batch_job> live_batch_jobs() const;
  [[nodiscard]] bool has_ended(const std::string& name) const;
  [[nodiscard]] wire::pool_status status() const { return status_of(wanted_, table_); }
  /// What the pool is doing, in words, to explain why work waits. Empty if there is nothing to say.
  [[nodiscard]] std::string outlook() const { return outlook_of(wanted_, table_); }
  [[nodiscard]] std::vector<job_report> failed_starts() const { return failed_starts_of(table_); }
  /// Whether `close` has finished, so that nothing more is to be done.
  [[nodiscard]] bool closed(time_point now) const;
  /// Once `closed`: the batch jobs that could not be cancelled, and why. Empty if there are none.
  [[nodiscard]] std::string leftovers() const { return leftovers_of(wanted_, table_); }

  orders out;

private:
  void retire(batch_job& x, std::string why, time_point now);
  std::optional<time_point> check_deadlines(batch_job& x, time_point now);
  std::optional<time_point> grow(time_point now);
  std::optional<time_point> shrink(std::size_t count, std::size_t target, time_point now);
  std::optional<time_point> ask(time_point now);

  request wanted_;
  std::string token_;
  std::uint32_t next_number_;
  query_schedule queries_{wanted_.waits.poll_min, wanted_.waits.poll};
  batch_job_table table_{wanted_, token_, queries_, out};
  std::uint32_t demand_ = 0;
  bool awaits_returns_ = false;
  std::optional<time_point> surplus_since_;
  std::optional<time_point> closing_until_;
};

} // namespace roost::pool
