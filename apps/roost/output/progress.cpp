#include "apps/roost/output/progress.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roost::cli {
namespace {

constexpr std::size_t bar_columns = 24;

std::string clock_time(double seconds) {
  const auto whole = static_cast<std::uint64_t>(seconds);
  if (whole < 3600)
    return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

} // namespace

std::string progress_line(const progress& now, std::size_t columns) {
  // A file may grow after it was counted.
  const auto total = now.total && *now.total >= now.done ? *now.total : 0;
  auto line =
      total > 0 ? fmt::format("{}/{} done", now.done, total) : fmt::format("{} done", now.done);
  if (now.failed > 0)
    line += fmt::format(", {} failed", now.failed);
  line += ", " + clock_time(now.elapsed.count());
  if (now.done > 0 && now.done < total && now.elapsed.count() >= 1) {
    const double share_left = static_cast<double>(total - now.done) / static_cast<double>(now.done);
    line += fmt::format(", about {} left", clock_time(now.elapsed.count() * share_left + 0.5));
  }
  if (total > 0 && line.size() + bar_columns + 3 < columns) {
    const auto filled = bar_columns * now.done / total;
    line = fmt::format("[{:<{}}] {}", std::string(filled, '#'), bar_columns, line);
  }
  // A line that reaches the last column wraps, and cannot be erased.
  return line.substr(0, std::max<std::size_t>(columns, 1) - 1);
}

} // namespace roost::cli
