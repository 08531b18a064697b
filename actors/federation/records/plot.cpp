#include "actors/formats/svg.hpp"

#include <roost/fl/run.hpp>

#include <algorithm>
#include <cmath>

namespace roost::fl {

namespace {

namespace svg = formats::svg;

constexpr double chart_spacing = 220;
constexpr std::size_t charts_max = 24;

/// One line for each source of a metric.
using chart = std::array<svg::line, 3>;
constexpr std::array sources{"training", "evaluation", "central"};
constexpr std::array colours{"#0072b2", "#d55e00", "#009e73"};

/// A chart of counts starts at zero and has whole numbers as ticks.
std::string draw(double top, const std::string& title, const chart& lines, double rounds,
                 bool of_counts) {
  std::vector<double> values;
  if (of_counts)
    values.push_back(0);
  for (const auto& line : lines)
    for (const auto& [round, value] : line)
      values.push_back(value);
  svg::panel picture{{70, top + 36}, {450, 130}, {{0, rounds}, true}, {values, of_counts}};
  std::string legend;
  double legend_y = top + 30;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].empty())
      continue;
    picture.draw(lines[i], colours[i], 2, sources[i]);
    picture.draw({lines[i].back()}, colours[i], 3, sources[i]);
    legend += svg::legend_entry({534, legend_y += 16}, colours[i], sources[i]);
  }
  return picture.finish(title, "round") + legend;
}

} // namespace

std::string plot(const std::vector<round_result>& history) {
  std::map<std::string, chart> metrics;
  chart counted;
  double rounds = 1;
  for (const auto& each : history) {
    const double round = each.round;
    rounds = std::max(rounds, round);
    const std::array maps{&each.training.metrics, &each.evaluation.metrics, &each.central};
    for (std::size_t i = 0; i < maps.size(); ++i)
      for (const auto& [name, value] : *maps[i])
        if (std::abs(value) < 1e300 && (metrics.size() < charts_max || metrics.contains(name)))
          metrics[name][i].push_back({round, value});
    const std::array phases{&each.training, &each.evaluation};
    for (std::size_t i = 0; i < phases.size(); ++i)
      if (!phases[i]->nodes.empty())
        counted[i].push_back({round, static_cast<double>(std::ranges::count(
                                         phases[i]->nodes, "", &node_result::absence))});
  }
  if (counted[0].empty())
    counted[0].push_back({0, 0});

  std::string body;
  double height = 0;
  for (const auto& [name, lines] : metrics) {
    body += draw(height, name, lines, rounds, false);
    height += chart_spacing;
  }
  body += draw(height, "nodes counted", counted, rounds, true);
  return svg::document({640, height + chart_spacing}, body);
}

} // namespace roost::fl
