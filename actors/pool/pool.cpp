#include "actors/pool/pool.hpp"

#include "actors/base/overloaded.hpp"

#include <roost/units.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace roost::pool {

using namespace std::chrono_literals;

namespace {

/// A shorter wait in the queue is not worth a warning.
constexpr nanoseconds warn_after = 5s;
constexpr nanoseconds closing_patience = 10s;
constexpr std::uint32_t batch_jobs_max = 10'000;

} // namespace

pool::pool(request wanted, const std::string& token, std::uint32_t first_number)
    : wanted_{std::move(wanted)}, token_{token}, next_number_{first_number} {}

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
  if (maximum > batch_jobs_max)
    return refuse(fmt::format("the limit is {}", batch_jobs_max));
  wanted_.minimum = minimum;
  wanted_.maximum = maximum;
  table_.reset_places();
  return {};
}

void pool::follow(std::uint32_t demand, const std::map<peer_id, nanny_use>& nannies,
                  time_point now) {
  demand_ = demand;
  for (auto& x : table_.all()) {
    std::optional<bool> is_busy;
    for (const auto& [nanny, name] : x.nannies)
      if (const auto found = nannies.find(nanny); found != nannies.end())
        is_busy = is_busy.value_or(false) || found->second.busy;
    if (is_busy)
      x.idle_since = *is_busy ? std::nullopt : std::optional{x.idle_since.value_or(now)};
  }
}

void pool::nanny_spent(peer_id nanny, const std::string& why, time_point now) {
  if (auto* x = table_.of_nanny(nanny); x != nullptr && x->counts())
    retire(*x, why, now);
}

void pool::close(time_point now) {
  // Time enough for a submission that is under way, the cancellation, and a last query.
  closing_until_ = now + 2 * wanted_.waits.command + closing_patience;
  table_.close();
  queries_.hurry();
  wanted_.minimum = wanted_.maximum = 0;
  for (auto& x : table_.all()) {
    x.nannies.clear();
    x.cancels = 0;
  }
  for (auto& x : table_.all())
    if (x.is_alive())
      retire(x, "the cluster was shut down", now);
}

bool pool::closed(time_point now) const {
  return now >= closing_until_.value_or(time_point::max()) ||
         (closing_until_ && std::ranges::all_of(table_.all(), [&](const batch_job& x) {
            return !x.is_alive() || (x.cancel_taken && now - *x.cancel_taken >= closing_patience) ||
                   (!x.cancel_taken && x.cancels >= failed_starts_max);
          }));
}

void pool::retire(batch_job& x, std::string why, time_point now) {
  x.leaving = std::move(why);
  out.notes.push_back({false, fmt::format("job.leaving id={}: {}", table_.title(x), x.leaving)});
  for (const auto& [nanny, name] : x.nannies)
    out.drains.push_back(nanny);
  if (!x.has_nanny())
    x.cancel_at = now;
}

std::optional<time_point> pool::settle(time_point now) {
  table_.forget_old();
  std::optional<time_point> next;
  for (auto& x : table_.all())
    next = earliest(next, check_deadlines(x, now));
  const auto count =
      static_cast<std::size_t>(std::ranges::count_if(table_.all(), &batch_job::counts));
  const std::size_t target = std::clamp(demand_, wanted_.minimum, wanted_.maximum);
  if (count <= target)
    surplus_since_.reset();
  if (count != target)
    next = earliest(next, count < target ? grow(now) : shrink(count, target, now));
  if (closing_until_)
    next = earliest(next, now + 100ms);
  return earliest(next, ask(now));
}

