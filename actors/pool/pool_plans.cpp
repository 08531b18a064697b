// What a pool decides: when to submit, to give up a job, and to ask the batch system.

#include "actors/pool/pool.hpp"

#include "actors/base/overloaded.hpp"

#include <roost/units.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace roost::pool {

using namespace std::chrono_literals;

namespace {

constexpr nanoseconds query_interval_min = 1s;
/// A shorter wait in the queue is not worth a warning.
constexpr nanoseconds warn_after = 5s;
constexpr nanoseconds closing_patience = 10s;
constexpr std::size_t ended_kept = 10;
constexpr std::uint32_t jobs_max = 10'000;

} // namespace

error pool::scale(std::uint32_t minimum, std::uint32_t maximum) {
  const auto refuse = [&](const std::string& why) {
    return invalid_request{{},
                           fmt::format("pool '{}' cannot have {} jobs: {}", wanted_.name,
                                       std::max(minimum, maximum), why)};
  };
  if (minimum > maximum)
    return refuse(fmt::format("that minimum is above the maximum of {}", maximum));
  if (!wanted_.hosts.empty() && maximum > wanted_.hosts.size())
    return refuse(fmt::format("it has {} hosts", wanted_.hosts.size()));
  if (maximum > jobs_max)
    return refuse(fmt::format("the limit is {}", jobs_max));
  wanted_.minimum = minimum;
  wanted_.maximum = maximum;
  for (auto& each : places_) {
    each.failed_starts = 0;
    each.retry_at = {};
  }
  lifetimes_.assign(lifetimes_.size(), wanted_.lifetime);
  return {};
}

void pool::follow(std::uint32_t demand, const std::map<peer_id, nanny_use>& nannies,
                  time_point now) {
  demand_ = demand;
  for (auto& x : jobs_)
    if (const auto found = nannies.find(x.nanny); found != nannies.end())
      x.idle_since = found->second.busy ? std::nullopt : std::optional{x.idle_since.value_or(now)};
}

void pool::nanny_spent(peer_id nanny, const std::string& why, time_point now) {
  if (const auto x = std::ranges::find(jobs_, nanny, &job::nanny); x != jobs_.end() && x->counts())
    retire(*x, why, now);
}

void pool::close(time_point now) {
  // Time enough for a submission that is under way, the cancellation, and a last query.
  closing_until_ = now + 2 * wanted_.waits.command + closing_patience;
  wanted_.minimum = wanted_.maximum = 0;
  for (auto& x : jobs_) {
    x.nanny = 0;
    x.cancels = 0;
  }
  for (auto& x : jobs_)
    if (x.lives())
      retire(x, "the cluster was shut down", now);
}

bool pool::closed(time_point now) const {
  return now >= closing_until_.value_or(time_point::max()) ||
         (closing_until_ && std::ranges::all_of(jobs_, [&](const job& x) {
            return !x.lives() || (x.cancel_taken && now - *x.cancel_taken >= closing_patience) ||
                   (!x.cancel_taken && x.cancels >= failed_starts_max);
          }));
}

void pool::retire(job& x, std::string why, time_point now) {
  x.leaving = std::move(why);
  out.notes.push_back({false, fmt::format("job.leaving id={}: {}", title(x), x.leaving)});
  if (x.nanny != 0)
    out.drains.push_back(x.nanny);
  else
    x.cancel_at = now;
}

std::optional<time_point> pool::settle(time_point now) {
  auto ended = static_cast<std::size_t>(std::ranges::count(jobs_, phase::ended, &job::state));
  jobs_.remove_if([&](const job& x) {
    const bool goes = !x.lives() && !x.log_due && ended > ended_kept + places_.size() - 1;
    ended -= goes ? 1 : 0;
    return goes;
  });

  std::optional<time_point> next;
  for (auto& x : jobs_)
    next = earliest(next, tend(x, now));
  const auto count = static_cast<std::size_t>(std::ranges::count_if(jobs_, &job::counts));
  const std::size_t target = std::clamp(demand_, wanted_.minimum, wanted_.maximum);
  if (count <= target)
    surplus_since_.reset();
  if (count != target)
    next = earliest(next, count < target ? grow(now) : shrink(count, target, now));
  if (closing_until_)
    next = earliest(next, now + 100ms);
  return earliest(next, ask(now));
}

