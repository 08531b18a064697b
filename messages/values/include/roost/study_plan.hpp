#pragma once

// What a study is given, and what it gives back. Include <roost/study.hpp>, which runs one.

#include <roost/search_space.hpp>
#include <roost/seconds.hpp>

#include <algorithm>
#include <functional>
#include <memory>

namespace roost {

enum class trial_outcome : std::uint8_t {
  unfinished, ///< The study stopped first. Running it again continues this trial.
  completed,
  pruned,
  diverged, ///< Its metric was NaN or infinite.
  failed,
};

struct trial_report {
  double time = 0; ///< Its time attribute; without one, the count of reports of the metric.
  std::optional<double> value{}; ///< Its metric.
  named_values fields{};         ///< All that was reported.
};

struct trial_record {
  std::uint64_t number = 0;
  named_values params{};
  trial_outcome outcome = trial_outcome::unfinished;
  /// The last metric of a completed or pruned trial; `error_score` for a diverged or failed one.
  std::optional<double> value{};
  roost::error error{}; ///< If it failed.
  std::vector<trial_report> reports{};
  std::uint32_t runs = 0;
  seconds duration{0};                   ///< Of its last run.
  std::uint64_t peak_bytes = 0;          ///< Likewise.
  seconds ended_at{0};                   ///< How long the study had run by then.
  std::string output{};                  ///< The end of what a failed command printed.
  std::vector<double> other_values{};    ///< Of a completed trial, by `other_objectives`.
  std::optional<std::uint64_t> parent{}; ///< In PBT: the trial from whose checkpoint it started.
  std::optional<double> returned{};      ///< If its function returned a number.
  /// It counts as completed, but did not return: the study stopped it after `max_time`, or at the
  /// end of an interval of PBT.
  bool was_stopped = false;
  /// What a completed trial last gave to `save_checkpoint` and `save_result`, if the study keeps
  /// it.
  std::optional<std::string> checkpoint{};
  std::optional<std::string> result{};
};

/// Proposes trials, and learns from their outcomes. The thread that runs the study calls it.
class searcher {
public:
  virtual ~searcher() = default;
  /// The parameters of that trial; constants may be left out. After an empty answer it is asked
  /// again when a trial ends, and the study is over if none is left.
  virtual std::optional<named_values> ask(std::uint64_t number) = 0;
  /// A trial has ended. That includes those of the study's earlier runs, for which this searcher
  /// was not asked.
  virtual void tell(const trial_record& trial) = 0;
};

enum class direction : std::uint8_t { min, max };
enum class search_kind : std::uint8_t { random, grid };
enum class scheduler_kind : std::uint8_t { fifo, asha, median, pbt };

/// A reported figure to optimise.
struct objective {
  std::string metric{};
  roost::direction direction = direction::min;
  friend bool operator==(const objective&, const objective&) = default;
};

/// Which trials are stopped early. Times are in the unit of the time attribute.
struct trial_scheduler {
  scheduler_kind kind = scheduler_kind::fifo;
  double min_time = 1;         ///< No trial is pruned before this. It is ASHA's first rung.
  double max_time = 0;         ///< A trial that goes past this is stopped, as completed.
  double reduction_factor = 3; ///< ASHA lets the best of so many trials pass each rung.
  int min_trials = 5;          ///< Median stopping waits for so many completed trials.
  // Population-based training: after each `interval`, the worst `quantile` of the population go on
  // from the checkpoints of the best, with changed parameters.
  int population = 8;
  double interval = 1;
  double quantile = 0.25;
};

/// Zero means the default, or no limit.
struct study_options {
  std::string file{}; ///< Its SQLite record. Without one, the study cannot be resumed.
  search_space space{};
  std::string metric{};
  roost::direction direction = direction::min;
  std::string time_attribute{};
  std::uint64_t trials = 0; ///< With those of earlier runs.
  seconds total_time{0};    ///< Likewise.
  int concurrency = 0;      ///< By default, what the cluster has room for.
  search_kind search = search_kind::random;
  std::uint64_t seed = 0;
  std::shared_ptr<roost::searcher> searcher{}; ///< In place of `search`.
  trial_scheduler scheduler{};
  std::optional<double> error_score{};
  int give_up_after = 5; ///< The study stops if so many first trials all fail in the same way.
  /// Shows a live table if standard error is a terminal, and says there why nothing runs.
  bool progress = true;
  /// Called for each trial that ends, once that is on disk. What it throws stops the study.
  std::function<void(const trial_record&)> on_trial{};
  int keep_checkpoints =
      1; ///< So many of the best trials keep their checkpoint and a large result.
  /// The parameters of the first trials. Those that a point leaves out are drawn at random.
  std::vector<named_values> starting_points{};
  std::vector<objective> other_objectives{}; ///< Beside `metric`.
  int gang = 0;                              ///< Each trial is a gang of so many members.
};

struct study_result {
  search_space space{};
  std::string metric{};
  roost::direction direction = direction::min;
  std::string time_attribute{};
  seconds elapsed{0};                 ///< Over all of its runs.
  std::vector<trial_record> trials{}; ///< All that have started, by number.
  std::vector<objective> other_objectives{};

  /// Of the completed trials; the first, if some are equal. Null if there is none.
  [[nodiscard]] const trial_record* best() const& {
    const trial_record* found = nullptr;
    for (const auto& each : trials)
      if (beats(each, found))
        found = &each;
    return found;
  }
  [[nodiscard]] const trial_record* best() const&& = delete;

  /// Whether the trial has completed, with a better value than `other` if there is one.
  [[nodiscard]] bool beats(const trial_record& trial, const trial_record* other) const {
    return trial.outcome == trial_outcome::completed &&
           (other == nullptr || (direction == roost::direction::min ? trial.value < other->value
                                                                    : trial.value > other->value));
  }

  /// Whether a completed trial is nowhere worse than another, and somewhere better or else older.
  [[nodiscard]] bool dominates(const trial_record& trial, const trial_record& other) const {
    bool is_better = beats(trial, &other);
    bool is_worse = beats(other, &trial);
    for (std::size_t i = 0; i < other_objectives.size(); ++i) {
      const auto gain = (other.other_values[i] - trial.other_values[i]) *
                        (other_objectives[i].direction == roost::direction::min ? 1 : -1);
      is_better = is_better || gain > 0;
      is_worse = is_worse || gain < 0;
    }
    return !is_worse && (is_better || trial.number < other.number);
  }

  /// The completed trials that no other dominates, by number. With one objective, that is the best.
  [[nodiscard]] std::vector<const trial_record*> pareto_front() const& {
    std::vector<const trial_record*> front;
    for (const auto& each : trials)
      if (each.outcome == trial_outcome::completed &&
          std::ranges::none_of(front, [&](const auto* x) { return dominates(*x, each); })) {
        std::erase_if(front, [&](const auto* x) { return dominates(each, *x); });
        front.push_back(&each);
      }
    return front;
  }
  [[nodiscard]] std::vector<const trial_record*> pareto_front() const&& = delete;
};

} // namespace roost