std::optional<time_point> pool::check_deadlines(batch_job& x, time_point now) {
  if (x.log_due && *x.log_due <= now)
    x.log_due.reset();
  if (!x.is_alive())
    return x.log_due;
  if (x.counts() && x.state == batch_job_phase::starting) {
    if (now < x.since + wanted_.waits.start)
      return x.since + wanted_.waits.start;
    const auto why = fmt::format("its nanny did not {} within {} (start_timeout){}",
                                 x.why_nanny_left.empty() ? "join" : "come back",
                                 format_time(wanted_.waits.start),
                                 x.reason.starts_with("its nanny") ? "" : ": " + x.reason);
    if (x.why_nanny_left.empty()) {
      table_.count_failure(x, why, now);
      out.logs.push_back(x.name);
      x.log_due = now + closing_patience;
    }
    retire(x, why, now);
  }
  if (x.counts() && x.state == batch_job_phase::queued && x.warned_of != x.reason) {
    if (now < x.since + warn_after)
      return x.since + warn_after;
    // Warn only once for all batch jobs that wait for the same reason.
    if (std::ranges::count(table_.all(), x.reason, &batch_job::warned_of) == 0)
      out.notes.push_back({true, "job.waiting: " + outlook()});
    x.warned_of = x.reason;
  }
  if (x.state == batch_job_phase::submitting)
    return std::nullopt;
  if (x.cancel_at && *x.cancel_at <= now) {
    x.cancel_at.reset();
    out.cancels.push_back({x.name, x.id});
  }
  return earliest(x.cancel_at, x.log_due);
}

/// Submits another batch job. One at a time, so that a batch system that refuses them is asked only
/// a few times.
std::optional<time_point> pool::grow(time_point now) {
  // The first listing may show batch jobs to adopt.
  if ((wanted_.system != nullptr ? !queries_.has_answer() : awaits_returns_) ||
      std::ranges::count(table_.all(), batch_job_phase::submitting, &batch_job::state) > 0)
    return std::nullopt;
  std::optional<std::size_t> best;
  for (std::size_t where = 0; where < table_.places().size(); ++where) {
    const auto& here = table_.places()[where];
    const auto occupies = [&](const batch_job& x) {
      return x.where == where && (here.nanny.empty() ? x.counts() : x.is_alive());
    };
    if (!here.paused() && (here.host.empty() || std::ranges::none_of(table_.all(), occupies)) &&
        (!best || here.retry_at < table_.places()[*best].retry_at))
      best = where;
  }
  if (!best)
    return std::nullopt;
  if (now < table_.places()[*best].retry_at)
    return table_.places()[*best].retry_at;
  auto label = label_for(wanted_, token_, *best, fmt::format("{:06x}", next_number_++));
  table_.add(label.name, *best, now);
  out.submissions.push_back(std::move(label));
  return now;
}

/// Gives up what is worth least: the newest of the batch jobs that wait, and then idle nannies.
std::optional<time_point> pool::shrink(std::size_t count, std::size_t target, time_point now) {
  surplus_since_ = surplus_since_.value_or(now);
  const bool forced = count > wanted_.maximum;
  const auto worth = [](const batch_job& x) {
    return std::tuple{x.state, x.idle_since.value_or(time_point::max())};
  };
  batch_job* least = nullptr;
  for (auto& x : table_.all())
    if (x.counts() && (least == nullptr || worth(x) <= worth(*least)))
      least = &x;
  const bool runs = least->state == batch_job_phase::running;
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
  if (wanted_.system == nullptr || queries_.asked_at() ||
      (queries_.has_answer() && std::ranges::none_of(table_.all(), &batch_job::is_alive)))
    return std::nullopt;
  if (now < queries_.next())
    return queries_.next();
  queries_.asked(now);
  out.query = true;
  return std::nullopt;
}

bool pool::has_given_up(peer_id nanny) const {
  return std::ranges::any_of(
      table_.all(), [&](const batch_job& x) { return x.nannies.contains(nanny) && !x.counts(); });
}

bool pool::expects_news() const {
  return std::ranges::any_of(table_.all(), [](const batch_job& x) {
    return (x.counts() && x.state != batch_job_phase::running) || (x.failed && x.log_due);
  });
}

bool pool::has_ended(const std::string& name) const {
  return std::ranges::none_of(table_.all(),
                              [&](auto& x) { return x.name == name && x.is_alive(); });
}

std::vector<named_batch_job> pool::live_batch_jobs() const {
  std::vector<named_batch_job> all;
  for (const auto& x : table_.all())
    if (x.is_alive())
      all.push_back({x.name, x.id});
  return all;
}

} // namespace roost::pool
