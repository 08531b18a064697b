#include "runtime/studies/study_feed.hpp"

#include "actors/os/process.hpp"
#include "actors/scheduler/history/study_board.hpp"
#include "actors/study/json.hpp"
#include "actors/study/search.hpp"
#include "actors/study/space.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <ranges>

namespace roost {

namespace {

using scheduler::study_board;

constexpr auto interval = std::chrono::milliseconds{500};

wire::trial_seen seen(const trial_record& trial, const char* outcome) {
  wire::trial_seen out{
      .number = trial.number, .outcome = outcome, .value = trial.value.value_or(NAN)};
  for (const auto& [name, value] : trial.params.items) {
    const auto* real = std::get_if<double>(&value.held);
    out.params +=
        fmt::format("{}{}={}", out.params.empty() ? "" : " ", name,
                    real != nullptr ? fmt::format("{:.4g}", *real) : study::to_text(value));
  }
  for (const auto& report : trial.reports)
    if (report.value) {
      out.times.push_back(report.time);
      out.values.push_back(*report.value);
    }
  if (trial.error)
    out.error = trial.error.message() + (trial.output.empty() ? "" : "\n" + trial.output);
  study_board::abridge(out);
  return out;
}

/// A study that is resumed from its record takes the place of its earlier run.
std::uint64_t id_of(const study_options& options) {
  if (options.file.empty())
    return new_identity();
  std::error_code ignored;
  return std::hash<std::string>{}(
      os::host_name() + ':' + std::filesystem::weakly_canonical(options.file, ignored).string());
}

} // namespace

study_feed::study_feed(client_session& session, const study_options& options,
                       const study::core& study)
    : session_{session}, options_{options}, study_{study}, id_{id_of(options)} {
  for (const auto& [number, trial] : study.trials())
    changed(number);
}

void study_feed::publish(bool is_last) {
  const auto now = std::chrono::steady_clock::now();
  if (!is_last && (changed_.empty() || now < due_))
    return;
  due_ = now + interval;
  wire::study_seen news{.id = id_,
                        .name = options_.file.empty()
                                    ? "Study of " + options_.metric
                                    : std::filesystem::path{options_.file}.stem().string(),
                        .metric = options_.metric,
                        .maximises = options_.direction == direction::max,
                        .time_attribute = options_.time_attribute,
                        .planned = study::planned_trials(options_).value_or(0),
                        .state = is_last ? "ended" : "running",
                        .is_first = std::exchange(is_first_, false)};
  const auto outcome_of = [&](const trial_record& trial) {
    const bool runs =
        !is_last && trial.outcome == trial_outcome::unfinished && study_.is_running(trial.number);
    return runs ? "running" : study::name_of(trial.outcome);
  };

  std::map<std::string_view, std::uint64_t> counts;
  std::vector<const trial_record*> best;
  for (const auto& [number, state] : study_.trials()) {
    const auto& trial = state.record;
    ++counts[outcome_of(trial)];
    if (is_last && trial.outcome == trial_outcome::unfinished)
      changed(number);
    if (trial.outcome == trial_outcome::completed)
      best.push_back(&trial);
  }
  for (const auto& [outcome, count] : counts)
    news.outcomes.push_back({std::string{outcome}, count});

  // Trials that are only queued have nothing to show, and would push out those that have.
  std::size_t failed = 0;
  std::size_t others = 0;
  for (const auto number : changed_ | std::views::reverse)
    if (const auto& trial = study_.trials().at(number).record;
        (trial.outcome != trial_outcome::unfinished || !trial.reports.empty()) &&
        (trial.error ? ++failed <= study_board::failed_max : ++others <= study_board::trials_max))
      news.trials.push_back(seen(trial, outcome_of(trial)));
  const auto last_best = best.begin() + std::min<long>(std::ssize(best), study_board::best_max);
  std::ranges::partial_sort(best, last_best, {}, [&](const trial_record* x) {
    return std::pair{x->value.value_or(0) * (news.maximises ? -1 : 1), x->number};
  });
  for (const auto* each : std::ranges::subrange{best.begin(), last_best})
    news.trials.push_back(seen(*each, outcome_of(*each)));
  changed_.clear();
  session_.send(wire::notice{wire::encoded(wire::news{std::move(news)})});
}

} // namespace roost
