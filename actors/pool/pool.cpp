// How a pool handles news of its jobs. Its decisions are in pool_plans.cpp, and its status and
// explanations in pool_reports.cpp.

#include "actors/pool/pool.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace roost::pool {

using namespace std::chrono_literals;

namespace {

constexpr nanoseconds retry_step = 500ms;
constexpr nanoseconds short_life = 1min;
constexpr std::uint32_t short_lives_max = 10;
/// How long to wait for a job's log. A shared file system that hangs must not delay the report of a
/// failure for ever.
constexpr nanoseconds log_patience = 10s;
/// How long a job whose nanny has left gets to end by itself, so that it shows as completed.
constexpr nanoseconds exit_patience = 10s;

std::string prefix_for(const request& wanted, const std::string& token) {
  return fmt::format("roost-{}-{}-", wanted.name, token);
}

/// The name that all nannies of a listed host share. Empty with a walltime, since a successor of
/// the same name would replace its predecessor while that still hands over its objects.
std::string fixed_name(const request& wanted, std::size_t where) {
  if (wanted.hosts.empty() || wanted.lifetime > 0s)
    return {};
  const auto& host = wanted.hosts[where];
  const auto earlier = std::count(wanted.hosts.data(), &host, host);
  auto name = wanted.name + '-' + host + (earlier > 0 ? fmt::format("-{}", earlier + 1) : "");
  std::ranges::replace(name, '/', '-');
  return name;
}

} // namespace

job_label label_for(const request& wanted, const std::string& token, std::size_t where,
                    const std::string& number) {
  const auto fixed = fixed_name(wanted, where);
  return {.name = prefix_for(wanted, token) + number,
          .nanny = fixed.empty() ? wanted.name + '-' + number : fixed,
          .host = wanted.hosts.empty() ? "" : wanted.hosts[where]};
}

pool::pool(request wanted, const std::string& token, std::uint32_t first_number)
    : wanted_{std::move(wanted)}, token_{token}, prefix_{prefix_for(wanted_, token)},
      next_number_{first_number}, lifetimes_(failed_starts_max, wanted_.lifetime),
      surveyed_{wanted_.system == nullptr} {
  for (std::size_t where = 0; where < std::max<std::size_t>(wanted_.hosts.size(), 1); ++where)
    places_.push_back(
        {.host = label_for(wanted_, token, where, "").host, .nanny = fixed_name(wanted_, where)});
}

pool::job* pool::find(const std::string& name) {
  const auto found = std::ranges::find(jobs_, name, &job::name);
  return found == jobs_.end() ? nullptr : &*found;
}

pool::job& pool::adopt(const std::string& name, time_point now) {
  jobs_.remove_if([&](const job& x) { return x.name == name; });
  out.notes.push_back({false, "job.adopted name=" + name});
  return jobs_.emplace_back(job{.name = name, .state = phase::queued, .since = now});
}

void pool::enter(job& x, phase next, std::string reason, time_point now) {
  x.reason = std::move(reason);
  if (std::exchange(x.state, next) == next)
    return;
  x.since = now;
  x.estimate.clear();
  const auto told = describe(x);
  if (!x.failed)
    out.notes.push_back({false, fmt::format("job.{} id={}{}{}", told.state, told.id,
                                            told.reason.empty() ? "" : ": ", told.reason)});
  hasten(now);
}

void pool::submitted(const std::string& name, const receipt& answer, time_point now) {
  auto* x = find(name);
  if (x == nullptr)
    return;
  if (answer.outcome == receipt::verdict::accepted)
    x->id = answer.id;
  // A listing or its nanny may have come first.
  if (x->state != phase::submitting)
    return;
  if (answer.outcome == receipt::verdict::refused)
    end(*x, "its submission was refused: " + answer.text, false, now);
  else if (answer.outcome == receipt::verdict::doubtful)
    enter(*x, phase::unconfirmed, answer.text + "; Roost is looking whether it was accepted", now);
  else if (wanted_.system == nullptr)
    enter(*x, phase::starting, "its nanny has not joined yet", now);
  else
    enter(*x, phase::queued, "it has just been submitted", now);
}

