#include "actors/formats/flame_graph.hpp"

#include "actors/formats/svg.hpp"

#include <roost/units.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace roost::formats {

namespace {

constexpr double graph_width = 1100;
constexpr double row_height = 19;
constexpr double box_width_min = 0.5;

struct flame_drawing {
  seconds total;
  std::string boxes{};
  int rows = 0;

  void draw(const profile_node& node, double left, int row) {
    const auto share = node.time / total;
    if (share * graph_width < box_width_min)
      return;
    const auto name = row == 0 ? "all tasks" : to_string(node.frame);
    const auto place = row == 0 ? "" : fmt::format(", in {}", node.frame.file);
    // Frames of one file share a colour, from red to yellow.
    const auto hue = std::hash<std::string>{}(node.frame.file) % 55;
    boxes += svg::box(
        {left, row * row_height}, {share * graph_width, row_height},
        fmt::format("hsl({},85%,72%)", hue), name,
        fmt::format("{}: {}, {:.1f}%{}", name, format_time(node.time), 100 * share, place));
    rows = std::max(rows, row + 1);
    for (const auto& callee : node.callees) {
      draw(callee, left, row + 1);
      left += callee.time / total * graph_width;
    }
  }
};

} // namespace

std::string flame_graph(const profile_node& root) {
  if (root.time <= seconds{0})
    return svg::document({graph_width, row_height},
                         svg::box({}, {graph_width, row_height}, "#eee", "No samples", ""));
  flame_drawing drawing{root.time};
  drawing.draw(root, 0, 0);
  return svg::document({graph_width, drawing.rows * row_height}, drawing.boxes);
}

} // namespace roost::formats
