#include "runtime/studies/study_feed.hpp"

#include "actors/scheduler/history/study_board.hpp"
#include "actors/study/json.hpp"
#include "actors/study/search.hpp"
#include "actors/study/space.hpp"

#include <fmt/core.h>

#include <cmath>
#include <filesystem>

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
  study_board::abridge(out);
  return out;
}

} // namespace

study_feed::study_feed(client_session& session, const study_options& options,
                       const study::core& study)
    : session_{session}, options_{options}, study_{study} {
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
                        .planned = study::planned_trials(options_).value_or(0)};
  const auto outcome_of = [&](const trial_record& trial) {
    const bool runs =
        !is_last && trial.outcome == trial_outcome::unfinished && study_.is_running(trial.number);
    return runs ? "running" : study::name_of(trial.outcome);
  };

  std::map<std::string_view, std::uint64_t> counts;
  const trial_record* best = nullptr;
  for (const auto& [number, state] : study_.trials()) {
    const auto& trial = state.record;
    ++counts[outcome_of(trial)];
    if (is_last && trial.outcome == trial_outcome::unfinished)
      changed(number);
    if (trial.outcome == trial_outcome::completed &&
        (best == nullptr ||
         (news.maximises ? trial.value > best->value : trial.value < best->value)))
      best = &trial;
  }
  for (const auto& [outcome, count] : counts)
    news.outcomes.push_back({std::string{outcome}, count});

  // Trials that are only queued have nothing to show, and would push out those that have.
  for (auto each = changed_.rbegin();
       each != changed_.rend() && news.trials.size() < study_board::trials_max; ++each)
    if (const auto& trial = study_.trials().at(*each).record;
        trial.outcome != trial_outcome::unfinished || !trial.reports.empty())
      news.trials.push_back(seen(trial, outcome_of(trial)));
  if (best != nullptr)
    news.trials.push_back(seen(*best, outcome_of(*best)));
  changed_.clear();
  session_.send(wire::notice{wire::encoded(wire::news{std::move(news)})});
}

} // namespace roost