void pool::listed(const std::vector<sighting>& jobs, time_point now) {
  const auto asked = asked_at_.value_or(now);
  query_failure_.clear();
  plan_query(now);
  for (auto& x : jobs_)
    x.absences += x.state != phase::submitting && x.since <= asked ? 1 : 0;
  for (const auto& news : jobs) {
    if (!news.name.starts_with(prefix_))
      continue;
    const bool lives = news.state != standing::ended && news.state != standing::preempted;
    auto* x = find(news.name);
    if (x == nullptr || !x->lives()) {
      if (!lives || news.state == standing::unclear || (x != nullptr && x->since > asked))
        continue;
      x = &adopt(news.name, now);
    }
    if (x->id.number.empty() || x->id.number == news.id.number)
      apply(*x, news, asked, now);
    else if (lives) // The batch system has taken one submission twice.
      out.cancels.push_back({"", news.id});
  }
  for (auto& x : jobs_)
    if (x.lives() && x.absences > 0)
      note_absence(x, now);
}

void pool::query_failed(const std::string& why, time_point now) {
  if (std::exchange(query_failure_, why) != why)
    out.notes.push_back({true, "query.failed: " + why});
  plan_query(now);
}

void pool::observe(const sighting& news, time_point now) {
  if (auto* x = find(news.name); x != nullptr && x->lives())
    apply(*x, news, now, now);
}

void pool::apply(job& x, const sighting& news, time_point asked, time_point now) {
  x.absences = 0;
  if (x.id.number.empty())
    x.id = news.id;
  if (x.nanny != 0 && x.since > asked)
    return; // Its nanny joined after the query, so the listing is stale.
  switch (news.state) {
  case standing::ended:
  case standing::preempted:
    return end(x, news.reason, news.state == standing::preempted, now);
  case standing::queued:
    if (x.nanny != 0)
      return; // Some sites answer from a cache. If it was requeued, its nanny will leave.
    x.farewell.clear();
    enter(x, phase::queued, news.reason, now);
    x.estimate = news.estimate;
    return;
  case standing::running:
    if (x.nanny != 0)
      x.reason.clear();
    else if (x.state != phase::starting || x.farewell.empty())
      enter(x, phase::starting, "its nanny has not joined yet", now);
    return;
  case standing::suspended:
    return enter(x, x.nanny != 0 ? phase::running : phase::queued, news.reason, now);
  case standing::unclear:
    return enter(x, std::max(x.state, phase::queued), news.reason, now);
  }
}

/// One listing may lag, and a slow controller may yet take a submission that timed out.
void pool::note_absence(job& x, time_point now) {
  if (x.nanny != 0 || x.absences < (x.leaving.empty() ? 2U : 1U))
    return;
  if (x.state != phase::unconfirmed)
    end(x, "the batch system has stopped listing it, and the cause is unknown", false, now);
  else if (now - x.since >= wanted_.waits.command || (closing_until_ && x.absences > 1))
    end(x, x.reason.substr(0, x.reason.rfind(';')) + ", and no such job has appeared", false, now);
}

void pool::end(job& x, const std::string& cause, bool excused, time_point now) {
  const bool was_accepted = x.state > phase::unconfirmed;
  const bool has_started = x.nanny != 0 || !x.farewell.empty();
  auto reason = cause;
  if (!x.leaving.empty())
    reason = x.leaving + "; " + cause;
  else if (!x.farewell.empty())
    reason += "; its nanny left: " + x.farewell;
  else if (!has_started && !excused)
    count_failure(x, cause, now);
  if (has_started && !excused)
    count_life(x, cause, now);
  // Dismiss its nanny now, so that its work need not wait for the liveness timeout.
  if (x.nanny != 0)
    out.dismissals.emplace_back(std::exchange(x.nanny, 0),
                                host_lost{{}, "its job has ended: " + cause});
  enter(x, phase::ended, std::move(reason), now);
  if (was_accepted && !closing_until_) {
    out.logs.push_back(x.name);
    x.log_due = now + log_patience;
  }
}

