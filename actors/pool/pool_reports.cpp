// A pool's status and explanations.

#include "actors/pool/pool.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace roost::pool {

namespace {
constexpr std::size_t jobs_named_max = 3;
} // namespace

bool pool::paused() const {
  return std::ranges::all_of(places_, &place::paused);
}

bool pool::has_given_up(peer_id nanny) const {
  return std::ranges::any_of(jobs_, [&](const job& x) { return x.nanny == nanny && !x.counts(); });
}

bool pool::expects_news() const {
  return std::ranges::any_of(jobs_, [](const job& x) {
    return (x.counts() && x.state != phase::running) || (x.failed && x.log_due);
  });
}

/// The longest of the latest few: a slow prologue shortens every nanny's life, but one slow start
/// says nothing of the next.
nanoseconds pool::lifetime() const {
  return std::ranges::max(lifetimes_);
}

std::vector<named_job> pool::live_jobs() const {
  std::vector<named_job> all;
  for (const auto& x : jobs_)
    if (x.lives())
      all.push_back({x.name, x.id});
  return all;
}

std::string pool::title(const job& x) const {
  if (const auto& host = places_[x.where].host; !host.empty())
    return x.name.substr(prefix_.size()) + " on " + host;
  if (wanted_.system == nullptr)
    return x.name.substr(prefix_.size());
  return x.id.number.empty() ? x.name : x.id.number;
}

wire::job_status pool::describe(const job& x) const {
  return {.id = title(x),
          .state = x.state <= phase::queued     ? "queued"
                   : x.state == phase::starting ? "starting"
                   : x.state == phase::running  ? "running"
                                                : "ended",
          .reason = x.lives() && !x.leaving.empty() ? "it is leaving: " + x.leaving : x.reason,
          .estimate = x.estimate,
          .log_tail = x.log_tail,
          .nanny = x.nanny != 0 ? x.nanny_name : ""};
}

std::string pool::problem() const {
  words problems;
  for (const auto& each : places_)
    if (each.failed_starts > 0)
      problems.push_back(
          fmt::format("{}{} failed start{} in a row, the last: {}{}",
                      each.host.empty() ? "" : fmt::format("host '{}' has had ", each.host),
                      each.failed_starts, each.failed_starts == 1 ? "" : "s", each.last_failure,
                      each.paused() ? "; `roost scale` tries again" : ""));
  if (!query_failure_.empty())
    problems.push_back("the jobs' states may be out of date: " + query_failure_);
  for (const auto& x : jobs_)
    if (x.lives() && !x.cancel_failure.empty()) {
      problems.push_back(
          fmt::format("job {} is not cancelled yet: {}", title(x), x.cancel_failure));
      break;
    }
  return fmt::format("{}", fmt::join(problems, "; "));
}

wire::pool_status pool::status() const {
  wire::pool_status told{
      .name = wanted_.name,
      .kind = wanted_.kind,
      .minimum = wanted_.minimum,
      .maximum = wanted_.maximum,
      // Reported as paused only once the logs that say why have been read.
      .paused =
          paused() && std::ranges::none_of(jobs_, [](auto& x) { return x.log_due.has_value(); }),
      .problem = problem()};
  for (const auto& x : jobs_)
    told.jobs.push_back(describe(x));
  return told;
}

std::string pool::outlook() const {
  words parts;
  std::size_t coming = 0;
  for (const auto& x : jobs_)
    if (x.counts() && x.state != phase::running && ++coming <= jobs_named_max) {
      const auto told = describe(x);
      parts.push_back(fmt::format("job {} is {}: {}{}{}", told.id, told.state, told.reason,
                                  x.estimate.empty() ? "" : ", expected to start at ", x.estimate));
    }
  if (coming > jobs_named_max)
    parts.push_back(fmt::format("{} more are on their way", coming - jobs_named_max));
  if (wanted_.maximum == 0)
    parts.emplace_back("it is scaled to 0 jobs; `roost scale` changes that");
  if (auto text = problem(); !text.empty())
    parts.push_back(std::move(text));
  return parts.empty() ? "" : fmt::format("in pool '{}', {}", wanted_.name, fmt::join(parts, "; "));
}

/// The latest few failed jobs of each place that is paused.
std::vector<job_report> pool::failed_starts() const {
  std::vector<job_report> reports;
  std::vector<std::uint32_t> counts(places_.size());
  for (const auto& x : std::views::reverse(jobs_))
    if (x.failed && places_[x.where].paused() && ++counts[x.where] <= failed_starts_max) {
      auto told = describe(x);
      reports.insert(reports.begin(), {told.id, told.state, told.reason, told.log_tail});
    }
  return reports;
}

std::string pool::leftovers() const {
  words titles;
  std::string why = "the batch system has not answered";
  for (const auto& x : jobs_)
    if (x.lives() && !x.cancel_taken) {
      titles.push_back(title(x));
      why = x.cancel_failure.empty() ? why : x.cancel_failure;
    }
  return titles.empty() ? ""
                        : fmt::format("pool '{}' could not cancel job {}: {}", wanted_.name,
                                      fmt::join(titles, ", "), why);
}

} // namespace roost::pool
