#include "actors/pool/pool_reports.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace roost::pool {

namespace {
constexpr std::size_t batch_jobs_named_max = 3;
} // namespace

wire::pool_status status_of(const request& wanted, const batch_job_table& table) {
  wire::pool_status told{
      .name = wanted.name,
      .kind = wanted.kind,
      .minimum = wanted.minimum,
      .maximum = wanted.maximum,
      // Reported as paused only once the logs that say why have been read.
      .paused = table.paused() &&
                std::ranges::none_of(table.all(), [](auto& x) { return x.log_due.has_value(); }),
      .problem = table.problem()};
  for (const auto& x : table.all())
    told.jobs.push_back(table.describe(x));
  return told;
}

std::string outlook_of(const request& wanted, const batch_job_table& table) {
  words parts;
  std::size_t coming = 0;
  for (const auto& x : table.all())
    if (x.counts() && x.state != batch_job_phase::running && ++coming <= batch_jobs_named_max) {
      const auto told = table.describe(x);
      parts.push_back(fmt::format("job {} is {}: {}{}{}", told.id, told.state, told.reason,
                                  x.estimate.empty() ? "" : ", expected to start at ", x.estimate));
    }
  if (coming > batch_jobs_named_max)
    parts.push_back(fmt::format("{} more are on their way", coming - batch_jobs_named_max));
  if (wanted.maximum == 0)
    parts.emplace_back("it is scaled to 0 jobs; `roost scale` changes that");
  if (auto text = table.problem(); !text.empty())
    parts.push_back(std::move(text));
  return parts.empty() ? "" : fmt::format("in pool '{}', {}", wanted.name, fmt::join(parts, "; "));
}

/// The latest few failed batch jobs of each place that is paused.
std::vector<job_report> failed_starts_of(const batch_job_table& table) {
  std::vector<job_report> reports;
  std::vector<std::uint32_t> counts(table.places().size());
  for (const auto& x : std::views::reverse(table.all()))
    if (x.failed && table.places()[x.where].paused() && ++counts[x.where] <= failed_starts_max) {
      auto told = table.describe(x);
      reports.insert(reports.begin(), {told.id, told.state, told.reason, told.log_tail});
    }
  return reports;
}

std::string leftovers_of(const request& wanted, const batch_job_table& table) {
  words titles;
  std::string why = "the batch system has not answered";
  for (const auto& x : table.all())
    if (x.is_alive() && !x.cancel_taken) {
      titles.push_back(table.title(x));
      why = x.cancel_failure.empty() ? why : x.cancel_failure;
    }
  return titles.empty() ? ""
                        : fmt::format("pool '{}' could not cancel job {}: {}", wanted.name,
                                      fmt::join(titles, ", "), why);
}

} // namespace roost::pool
