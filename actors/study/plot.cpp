#include "actors/study/json.hpp"
#include "actors/study/views.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace roost::study {
namespace {

using enum trial_outcome;

struct point {
  double x = 0;
  double y = 0;
};
using line = std::vector<point>;

constexpr double panel_width = 400;
constexpr double panel_height = 300;
constexpr double panel_top = 40;
constexpr const char* best_colour = "#d55e00";

const char* colour_of(trial_outcome outcome) {
  constexpr std::array colours{"#e69f00", "#0072b2", "#b0b0b0", "#cc79a7", "#000000"};
  return colours.at(static_cast<std::size_t>(outcome));
}

std::string escaped(std::string_view text) {
  std::string out;
  for (const char each : plain(text))
    out += each == '<' || each == '>' || each == '&' ? fmt::format("&#{};", int{each})
                                                     : std::string(1, each);
  return out;
}

std::string label(point at, std::string_view text, std::string_view style) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", at.x, at.y, style,
                     escaped(text));
}

/// A range with round ends.
class axis {
public:
  axis(std::vector<double> values, bool whole) {
    if (values.empty())
      values = {0, 1};
    const auto [low, high] = std::ranges::minmax(values);
    const auto fifth = high / 5 - low / 5;
    const auto rough = std::max(fifth > 0 ? fifth : std::abs(low) / 5, 1e-9 * std::abs(low));
    const auto decade = rough > 1e-300 ? std::pow(10, std::floor(std::log10(rough))) : 1;
    step_ = decade * (rough <= decade ? 1 : rough <= 2 * decade ? 2 : rough <= 5 * decade ? 5 : 10);
    step_ = whole ? std::max(step_, 1.0) : step_;
    first_ = std::floor(low / step_);
    steps_ = std::max(1, static_cast<int>(std::ceil(high / step_) - first_));
  }

  [[nodiscard]] int steps() const { return steps_; }
  [[nodiscard]] double tick(int index) const { return (first_ + index) * step_; }
  /// From 0 to 1, or not far beyond.
  [[nodiscard]] double share(double value) const {
    return std::clamp((value / step_ - first_) / steps_, -100.0, 100.0);
  }

private:
  double step_ = 1;
  double first_ = 0;
  int steps_ = 1;
};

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

class panel {
public:
  panel(double left, const std::vector<line>& lines, direction way)
      : left_{left}, x_{time_axis(lines)}, y_{value_axis(lines, way)} {}

  void draw(const line& points, const char* colour, double width, std::string_view title) {
    std::string list;
    for (const auto& each : points)
      list += fmt::format("{:.1f},{:.1f} ", place(each).x, place(each).y);
    // A line of no length is a dot.
    marks_ += fmt::format("<polyline points='{}{}' stroke='{}' stroke-width='{}'><title>{}</title>"
                          "</polyline>\n",
                          list, points.size() == 1 ? list : "", colour,
                          points.size() == 1 ? 3 + width : width, escaped(title));
  }

  [[nodiscard]] std::string finish(std::string_view title, std::string_view x_name) const {
    auto text = fmt::format("<g transform='translate({} {})'>\n", left_, panel_top);
    for (int index = 0; index <= y_.steps(); ++index) {
      const auto y = place({0, y_.tick(index)}).y;
      text += fmt::format("<path d='M0 {:.1f}h{}' stroke='#e4e4e4'/>\n", y, panel_width);
      text += label({-6, y + 4}, fmt::format("{:.6g}", y_.tick(index)), "text-anchor='end'");
    }
    for (int index = 0; index <= x_.steps(); ++index)
      text += label({place({x_.tick(index), 0}).x, panel_height + 18},
                    fmt::format("{:.6g}", x_.tick(index)), "text-anchor='middle'");
    text += label({panel_width / 2, panel_height + 38}, x_name, "text-anchor='middle'");
    text += label({0, -16}, title, "font-size='14' font-weight='bold'");
    return text + fmt::format("<svg x='-4' y='-4' width='{0}' height='{1}' viewBox='-4 -4 {0} {1}' "
                              "fill='none' stroke-linecap='round' stroke-linejoin='round'>\n"
                              "{2}</svg></g>\n",
                              panel_width + 8, panel_height + 8, marks_);
  }

private:
  [[nodiscard]] point place(point at) const {
    return {x_.share(at.x) * panel_width, (1 - y_.share(at.y)) * panel_height};
  }

  double left_;
  axis x_;
  axis y_;
  std::string marks_;
};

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
  panel picture{70, lines, study.direction};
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
  panel picture{560, {dots, steps}, study.direction};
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
    text += fmt::format("<path d='M{} 406h20' stroke='{}' stroke-width='3'/>\n", x, colour);
    text += label({x + 26, 410}, name, "");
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
  return "<svg xmlns='http://www.w3.org/2000/svg' width='990' height='425' viewBox='0 0 990 425' "
         "font-family='sans-serif' font-size='12'>\n<rect width='990' height='425' "
         "fill='#fff'/>\n" +
         learning_curves(study) + best_so_far(study) + legend(study) + "</svg>\n";
}

} // namespace roost::study
