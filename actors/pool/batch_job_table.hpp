#pragma once

#include "actors/pool/batch_job.hpp"
#include "actors/pool/query_schedule.hpp"

#include <list>

namespace roost::pool {

/// A pool's batch jobs and places, kept up to date from the news of the batch system and the
/// nannies.
///
/// A batch job's name holds the pool's token, and a live batch job of such a name that the pool
/// does not know is adopted: one whose submission seemed to fail, or one of an earlier scheduler
/// with this token.
class batch_job_table {
public:
  batch_job_table(const request& wanted, const std::string& token, query_schedule& queries,
                  orders& out);

  /// Adds a batch job that is about to be submitted.
  void add(const std::string& name, std::size_t where, time_point now);
  /// Keeps only the latest few of the batch jobs that have ended.
  void forget_old();
  void count_failure(batch_job& x, const std::string& cause, time_point now);
  /// Forgets the failed starts, and the lifetimes that nannies have had.
  void reset_places();
  /// From now on, the logs of batch jobs that end are not read.
  void close() { is_closing_ = true; }

  void submitted(const std::string& name, const receipt& answer, time_point now);
  void listed(std::vector<listed_batch_job> batch_jobs, time_point now);
  void query_failed(const std::string& why, time_point now);
  /// Takes news of one batch job that did not come from a query.
  void observe(const listed_batch_job& news, time_point now);
  /// Takes the answer to a cancellation. `failure` is empty if the batch system accepted it.
  void cancel_answered(const std::vector<named_batch_job>& batch_jobs, const std::string& failure,
                       time_point now);
  void log_read(const std::string& name, std::string tail);
  void nanny_joined(peer_id nanny, const wire::offer& offer, time_point now);
  void nanny_left(peer_id nanny, const std::string& why, time_point now);

  /// Null if the nanny is of none.
  batch_job* of_nanny(peer_id nanny);
  std::list<batch_job>& all() { return batch_jobs_; }
  [[nodiscard]] const std::list<batch_job>& all() const { return batch_jobs_; }
  [[nodiscard]] const std::vector<place>& places() const { return places_; }
  [[nodiscard]] bool paused() const;
  [[nodiscard]] nanoseconds lifetime() const;

  /// What a batch job is called in messages.
  [[nodiscard]] std::string title(const batch_job& x) const;
  [[nodiscard]] wire::job_status describe(const batch_job& x) const;
  /// The failures of starts, queries and cancellations, in words. Empty if there are none.
  [[nodiscard]] std::string problem() const;

private:
  batch_job* find(const std::string& name);
  batch_job& adopt(const std::string& name, time_point now);
  void enter(batch_job& x, batch_job_phase next, std::string reason, time_point now);
  void apply(batch_job& x, const listed_batch_job& news, time_point asked, time_point now);
  void defer(const batch_job& x, const std::string& why, time_point now);
  void give_up_stuck(batch_job& x, const std::string& cause, time_point now);
  void dismiss_nannies(batch_job& x, const std::string& cause);
  void ask_for_log(batch_job& x, time_point now);
  /// Null if the nanny is not wanted.
  batch_job* batch_job_of(const wire::offer& offer, time_point now);
  void note_absence(batch_job& x, time_point now);
  void end(batch_job& x, const std::string& cause, bool excused, time_point now);
  void count_early_exit(batch_job& x, const std::string& cause, time_point now);

  const request& wanted_;
  query_schedule& queries_;
  orders& out_;
  std::string prefix_;
  std::vector<place> places_;
  std::list<batch_job> batch_jobs_;
  std::vector<nanoseconds> lifetimes_; ///< What the latest few nannies had left when they joined.
  bool is_closing_ = false;
};

/// The label of a pool's batch job at one of its places.
batch_job_label label_for(const request& wanted, const std::string& token, std::size_t where,
                          const std::string& number);

} // namespace roost::pool
