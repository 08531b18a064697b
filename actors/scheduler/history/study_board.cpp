#include "actors/scheduler/history/study_board.hpp"

#include "actors/scheduler/history/function_table.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace roost::scheduler {

namespace {

constexpr std::size_t study_text_bytes_max = 400;
constexpr std::size_t trial_outcomes_max = 8;

void clip(std::string& text) {
  text = std::string{clipped(text, study_text_bytes_max)};
}

/// Evenly spaced points, with the first and the last.
std::vector<double> thinned(const std::vector<double>& all, std::size_t size) {
  const auto kept = std::min(size, study_board::points_max);
  std::vector<double> out(kept);
  for (std::size_t i = 0; i < kept; ++i)
    out[i] = all[kept == size ? i : i * (size - 1) / (kept - 1)];
  return out;
}

} // namespace

void study_board::abridge(wire::trial_seen& trial) {
  const auto size = std::min(trial.times.size(), trial.values.size());
  trial.times = thinned(trial.times, size);
  trial.values = thinned(trial.values, size);
  clip(trial.params);
}

void study_board::study::drop_a_trial() {
  const auto best = std::ranges::min_element(trials, {}, [&](const auto& each) {
    const auto& trial = each.second;
    if (trial.outcome != "completed" || !std::isfinite(trial.value))
      return std::numeric_limits<double>::infinity();
    return head.maximises ? -trial.value : trial.value;
  });
  const bool keep_first = best == trials.begin() && best->second.outcome == "completed";
  trials.erase(keep_first ? std::next(best) : trials.begin());
}

void study_board::update(wire::study_seen news) {
  const auto known =
      std::ranges::find(studies_, news.id, [](const study& each) { return each.head.id; });
  if (known != studies_.end())
    studies_.splice(studies_.begin(), studies_, known);
  else
    studies_.emplace_front();
  if (studies_.size() > studies_max)
    studies_.pop_back();

  auto changed = std::exchange(news.trials, {});
  for (auto* text : {&news.name, &news.metric, &news.time_attribute})
    clip(*text);
  news.outcomes.resize(std::min(news.outcomes.size(), trial_outcomes_max));
  auto& it = studies_.front();
  it.head = std::move(news);
  for (auto& trial : changed) {
    abridge(trial);
    const auto number = trial.number;
    it.trials[number] = std::move(trial);
    if (it.trials.size() > trials_max)
      it.drop_a_trial();
  }
}

wire::studies_seen study_board::seen() const {
  wire::studies_seen out;
  for (const auto& [head, trials] : studies_) {
    auto& row = out.studies.emplace_back(head);
    for (const auto& [number, trial] : trials)
      row.trials.push_back(trial);
  }
  return out;
}

} // namespace roost::scheduler
