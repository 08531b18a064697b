#include "actors/formats/svg.hpp"

#include "actors/formats/unicode.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace roost::formats::svg {
namespace {

/// XML cannot hold control characters, invalid bytes, U+FFFE or U+FFFF, even as references.
std::string escaped(std::string_view text) {
  std::string out;
  for (const auto& each : characters_of(text))
    if (!each.code || each.code == U'\xFFFE' || each.code == U'\xFFFF')
      out += '?';
    else if (each.is_control())
      out += ' ';
    else if (each.bytes == "<" || each.bytes == ">" || each.bytes == "&")
      out += fmt::format("&#{};", int{each.bytes[0]});
    else
      out += each.bytes;
  return out;
}

std::string label(point at, std::string_view text, std::string_view style) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", at.x, at.y, style,
                     escaped(text));
}

} // namespace

axis::axis(std::vector<double> values, bool whole) {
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

double axis::share(double value) const {
  // Viewers fail to draw a line whose end is very far outside the picture.
  return std::clamp((value / step_ - first_) / steps_, -100.0, 100.0);
}

void panel::draw(const line& points, const char* colour, double width, std::string_view tooltip) {
  std::string list;
  for (const auto& each : points)
    list += fmt::format("{:.1f},{:.1f} ", place(each).x, place(each).y);
  // A line of no length is a dot.
  marks_ += fmt::format("<polyline points='{}{}' stroke='{}' stroke-width='{}'><title>{}</title>"
                        "</polyline>\n",
                        list, points.size() == 1 ? list : "", colour,
                        points.size() == 1 ? 3 + width : width, escaped(tooltip));
}

std::string panel::finish(std::string_view title, std::string_view x_name) const {
  auto text = fmt::format("<g transform='translate({} {})'>\n", corner_.x, corner_.y);
  for (int index = 0; index <= y_.steps(); ++index) {
    const auto y = place({0, y_.tick(index)}).y;
    text += fmt::format("<path d='M0 {:.1f}h{}' stroke='#e4e4e4'/>\n", y, size_.x);
    text += label({-6, y + 4}, fmt::format("{:.6g}", y_.tick(index)), "text-anchor='end'");
  }
  for (int index = 0; index <= x_.steps(); ++index)
    text += label({place({x_.tick(index), 0}).x, size_.y + 18},
                  fmt::format("{:.6g}", x_.tick(index)), "text-anchor='middle'");
  text += label({size_.x / 2, size_.y + 38}, x_name, "text-anchor='middle'");
  text += label({0, -16}, title, "font-size='14' font-weight='bold'");
  return text + fmt::format("<svg x='-4' y='-4' width='{0}' height='{1}' viewBox='-4 -4 {0} {1}' "
                            "fill='none' stroke-linecap='round' stroke-linejoin='round'>\n"
                            "{2}</svg></g>\n",
                            size_.x + 8, size_.y + 8, marks_);
}

point panel::place(point at) const {
  return {x_.share(at.x) * size_.x, (1 - y_.share(at.y)) * size_.y};
}

std::string legend_entry(point at, const char* colour, std::string_view name) {
  return fmt::format("<path d='M{} {}h20' stroke='{}' stroke-width='3'/>\n", at.x, at.y, colour) +
         label({at.x + 26, at.y + 4}, name, "");
}

std::string box(point corner, point size, std::string_view colour, std::string_view text,
                std::string_view tooltip) {
  // An inner <svg> clips what it holds.
  constexpr double text_width_min = 24;
  return fmt::format("<svg x='{:.1f}' y='{:.1f}' width='{:.1f}' height='{:.1f}'><title>{}</title>"
                     "<rect width='100%' height='100%' fill='{}' stroke='#fff'/>{}</svg>\n",
                     corner.x, corner.y, size.x, size.y, escaped(tooltip), colour,
                     size.x < text_width_min ? ""
                                             : label({4, size.y / 2 + 4}, text, "fill='#000'"));
}

std::string document(point size, std::string_view body) {
  return fmt::format("<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' "
                     "viewBox='0 0 {0} {1}' font-family='sans-serif' font-size='12'>\n"
                     "<rect width='{0}' height='{1}' fill='#fff'/>\n{2}</svg>\n",
                     size.x, size.y, body);
}

} // namespace roost::formats::svg
