#include "actors/formats/svg.hpp"
#include "actors/study/json.hpp"
#include "actors/study/views.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace roost::study {
namespace {

using enum trial_outcome;

using formats::svg::axis;
using formats::svg::line;
using formats::svg::panel;

constexpr const char* best_colour = "#d55e00";

const char* colour_of(trial_outcome outcome) {
  constexpr std::array colours{"#e69f00", "#0072b2", "#b0b0b0", "#cc79a7", "#000000"};
  return colours.at(static_cast<std::size_t>(outcome));
}

/// One curve that shoots off must not flatten all the others, so far outliers on the bad side are
/// left outside the picture.
axis value_axis(const std::vector<line>& lines, direction way) {
  std::vector<double> values;
  for (const auto& each : lines)
    for (const auto& [x, y] : each)
      values.push_back(y);
  std::ranges::sort(values, {}, [&](double y) { return way == direction::min ? y : -y; });
  if (!values.empty())
    if (const auto usual = std::abs(values[values.size() * 3 / 4] - values[0]); usual > 0)
      std::erase_if(values,
                    [&, best = values[0]](double y) { return std::abs(y - best) > 20 * usual; });
  return {values, false};
}

axis time_axis(const std::vector<line>& lines) {
  std::vector<double> times;
  for (const auto& each : lines)
    for (const auto& [x, y] : each)
      times.push_back(x);
  return {times, std::ranges::all_of(times, [](double x) { return x == std::floor(x); })};
}

panel panel_for(double left, const std::vector<line>& lines, direction way) {
  return {{left, 40}, {400, 300}, time_axis(lines), value_axis(lines, way)};
}

std::string title_of(const trial_record& trial) {
  return fmt::format("trial {}, {}: {}", trial.number, name_of(trial.outcome),
                     to_json(trial.params));
}

std::string learning_curves(const study_result& study) {
  std::vector<line> lines;
  for (const auto& trial : study.trials) {
    auto& points = lines.emplace_back();
    for (const auto& each : trial.reports)
      if (std::isfinite(each.value.value_or(NAN)))
        points.push_back({each.time, *each.value});
  }
  auto picture = panel_for(70, lines, study.direction);
  for (const auto outcome : {pruned, failed, diverged, unfinished, completed})
    for (std::size_t index = 0; index < lines.size(); ++index)
      if (study.trials[index].outcome == outcome && !lines[index].empty())
        picture.draw(lines[index], colour_of(outcome), 1, title_of(study.trials[index]));
  if (const auto* best = study.best())
    picture.draw(lines[static_cast<std::size_t>(best - study.trials.data())], best_colour, 2.5,
                 title_of(*best));
  return picture.finish("Learning curves: " + study.metric,
                        study.time_attribute.empty() ? "report" : study.time_attribute);
}

std::string best_so_far(const study_result& study) {
  line dots;
  std::vector<std::string> titles;
  for (const auto& each : study.trials)
    if (each.outcome == completed) {
      dots.push_back({static_cast<double>(each.number), *each.value});
      titles.push_back(title_of(each));
    }
  line steps;
  for (const auto& [x, y] : dots) {
    const auto before = steps.empty() ? y : steps.back().y;
    steps.push_back({x, before});
    steps.push_back(
        {x, study.direction == direction::min ? std::min(y, before) : std::max(y, before)});
  }
  if (!steps.empty())
    steps.push_back({static_cast<double>(study.trials.back().number), steps.back().y});
  auto picture = panel_for(560, {dots, steps}, study.direction);
  for (std::size_t index = 0; index < dots.size(); ++index)
    picture.draw({dots[index]}, colour_of(completed), 1, titles[index]);
  if (!steps.empty())
    picture.draw(steps, best_colour, 2, "best so far");
  return picture.finish("Best so far: " + study.metric, "trial");
}

std::string legend(const study_result& study) {
  std::string text;
  double x = 70;
  const auto add = [&](const char* colour, const char* name) {
    text += formats::svg::legend_entry({x, 406}, colour, name);
    x += 110;
  };
  add(best_colour, "best");
  for (const auto each : {completed, pruned, diverged, failed, unfinished})
    if (std::ranges::count(study.trials, each, &trial_record::outcome) > 0)
      add(colour_of(each), name_of(each));
  return text;
}

} // namespace

std::string svg(const study_result& study) {
  return formats::svg::document({990, 425},
                                learning_curves(study) + best_so_far(study) + legend(study));
}

} // namespace roost::study
