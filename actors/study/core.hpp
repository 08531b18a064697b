#pragma once

#include "actors/study/pruner.hpp"

#include <map>
#include <set>

namespace roost::study {

/// A trial with all that is needed to resume it.
struct trial_state {
  trial_record record{};
  /// The reports that the pruner has seen. Repeating lost work adds none, so a trial never
  /// has to pass a rung twice.
  curve marks{};
  /// How many reports it had made when it saved its checkpoint, if it has one.
  std::optional<std::size_t> checkpoint_at{};
};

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
    std::vector<std::uint64_t> ended{};
    std::vector<std::pair<std::uint64_t, std::uint32_t>> submit{}; ///< Trial and submission.
  } out;

  /// Continues from the trials of earlier runs. If they made the study give up, it starts afresh
  /// with the same parameters, since the fault was not theirs.
  core(const study_options& options, std::vector<trial_state> earlier, bool gave_up = false);

  [[nodiscard]] bool has_work() const { return !to_resume_.empty() || next_number(); }
  /// Submits an earlier run's unfinished trial. False if there is none.
  bool resume_one();
  /// The number for a new trial, unless the study has them all.
  [[nodiscard]] std::optional<std::uint64_t> next_number() const;
  void add(named_values params);

  /// False for a run that must stop: its trial has ended, or a later run has begun.
  bool heard_from(std::uint64_t number, run_id run);
  /// Returns whether the run goes on. A trial is not pruned on a report that it calls its last.
  bool report(std::uint64_t number, run_id run, named_values fields, bool last, seconds now);
  /// Returns whether the checkpoint is to be kept.
  bool checkpoint(std::uint64_t number, run_id run);
  void task_ended(std::uint64_t number, task_ending ending, seconds now);

  /// Why the study cannot go on, or empty.
  [[nodiscard]] const error& halt() const { return halt_; }
  [[nodiscard]] bool gave_up() const { return gave_up_; }
  /// Whether any trial has reported a usable metric.
  [[nodiscard]] bool has_signs_of_life() const { return has_signs_of_life_; }
  [[nodiscard]] const std::map<std::uint64_t, trial_state>& trials() const { return trials_; }
  [[nodiscard]] bool is_running(std::uint64_t number) const;

private:
  struct live_trial {
    run_id run{.submission = 1}; ///< The attempt is 0 until the run first calls in.
    bool repeats = false;        ///< The run's first report replaces those past the checkpoint.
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
  void conclude(trial_state& trial, task_ending ending, seconds now);
  void end(trial_state& trial, trial_outcome outcome, seconds now, error failure = {});
  void consider_giving_up();

  const study_options& options_;
  std::optional<std::uint64_t> planned_;
  std::unique_ptr<pruner> pruner_;
  std::map<std::uint64_t, trial_state> trials_;
  std::map<std::uint64_t, live_trial> live_; ///< The trials that have a task.
  std::set<std::uint64_t> to_resume_;
  std::uint64_t next_number_ = 0;
  bool has_signs_of_life_ = false;
  bool gave_up_ = false;
  error halt_;
};

} // namespace roost::study
