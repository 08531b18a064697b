#pragma once

#include "actors/study/population.hpp"
#include "actors/study/retention.hpp"

#include <map>
#include <set>

namespace roost::study {

/// Tells one run of a trial from the others. Later runs compare greater.
struct run_id {
  std::uint32_t submission = 0;
  std::uint32_t attempt = 0;
  friend auto operator<=>(const run_id&, const run_id&) = default;
};

/// How a trial's task ended.
struct task_ending {
  error failure{};
  std::optional<double> returned{};
  seconds duration{0};
  std::uint64_t peak_bytes = 0;
  std::string output{};
};

/// A trial has changed, and its reports and marks before these indices have not.
struct change {
  std::size_t first_report = 0;
  std::size_t first_mark = 0;
  bool may_lose_result = false;
};

/// Decides what becomes of each trial.
///
///     add ─> submitted ─> running ─┬─> completed, pruned, diverged or failed
///                ^                 │
///                └─ its host, its cluster or its study went away
class core {
public:
  /// The most times that a trial is submitted when its host keeps getting lost. The scheduler also
  /// reruns each submission.
  static constexpr std::uint32_t submissions_max = 3;

  /// What the driver must do after each round of events. It stores the changes first.
  struct effects {
    std::map<std::uint64_t, change> changed{};
    /// Each trial that starts from a copy of another's checkpoint, and that other. Store them
    /// first.
    std::vector<std::pair<std::uint64_t, std::uint64_t>> inherited{};
    std::vector<std::uint64_t> ended{};
    std::vector<std::uint64_t> revived{}; ///< They were announced as pruned, and go on after all.
    std::vector<std::pair<std::uint64_t, std::uint32_t>> submit{}; ///< Trial and submission.
  } out;

  /// Continues from the trials of earlier runs. If they made the study give up, it starts afresh
  /// with the same parameters, since the fault was not theirs.
  core(const study_options& options, std::vector<trial_state> earlier, bool gave_up = false);

  core(const core&) = delete;
  core& operator=(const core&) = delete;

  [[nodiscard]] bool has_work() const { return !to_resume_.empty() || next_number(); }
  /// Submits an earlier run's unfinished trial. False if there is none.
  bool resume_one();
  /// The number for a new trial, unless the study has them all.
  [[nodiscard]] std::optional<std::uint64_t> next_number() const;
  void add(named_values params);
  void add(successor next);

  /// False for a run that must stop: its trial has ended, or a later run has begun.
  bool heard_from(std::uint64_t number, run_id run);
  /// Returns whether the run goes on. A trial is not pruned on a report that it calls its last.
  bool report(std::uint64_t number, run_id run, named_values fields, bool last, seconds now);
  /// Each returns whether it is to be stored. A checkpoint may end its trial.
  bool checkpoint(std::uint64_t number, run_id run, seconds now = {});
  bool result(std::uint64_t number, run_id run, std::size_t bytes);
  /// Whether a checkpoint that comes now may be of a step past `max_time`, and so counts only if
  /// the trial then ends by itself.
  [[nodiscard]] bool doubts_checkpoint(std::uint64_t number) const;
  void task_ended(std::uint64_t number, task_ending ending, seconds now);

  /// Why the study cannot go on, or empty.
  [[nodiscard]] const error& halt() const { return halt_; }
  [[nodiscard]] bool gave_up() const { return gave_up_; }
  /// Whether any trial has reported a usable metric.
  [[nodiscard]] bool has_signs_of_life() const { return has_signs_of_life_; }
  [[nodiscard]] const trial_table& trials() const { return trials_; }
  [[nodiscard]] bool is_running(std::uint64_t number) const;

private:
  struct live_trial {
    run_id run{.submission = 1}; ///< The attempt is 0 until the run first calls in.
    bool repeats = false;        ///< The run's first report replaces those past the checkpoint.
    bool has_reported = false;
    bool saves_first = false; ///< It saves each step's checkpoint before that step's report.
  };

  void restore(trial_state& trial);
  void submit(std::uint64_t number);
  void skip_known_numbers();
  change& touch(const trial_state& trial);
  void keep_reports(trial_state& trial, std::size_t count);
  void drop_repeated(trial_state& trial, std::optional<double> time);
  [[nodiscard]] std::string fault_in(const trial_state& trial, const named_values& fields) const;
  [[nodiscard]] std::optional<double> time_in(const named_values& fields) const;
  [[nodiscard]] double time_without_attribute(const trial_record& trial) const;
  void record_report(trial_state& trial, named_values fields, bool last, seconds now);
  void judge(trial_state& trial, bool last, seconds now);
  [[nodiscard]] bool has_reached(const trial_record& trial, std::optional<double> time) const;
  [[nodiscard]] bool is_past_the_end(const trial_record& trial, const named_values& fields) const;
  void stop_as_completed(trial_state& trial, seconds now);
  void complete(trial_state& trial, seconds now);
  void discard(trial_state& trial);
  void discard_surplus();
  void reconsider_pruned(std::uint64_t withdrawn);
  void revive(trial_state& trial);
  void conclude(trial_state& trial, task_ending ending, seconds now);
  void end(trial_state& trial, trial_outcome outcome, seconds now, error failure = {});
  void consider_giving_up();

  const study_options& options_;
  std::optional<std::uint64_t> planned_;
  std::unique_ptr<pruner> pruner_;
  trial_table trials_;
  retention retention_{options_, trials_};
  std::vector<std::uint64_t> pruned_; ///< In the order in which they were.
  std::map<std::uint64_t, std::size_t>
      pruned_before_;                        ///< For a live trial: how many were at its start.
  std::set<std::uint64_t> to_revive_;        ///< Once their tasks have ended.
  std::map<std::uint64_t, live_trial> live_; ///< The trials that have a task.
  std::set<std::uint64_t> to_resume_;
  std::uint64_t next_number_ = 0;
  bool has_signs_of_life_ = false;
  bool gave_up_ = false;
  error halt_;
};

} // namespace roost::study