void pool::count_failure(job& x, const std::string& cause, time_point now) {
  auto& where = places_[x.where];
  x.failed = true;
  where.last_failure = cause;
  where.retry_at = now + ++where.failed_starts * retry_step;
  out.notes.push_back({true, fmt::format("job.failed id={}: {}", title(x), cause)});
  if (where.failed_starts == failed_starts_max)
    out.notes.push_back({true, "pool.paused: " + problem()});
}

/// Counts jobs that end soon after their nanny joined, so that those too are not started for ever.
void pool::count_life(job& x, const std::string& cause, time_point now) {
  auto& where = places_[x.where];
  const bool was_short = x.leaving.empty() && now - x.joined < short_life;
  where.short_lives = was_short ? where.short_lives + 1 : 0;
  if (where.short_lives < short_lives_max)
    return;
  where.short_lives = 0;
  where.failed_starts = failed_starts_max - 1;
  count_failure(
      x, fmt::format("{} jobs have ended soon after their start: {}", short_lives_max, cause), now);
}

void pool::log_read(const std::string& name, std::string tail) {
  auto* x = find(name);
  if (x == nullptr)
    return;
  x->log_due.reset();
  if (x->failed && !tail.empty() && x->log_tail.empty())
    out.notes.push_back({true, fmt::format("job.log id={}: {}", title(*x), tail)});
  x->log_tail = std::move(tail);
}

void pool::cancel_answered(const std::vector<named_job>& jobs, const std::string& failure,
                           time_point now) {
  for (const auto& each : jobs)
    if (auto* x = find(each.name)) {
      x->cancel_failure = failure;
      if (failure.empty() && !x->cancel_taken)
        x->cancel_taken = now;
      // The cancellation is repeated for as long as the job is listed, at growing intervals.
      x->cancel_at =
          now + (failure.empty() ? exit_patience : 1s) * (1 << std::min(x->cancels++, 6U));
    }
  hasten(now);
}

void pool::nanny_joined(peer_id nanny, const wire::offer& offer, time_point now) {
  auto* x = find(offer.batch_job);
  if (x == nullptr || !x->lives()) {
    if (wanted_.system == nullptr || !offer.batch_job.starts_with(prefix_)) {
      out.dismissals.emplace_back(nanny, cancelled{{}, "its pool has no such job"});
      return;
    }
    x = &adopt(offer.batch_job, now);
  }
  auto& where = places_[x->where];
  where.failed_starts = 0;
  where.offer = offer;
  if (offer.previous == 0 && offer.lifetime_ns > 0) {
    lifetimes_.erase(lifetimes_.begin());
    lifetimes_.push_back(std::max<nanoseconds>(nanoseconds{offer.lifetime_ns} - 1s, 1ms));
  }
  x->nanny = nanny;
  x->nanny_name = offer.name;
  x->farewell.clear();
  x->idle_since = now;
  enter(*x, phase::running, "", now);
  x->since = x->joined = now;
  if (!x->leaving.empty())
    out.drains.push_back(nanny);
}

void pool::nanny_left(peer_id nanny, const std::string& why, time_point now) {
  const auto x = std::ranges::find(jobs_, nanny, &job::nanny);
  if (x == jobs_.end())
    return;
  x->nanny = 0;
  x->farewell = why;
  if (x->leaving.empty())
    return enter(*x, phase::starting, "its nanny left, and may come back: " + why, now);
  x->cancel_at = x->cancel_at.value_or(now + exit_patience);
  hasten(now);
}

} // namespace roost::pool
