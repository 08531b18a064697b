#include "apps/roost/output/failure_summary.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roost::cli {
namespace {

constexpr std::size_t input_bytes_max = 100;
constexpr std::size_t message_bytes_max = 600;

} // namespace

void failure_summary::add(const task_result& result) {
  ++tasks_;
  if (result.ok())
    return;
  ++failed_;
  auto& kind = kinds_[result.error_kind];
  if (++kind.count > examples_max)
    return;
  const auto message = printable(result.error_message, message_bytes_max);
  if (result.input)
    kind.examples +=
        fmt::format("\n    '{}': {}", printable(*result.input, input_bytes_max), message);
  else
    only_command_ = fmt::format("{}: {}", result.error_kind, message);
}

std::string failure_summary::text() const {
  if (!only_command_.empty())
    return only_command_;
  std::multimap<std::uint64_t, std::string, std::greater<>> by_count;
  for (const auto& [name, kind] : kinds_) {
    auto lines = fmt::format("\n  {} {}{}", kind.count, name, kind.examples);
    if (kind.count > examples_max)
      lines += fmt::format("\n    and {} more (--json lists them all)", kind.count - examples_max);
    by_count.emplace(kind.count, std::move(lines));
  }
  auto out = fmt::format("{} of {} {} failed", failed_, tasks_, tasks_ == 1 ? "task" : "tasks");
  for (const auto& entry : by_count)
    out += entry.second;
  return out;
}

} // namespace roost::cli