std::optional<time_point> pool::tend(job& x, time_point now) {
  if (x.log_due && *x.log_due <= now)
    x.log_due.reset();
  if (!x.lives())
    return x.log_due;
  if (x.counts() && x.state == phase::starting) {
    if (now < x.since + wanted_.waits.start)
      return x.since + wanted_.waits.start;
    const auto why =
        fmt::format("its nanny did not {} within {} (start_timeout)",
                    x.farewell.empty() ? "join" : "come back", format_time(wanted_.waits.start));
    if (x.farewell.empty()) {
      count_failure(x, why, now);
      out.logs.push_back(x.name);
      x.log_due = now + closing_patience;
    }
    retire(x, why, now);
  }
  if (x.counts() && x.state == phase::queued && x.warned_of != x.reason) {
    if (now < x.since + warn_after)
      return x.since + warn_after;
    // Warn only once for all jobs that wait for the same reason.
    if (std::ranges::count(jobs_, x.reason, &job::warned_of) == 0)
      out.notes.push_back({true, "job.waiting: " + outlook()});
    x.warned_of = x.reason;
  }
  if (x.state == phase::submitting)
    return std::nullopt;
  if (x.cancel_at && *x.cancel_at <= now) {
    x.cancel_at.reset();
    out.cancels.push_back({x.name, x.id});
  }
  return earliest(x.cancel_at, x.log_due);
}

/// Submits another job. One at a time, so that a batch system that refuses them is asked only a few
/// times.
std::optional<time_point> pool::grow(time_point now) {
  if (!surveyed_ || std::ranges::count(jobs_, phase::submitting, &job::state) > 0)
    return std::nullopt;
  std::optional<std::size_t> best;
  for (std::size_t where = 0; where < places_.size(); ++where) {
    const auto& here = places_[where];
    const auto occupies = [&](const job& x) {
      return x.where == where && (here.nanny.empty() ? x.counts() : x.lives());
    };
    if (!here.paused() && (here.host.empty() || std::ranges::none_of(jobs_, occupies)) &&
        (!best || here.retry_at < places_[*best].retry_at))
      best = where;
  }
  if (!best)
    return std::nullopt;
  if (now < places_[*best].retry_at)
    return places_[*best].retry_at;
  auto label = label_for(wanted_, token_, *best, fmt::format("{:06x}", next_number_++));
  jobs_.push_back(
      {.name = label.name, .where = *best, .since = now, .reason = "it is being submitted"});
  out.submissions.push_back(std::move(label));
  return now;
}

/// Gives up what is worth least: the newest of the jobs that wait, and then idle nannies.
std::optional<time_point> pool::shrink(std::size_t count, std::size_t target, time_point now) {
  surplus_since_ = surplus_since_.value_or(now);
  const bool forced = count > wanted_.maximum;
  const auto worth = [](const job& x) {
    return std::tuple{x.state, x.idle_since.value_or(time_point::max())};
  };
  job* least = nullptr;
  for (auto& x : jobs_)
    if (x.counts() && (least == nullptr || worth(x) <= worth(*least)))
      least = &x;
  const bool runs = least->state == phase::running;
  if (!forced) {
    if (runs && !least->idle_since)
      return std::nullopt;
    if (const auto due = (runs ? *least->idle_since : *surplus_since_) + wanted_.waits.idle;
        now < due)
      return due;
  }
  retire(*least,
         forced ? fmt::format("the pool was scaled to {}", target) : "no work needed it any more",
         now);
  return now;
}

std::optional<time_point> pool::ask(time_point now) {
  if (wanted_.system == nullptr || asked_at_ ||
      (surveyed_ && std::ranges::none_of(jobs_, &job::lives)))
    return std::nullopt;
  if (now < next_query_)
    return next_query_;
  asked_at_ = now;
  out.query = true;
  return std::nullopt;
}

void pool::plan_query(time_point now) {
  asked_at_.reset();
  surveyed_ = true;
  query_interval_ =
      std::min(std::max(query_interval_ * 3 / 2, query_interval_min), wanted_.waits.poll);
  next_query_ = now + query_interval_;
}

/// Queries sooner after a change, since more may follow, unless the last query failed.
void pool::hasten(time_point now) {
  if (!query_failure_.empty())
    return;
  query_interval_ = 0s;
  next_query_ = std::min(next_query_, now + std::min(query_interval_min, wanted_.waits.poll));
}

} // namespace roost::pool
