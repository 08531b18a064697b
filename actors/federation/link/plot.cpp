#include <roost/fl/run.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace roost::fl {

namespace {

constexpr int width = 640;
constexpr int panel_height = 200;
constexpr int left = 70;
constexpr int right = 530;
constexpr int top = 34;
constexpr int bottom = 164;
constexpr std::size_t panels_max = 24;

using points = std::vector<std::pair<double, double>>;
/// One line for each source.
using panel = std::array<points, 3>;
constexpr std::array sources{"training", "evaluation", "central"};
constexpr std::array colours{"#0072b2", "#d55e00", "#009e73"};

/// A node names its metrics, and its bytes need not be UTF-8.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text)
    if (c == '<' || c == '>' || c == '&')
      safe += fmt::format("&#{};", static_cast<int>(c));
    else
      safe += c >= ' ' && c <= '~' ? c : '?';
  return safe;
}

std::string label(double x, double y, const char* style, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" {}>{}</text>)", x, y, style, escaped(text));
}

std::string draw(const std::string& title, const panel& lines, double rounds, bool from_zero) {
  double low = from_zero ? 0 : HUGE_VAL;
  double high = -HUGE_VAL;
  for (const auto& line : lines)
    for (const auto& [round, value] : line) {
      low = std::min(low, value);
      high = std::max(high, value);
    }
  if (!(low < high))
    std::tie(low, high) = std::pair{low - 1 - std::abs(low) / 2, low + 1 + std::abs(low) / 2};
  const auto x_of = [&](double round) { return left + round / rounds * (right - left); };
  const auto y_of = [&](double y) { return bottom - (y - low) / (high - low) * (bottom - top); };

  auto svg = label(left, top - 14, R"(font-weight="bold")", title);
  for (const auto value : {low, (low + high) / 2, high})
    svg += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#ddd"/>)", left, y_of(value), right) +
           label(left - 8, y_of(value) + 4, R"(text-anchor="end")", fmt::format("{:.4g}", value));
  const auto step = static_cast<std::int64_t>(std::ceil(rounds / 10));
  for (std::int64_t round = 0; round <= std::llround(rounds); round += step)
    svg += label(x_of(static_cast<double>(round)), bottom + 18, R"(text-anchor="middle")",
                 std::to_string(round));
  svg += label(right + 16, bottom + 18, "", "round");
  int legend_y = top;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].empty())
      continue;
    std::string corners;
    for (const auto& [round, value] : lines[i])
      corners += fmt::format("{:.1f},{:.1f} ", x_of(round), y_of(value));
    svg +=
        fmt::format(R"(<polyline points="{0}" fill="none" stroke="{1}" stroke-width="2"/>)"
                    R"(<circle cx="{2:.1f}" cy="{3:.1f}" r="3" fill="{1}"/>)",
                    corners, colours[i], x_of(lines[i].back().first), y_of(lines[i].back().second));
    svg += label(right + 16, legend_y += 16, fmt::format(R"(fill="{}")", colours[i]).c_str(),
                 sources[i]);
  }
  return svg;
}

} // namespace

std::string plot(const std::vector<round_result>& history) {
  std::map<std::string, panel> metrics;
  panel counted;
  double rounds = 1;
  for (const auto& each : history) {
    rounds = std::max<double>(rounds, each.round);
    const std::array maps{&each.training.metrics, &each.evaluation.metrics, &each.central};
    for (std::size_t i = 0; i < maps.size(); ++i)
      for (const auto& [name, value] : *maps[i])
        if (std::abs(value) < 1e300 && (metrics.size() < panels_max || metrics.contains(name)))
          metrics[name][i].emplace_back(each.round, value);
    const std::array phases{&each.training, &each.evaluation};
    for (std::size_t i = 0; i < phases.size(); ++i)
      if (!phases[i]->nodes.empty())
        counted[i].emplace_back(each.round,
                                std::ranges::count(phases[i]->nodes, "", &node_result::absence));
  }
  if (counted[0].empty())
    counted[0].emplace_back(0, 0);

  std::string body;
  int height = 0;
  const auto add = [&](const std::string& drawing) {
    body += fmt::format("<g transform=\"translate(0 {})\">{}</g>\n", height, drawing);
    height += panel_height;
  };
  for (const auto& [name, lines] : metrics)
    add(draw(name, lines, rounds, false));
  add(draw("nodes counted", counted, rounds, true));
  return fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" )"
                     R"(font-family="sans-serif" font-size="12">)"
                     "\n<rect width=\"{0}\" height=\"{1}\" fill=\"white\"/>\n{2}</svg>\n",
                     width, height, body);
}

} // namespace roost::fl
