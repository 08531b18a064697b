#include "actors/pool/batch_job_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace roost::pool {

using namespace std::chrono_literals;

namespace {

constexpr std::size_t ended_kept = 10;
constexpr nanoseconds retry_step = 500ms;
constexpr nanoseconds early_exit_within = 1min;
constexpr std::uint32_t early_exits_max = 10;
/// How long to wait for a batch job's log. A shared file system that hangs must not delay the
/// report of a failure for ever.
constexpr nanoseconds log_patience = 10s;
/// How long a batch job whose nanny has left gets to end by itself, so that it shows as completed.
constexpr nanoseconds exit_patience = 10s;

/// Submissions that are put off are tried again at growing intervals. They count as failed starts
/// once the pool has been without any batch job for this long.
constexpr nanoseconds deferral_patience = 1h;
constexpr nanoseconds deferral_interval_max = 5min;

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

batch_job_label label_for(const request& wanted, const std::string& token, std::size_t where,
                          const std::string& number) {
  const auto fixed = fixed_name(wanted, where);
  // By the place in the name, the next scheduler knows where the batch job runs.
  return {.name = prefix_for(wanted, token) + number +
                  (wanted.hosts.empty() ? "" : fmt::format(".{}", where)),
          .nanny = fixed.empty() ? wanted.name + '-' + number : fixed,
          .host = wanted.hosts.empty() ? "" : wanted.hosts[where],
          .where = where};
}

batch_job_table::batch_job_table(const request& wanted, const std::string& token,
                                 query_schedule& queries, orders& out)
    : wanted_{wanted}, queries_{queries}, out_{out}, prefix_{prefix_for(wanted, token)},
      lifetimes_(failed_starts_max, wanted.lifetime) {
  for (std::size_t where = 0; where < std::max<std::size_t>(wanted_.hosts.size(), 1); ++where)
    places_.push_back(
        {.host = label_for(wanted_, token, where, "").host, .nanny = fixed_name(wanted_, where)});
}

void batch_job_table::add(const std::string& name, std::size_t where, time_point now) {
  batch_jobs_.push_back(
      {.name = name, .where = where, .since = now, .reason = "it is being submitted"});
}

void batch_job_table::forget_old() {
  auto ended = static_cast<std::size_t>(
      std::ranges::count(batch_jobs_, batch_job_phase::ended, &batch_job::state));
  batch_jobs_.remove_if([&](const batch_job& x) {
    const bool goes = !x.is_alive() && !x.log_due && ended > ended_kept + places_.size() - 1;
    ended -= goes ? 1 : 0;
    return goes;
  });
}

void batch_job_table::reset_places() {
  for (auto& each : places_) {
    each.failed_starts = 0;
    each.retry_at = {};
    each.deferrals = 0;
  }
  lifetimes_.assign(lifetimes_.size(), wanted_.lifetime);
}

batch_job* batch_job_table::find(const std::string& name) {
  const auto found = std::ranges::find(batch_jobs_, name, &batch_job::name);
  return found == batch_jobs_.end() ? nullptr : &*found;
}

batch_job* batch_job_table::of_nanny(peer_id nanny) {
  const auto found =
      std::ranges::find_if(batch_jobs_, [&](const auto& x) { return x.nannies.contains(nanny); });
  return found == batch_jobs_.end() ? nullptr : &*found;
}

batch_job& batch_job_table::adopt(const std::string& name, time_point now) {
  batch_jobs_.remove_if([&](const batch_job& x) { return x.name == name; });
  out_.notes.push_back({false, "job.adopted name=" + name});
  return batch_jobs_.emplace_back(batch_job{.name = name,
                                            .state = batch_job_phase::queued,
                                            .since = now,
                                            .last_listed = now,
                                            .is_adopted = true});
}

void batch_job_table::enter(batch_job& x, batch_job_phase next, std::string reason,
                            time_point now) {
  x.reason = std::move(reason);
  if (std::exchange(x.state, next) == next)
    return;
  x.since = now;
  x.estimate.clear();
  const auto told = describe(x);
  if (!x.failed)
    out_.notes.push_back({false, fmt::format("job.{} id={}{}{}", told.state, told.id,
                                             told.reason.empty() ? "" : ": ", told.reason)});
  queries_.bring_forward(now);
}

void batch_job_table::submitted(const std::string& name, const receipt& answer, time_point now) {
  auto* x = find(name);
  if (x == nullptr)
    return;
  if (answer.outcome == receipt::verdict::accepted) {
    places_[x->where].deferral.clear();
    places_[x->where].deferrals = 0;
    if (x->id.number.empty() || x->id.number == answer.id.number)
      x->id = answer.id;
  }
  // A listing or its nanny may have come first.
  if (x->state != batch_job_phase::submitting)
    return;
  // A request that the batch system has granted to others of the pool's cannot be wrong in itself.
  const bool has_others =
      wanted_.system != nullptr && std::ranges::any_of(batch_jobs_, [](auto& y) {
        return y.is_alive() && y.state >= batch_job_phase::queued && !y.is_adopted && !y.failed;
      });
  auto& where = places_[x->where];
  if (has_others || where.deferrals == 0)
    where.deferred_since = now;
  const bool is_refused =
      answer.outcome == receipt::verdict::refused || answer.outcome == receipt::verdict::deferred;
  if (is_refused && (has_others || (answer.outcome == receipt::verdict::deferred &&
                                    now - where.deferred_since < deferral_patience)))
    defer(*x, answer.text, now);
  else if (is_refused)
    end(*x, "its submission was refused: " + answer.text, false, now);
  else if (answer.outcome == receipt::verdict::doubtful)
    enter(*x, batch_job_phase::unconfirmed,
          answer.text + "; Roost is looking whether it was accepted", now);
  else if (wanted_.system == nullptr)
    enter(*x, batch_job_phase::starting, "its nanny has not joined yet", now);
  else
    enter(*x, batch_job_phase::queued, "it has just been submitted", now);
}

void batch_job_table::defer(const batch_job& x, const std::string& why, time_point now) {
  auto& where = places_[x.where];
  if (where.deferrals == 0)
    out_.notes.push_back({true, "submission.deferred: " + why});
  where.deferral = why;
  where.retry_at = now + std::min<nanoseconds>(2s * (1 << std::min(where.deferrals++, 10U)),
                                               deferral_interval_max);
  batch_jobs_.remove_if([&](const batch_job& each) { return &each == &x; });
}

void batch_job_table::listed(std::vector<listed_batch_job> batch_jobs, time_point now) {
  // Of two batch jobs from one submission, the one that is furthest on is kept.
  std::ranges::stable_sort(batch_jobs, {}, [](const listed_batch_job& x) {
    return std::pair{x.state != batch_job_state::running, x.state >= batch_job_state::ended};
  });
  const auto asked = queries_.asked_at().value_or(now);
  queries_.answered({}, now);
  for (auto& x : batch_jobs_)
    x.absences += x.state != batch_job_phase::submitting && x.since <= asked ? 1 : 0;
  for (const auto& news : batch_jobs) {
    if (!news.name.starts_with(prefix_))
      continue;
    const bool is_alive =
        news.state != batch_job_state::ended && news.state != batch_job_state::preempted;
    auto* x = find(news.name);
    if (x == nullptr || !x->is_alive()) {
      if (x == nullptr && !is_alive && wanted_.system->keeps_ended())
        out_.cancels.push_back({"", news.id});
      const bool is_in_doubt =
          news.state == batch_job_state::ending || news.state == batch_job_state::unclear;
      if (!is_alive || is_in_doubt || (x != nullptr && x->since > asked))
        continue;
      x = &adopt(news.name, now);
    }
    if (x->id.number.empty() || x->id.number == news.id.number)
      apply(*x, news, asked, now);
    else if (is_alive) { // The batch system has taken one submission twice.
      out_.cancels.push_back({"", news.id});
      if (std::ranges::count(x->duplicates, news.id.number) == 0)
        x->duplicates.push_back(news.id.number);
    }
  }
  for (auto& x : batch_jobs_)
    if (x.is_alive() && x.absences > 0)
      note_absence(x, now);
}

void batch_job_table::query_failed(const std::string& why, time_point now) {
  if (queries_.failure() != why)
    out_.notes.push_back({true, "query.failed: " + why});
  queries_.answered(why, now);
}

void batch_job_table::observe(const listed_batch_job& news, time_point now) {
  if (auto* x = find(news.name); x != nullptr && x->is_alive())
    apply(*x, news, now, now);
}

void batch_job_table::apply(batch_job& x, const listed_batch_job& news, time_point asked,
                            time_point now) {
  x.absences = 0;
  x.last_listed = now;
  if (x.id.number.empty() || x.id.site.empty())
    x.id = news.id;
  if (x.has_nanny() && x.since > asked)
    return; // Its nanny joined after the query, so the listing is stale.
  switch (news.state) {
  case batch_job_state::ended:
  case batch_job_state::preempted:
    return end(x, news.reason, news.state == batch_job_state::preempted, now);
  case batch_job_state::queued:
    if (x.has_nanny())
      return; // Some sites answer from a cache. If it was requeued, its nanny will leave.
    x.why_nanny_left.clear();
    enter(x, batch_job_phase::queued, news.reason, now);
    x.estimate = news.estimate;
    return;
  case batch_job_state::stuck:
    return give_up_stuck(x, news.reason, now);
  case batch_job_state::starting:
    if (!x.has_nanny())
      enter(x, batch_job_phase::starting, news.reason, now);
    return;
  case batch_job_state::running:
    if (x.has_nanny())
      x.reason.clear();
    else if (x.state != batch_job_phase::starting || x.why_nanny_left.empty())
      enter(x, batch_job_phase::starting, "its nanny has not joined yet", now);
    return;
  case batch_job_state::suspended:
    return enter(x, x.has_nanny() ? batch_job_phase::running : batch_job_phase::queued, news.reason,
                 now);
  case batch_job_state::ending: // No listing may have caught it running.
    return enter(x, std::max(x.state, batch_job_phase::starting), news.reason, now);
  case batch_job_state::unclear:
    return enter(x, std::max(x.state, batch_job_phase::queued), news.reason, now);
  }
}

void batch_job_table::give_up_stuck(batch_job& x, const std::string& cause, time_point now) {
  if (!x.leaving.empty())
    return;
  if (x.has_nanny() || !x.why_nanny_left.empty())
    count_early_exit(x, cause, now);
  else
    count_failure(x, cause, now);
  dismiss_nannies(x, cause);
  enter(x, batch_job_phase::queued, cause, now);
  x.leaving = cause;
  x.cancel_at = now;
}

void batch_job_table::dismiss_nannies(batch_job& x, const std::string& cause) {
  for (const auto& [nanny, name] : std::exchange(x.nannies, {}))
    out_.dismissals.emplace_back(nanny, host_lost{{}, "its job has ended: " + cause});
}

void batch_job_table::ask_for_log(batch_job& x, time_point now) {
  out_.logs.push_back(x.name);
  x.log_due = now + log_patience;
}

/// One listing may lag, and a slow controller may yet take a submission that timed out.
void batch_job_table::note_absence(batch_job& x, time_point now) {
  if (x.has_nanny() || x.absences < (x.leaving.empty() ? 2U : 1U) ||
      (x.leaving.empty() &&
       now < std::max(x.since, x.last_listed) + wanted_.system->record_delay()))
    return;
  if (x.cancel_taken)
    end(x, "it was cancelled", false, now);
  else if (x.state != batch_job_phase::unconfirmed)
    end(x, "the batch system has stopped listing it, and the cause is unknown", false, now);
  else if (now - x.since >= wanted_.waits.command || (is_closing_ && x.absences > 1))
    end(x, x.reason.substr(0, x.reason.rfind(';')) + ", and no such job has appeared", false, now);
}

void batch_job_table::end(batch_job& x, const std::string& cause, bool excused, time_point now) {
  const bool was_accepted = x.state > batch_job_phase::unconfirmed;
  const bool has_started = x.has_nanny() || !x.why_nanny_left.empty();
  auto reason = cause;
  if (!x.leaving.empty())
    reason = x.leaving + "; " + cause;
  else if (!x.why_nanny_left.empty())
    reason += "; its nanny left: " + x.why_nanny_left;
  else if (!has_started && !excused && !x.is_adopted) // An earlier scheduler may have used it.
    count_failure(x, cause, now);
  if (has_started && !excused)
    count_early_exit(x, cause, now);
  // Dismiss its nanny now, so that its work need not wait for the liveness timeout.
  dismiss_nannies(x, cause);
  // At a limit on the user's batch jobs, there is room for another now.
  if (auto& where = places_[x.where]; was_accepted && where.deferrals > 0 && !x.failed) {
    where.retry_at = where.deferred_since = now;
    where.deferrals = 1;
  }
  enter(x, batch_job_phase::ended, std::move(reason), now);
  if (was_accepted && !is_closing_)
    ask_for_log(x, now);
  else if (was_accepted && wanted_.system != nullptr && wanted_.system->keeps_ended() &&
           !x.cancel_taken)
    out_.cancels.push_back({"", x.id});
}

void batch_job_table::count_failure(batch_job& x, const std::string& cause, time_point now) {
  auto& where = places_[x.where];
  x.failed = true;
  where.last_failure = cause;
  where.deferral.clear();
  where.retry_at = now + ++where.failed_starts * retry_step;
  out_.notes.push_back({true, fmt::format("job.failed id={}: {}", title(x), cause)});
  if (where.failed_starts == failed_starts_max)
    out_.notes.push_back({true, "pool.paused: " + problem()});
}

/// Counts batch jobs that end soon after their nanny joined, so that those too are not started for
/// ever.
void batch_job_table::count_early_exit(batch_job& x, const std::string& cause, time_point now) {
  auto& where = places_[x.where];
  const bool was_short = x.leaving.empty() && now - x.joined < early_exit_within;
  where.early_exits = was_short ? where.early_exits + 1 : 0;
  if (where.early_exits < early_exits_max)
    return;
  where.early_exits = 0;
  where.failed_starts = failed_starts_max - 1;
  count_failure(
      x, fmt::format("{} jobs have ended soon after their start: {}", early_exits_max, cause), now);
}

void batch_job_table::log_read(const std::string& name, std::string tail) {
  auto* x = find(name);
  if (x == nullptr)
    return;
  x->log_due.reset();
  if (x->failed && !tail.empty() && x->log_tail.empty())
    out_.notes.push_back({true, fmt::format("job.log id={}: {}", title(*x), tail)});
  if (!tail.empty())
    x->log_tail = std::move(tail);
}

void batch_job_table::cancel_answered(const std::vector<named_batch_job>& batch_jobs,
                                      const std::string& failure, time_point now) {
  for (const auto& each : batch_jobs)
    if (auto* x = find(each.name)) {
      x->cancel_failure = failure;
      if (failure.empty() && !x->cancel_taken)
        x->cancel_taken = now;
      // The cancellation is repeated for as long as the batch job is listed, at growing intervals.
      x->cancel_at =
          now + (failure.empty() ? exit_patience : 1s) * (1 << std::min(x->cancels++, 6U));
    }
  queries_.bring_forward(now);
}

/// The offer names the batch job as `NAME` or `NAME/ID`.
batch_job* batch_job_table::batch_job_of(const wire::offer& offer, time_point now) {
  const auto parts = split(offer.batch_job, '/');
  const auto& name = parts.front();
  auto* x = find(name);
  if (x == nullptr || !x->is_alive()) {
    const auto where = wanted_.hosts.empty() ? 0 : whole_number(split(name, '.').back());
    const bool may_be_here = where && *where < places_.size() &&
                             (places_[*where].nanny.empty() || places_[*where].nanny == offer.name);
    if (!name.starts_with(prefix_) || !may_be_here ||
        (wanted_.system == nullptr && (x != nullptr || !wanted_.outlives_scheduler)))
      return nullptr;
    x = &adopt(name, now);
    x->where = *where;
  }
  if (parts.size() == 1 || parts.back().empty() || parts.back() == x->id.number)
    return x;
  // It is a second batch job from the same submission. Whichever brings a nanny first stays, and
  // the next listing has the other cancelled.
  if (x->has_nanny() || std::ranges::count(x->duplicates, parts.back()) > 0)
    return nullptr;
  x->id.number = parts.back();
  return x;
}

void batch_job_table::nanny_joined(peer_id nanny, const wire::offer& offer, time_point now) {
  auto* x = batch_job_of(offer, now);
  if (x == nullptr) {
    out_.dismissals.emplace_back(nanny, cancelled{{}, "its pool has no such job"});
    return;
  }
  auto& where = places_[x->where];
  where.failed_starts = 0;
  where.offer = offer;
  if (offer.previous == 0 && offer.lifetime_ns > 0) {
    lifetimes_.erase(lifetimes_.begin());
    lifetimes_.push_back(std::max<nanoseconds>(nanoseconds{offer.lifetime_ns} - 1s, 1ms));
  }
  x->nannies[nanny] = offer.name;
  x->why_nanny_left.clear();
  x->idle_since = now;
  enter(*x, batch_job_phase::running, "", now);
  x->since = x->joined = now;
  if (!x->leaving.empty())
    out_.drains.push_back(nanny);
}

void batch_job_table::nanny_left(peer_id nanny, const std::string& why, time_point now) {
  auto* x = of_nanny(nanny);
  if (x == nullptr)
    return;
  x->nannies.erase(nanny);
  if (x->has_nanny())
    return;
  x->why_nanny_left = why;
  if (wanted_.system == nullptr && x->is_adopted) // No process of this scheduler's shows its end.
    return end(*x, "it was an earlier scheduler's", true, now);
  if (x->leaving.empty())
    return enter(*x, batch_job_phase::starting, "its nanny left, and may come back: " + why, now);
  x->cancel_at = x->cancel_at.value_or(now + exit_patience);
  queries_.bring_forward(now);
}

bool batch_job_table::paused() const {
  return std::ranges::all_of(places_, &place::paused);
}

/// The longest of the latest few: a slow prologue shortens every nanny's lifetime, but one slow
/// start says nothing of the next.
nanoseconds batch_job_table::lifetime() const {
  return std::ranges::max(lifetimes_);
}

std::string batch_job_table::title(const batch_job& x) const {
  if (const auto& host = places_[x.where].host; !host.empty())
    return split(x.name.substr(prefix_.size()), '.').front() + " on " + host;
  if (wanted_.system == nullptr)
    return x.name.substr(prefix_.size());
  return x.id.number.empty() ? x.name : x.id.number;
}

wire::job_status batch_job_table::describe(const batch_job& x) const {
  words names;
  for (const auto& [nanny, name] : x.nannies)
    names.push_back(name);
  std::ranges::sort(names);
  auto reason = x.is_alive() && !x.leaving.empty() ? "it is leaving: " + x.leaving : x.reason;
  if (reason.empty() && x.has_nanny() && names.size() < wanted_.nodes)
    reason = fmt::format("{} of its {} nodes have a nanny", names.size(), wanted_.nodes);
  return {.id = title(x),
          .state = x.state <= batch_job_phase::queued     ? "queued"
                   : x.state == batch_job_phase::starting ? "starting"
                   : x.state == batch_job_phase::running  ? "running"
                                                          : "ended",
          .reason = std::move(reason),
          .estimate = x.estimate,
          .log_tail = x.log_tail,
          .nanny = fmt::format("{}", fmt::join(names, ", "))};
}

std::string batch_job_table::problem() const {
  words problems;
  for (const auto& each : places_)
    if (each.failed_starts > 0)
      problems.push_back(
          fmt::format("{}{} failed start{} in a row, the last: {}{}",
                      each.host.empty() ? "" : fmt::format("host '{}' has had ", each.host),
                      each.failed_starts, each.failed_starts == 1 ? "" : "s", each.last_failure,
                      each.paused() ? "; `roost scale` tries again" : ""));
  if (const auto& why = places_.front().deferral; !why.empty())
    problems.push_back("the batch system takes no further job for now: " + why);
  if (!queries_.failure().empty())
    problems.push_back("the jobs' states may be out of date: " + queries_.failure());
  for (const auto& x : batch_jobs_)
    if (x.is_alive() && !x.cancel_failure.empty()) {
      problems.push_back(
          fmt::format("job {} is not cancelled yet: {}", title(x), x.cancel_failure));
      break;
    }
  return fmt::format("{}", fmt::join(problems, "; "));
}

} // namespace roost::pool
