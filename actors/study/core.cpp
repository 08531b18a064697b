#include "actors/study/core.hpp"

#include "actors/study/search.hpp"
#include "actors/study/space.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace roost::study {
namespace {

using enum trial_outcome;

/// Whether the error says nothing about the trial's parameters, and would befall any other too.
bool is_the_clusters(const error& failure) {
  if (const auto* gang = failure.get_if<gang_failed>())
    return is_the_clusters(gang->cause);
  return failure.is<host_lost>() || failure.is<scheduler_lost>() || failure.is<cancelled>() ||
         failure.is<unschedulable>() || failure.is<workers_unavailable>() ||
         failure.is<environment_failed>() || failure.is<access_denied>() ||
         failure.is<version_mismatch>();
}

/// A key for grouping errors. It is equal for two that differ only in their figures and message.
std::string manner_of(const error& failure) {
  if (const auto* gang = failure.get_if<gang_failed>())
    return manner_of(gang->cause);
  if (const auto* thrown = failure.get_if<task_failed>())
    return fmt::format("{} {}", thrown->exception_type, thrown->exit_code.value_or(0));
  if (const auto* crash = failure.get_if<worker_crashed>())
    return fmt::format("crash {} {}", crash->signal.value_or(0), crash->exit_code.value_or(0));
  return std::string{failure.kind()};
}

const trial_report* last_with_metric(const trial_record& trial) {
  const auto found = std::find_if(trial.reports.rbegin(), trial.reports.rend(),
                                  [](const auto& each) { return each.value.has_value(); });
  return found == trial.reports.rend() ? nullptr : &*found;
}

std::string names_in(const named_values& fields) {
  std::string names;
  for (const auto& each : fields.items)
    names += fmt::format("{}'{}'", names.empty() ? "" : ", ", each.first);
  return names;
}

error misconduct(const trial_state& trial, const std::string& what) {
  return invalid_request{{}, fmt::format("trial {} {}", trial.record.number, what)};
}

} // namespace

core::core(const study_options& options, std::vector<trial_state> earlier, bool gave_up)
    : options_{options}, planned_{planned_trials(options)},
      pruner_{make_pruner(options.scheduler)} {
  std::ranges::stable_sort(earlier, {}, [](const auto& x) { return x.record.ended_at; });
  for (auto& each : earlier) {
    auto& trial = trials_[each.record.number] = std::move(each);
    if (gave_up && trial.record.outcome == failed) {
      trial = {.record = {.number = trial.record.number, .params = trial.record.params}};
      touch(trial).may_lose_result = true;
    }
    restore(trial);
  }
  retention_.adopt_earlier();
  skip_known_numbers();
}

void core::restore(trial_state& trial) {
  const auto outcome = trial.record.outcome;
  if (outcome == unfinished && trial.record.number < planned_.value_or(UINT64_MAX))
    to_resume_.insert(trial.record.number);
  has_signs_of_life_ = has_signs_of_life_ || !trial.marks.empty();
  if (outcome == failed || outcome == diverged)
    return;
  curve so_far;
  for (const auto& each : trial.marks) {
    so_far.push_back(each);
    pruner_->advance(so_far);
  }
  if (outcome == pruned)
    pruned_.push_back(trial.record.number);
  if (outcome == completed) {
    pruner_->complete(trial.marks);
    retention_.add(trial);
  }
}

bool core::resume_one() {
  if (to_resume_.empty())
    return false;
  submit(to_resume_.extract(to_resume_.begin()).value());
  return true;
}

std::optional<std::uint64_t> core::next_number() const {
  return next_number_ < planned_.value_or(UINT64_MAX) ? std::optional{next_number_} : std::nullopt;
}

/// The trial begins with the report of its parent's checkpoint, as if it had made both itself.
void core::add(successor next) {
  const auto& parent = trials_.at(next.parent);
  auto& trial = trials_[next_number_] = {
      .record = {.number = next_number_, .params = std::move(next.params), .parent = next.parent}};
  touch(trial);
  for (const auto& each : std::span{parent.record.reports}.first(
           std::min(parent.checkpoint_at.value_or(0), parent.record.reports.size())))
    if (each.value)
      trial.record.reports = {each};
  trial.checkpoint_at = trial.record.reports.size();
  out.inherited.emplace_back(next_number_, next.parent);
  submit(next_number_);
  skip_known_numbers();
  discard_surplus();
}

void core::add(named_values params) {
  pruned_before_[next_number_] = pruned_.size();
  trials_[next_number_].record = {.number = next_number_, .params = std::move(params)};
  submit(next_number_);
  skip_known_numbers();
}

void core::submit(std::uint64_t number) {
  out.submit.emplace_back(number, live_[number].run.submission);
}

/// A trial is stored once it starts, so an earlier run may have left gaps.
void core::skip_known_numbers() {
  while (trials_.contains(next_number_))
    ++next_number_;
}

change& core::touch(const trial_state& trial) {
  const change nothing{trial.record.reports.size(), trial.marks.size()};
  return out.changed.try_emplace(trial.record.number, nothing).first->second;
}

bool core::is_running(std::uint64_t number) const {
  const auto found = live_.find(number);
  return found != live_.end() && found->second.run.attempt > 0;
}

bool core::heard_from(std::uint64_t number, run_id run) {
  const auto found = live_.find(number);
  if (found == live_.end() || run < found->second.run)
    return false;
  auto& trial = trials_.at(number);
  if (trial.record.outcome != unfinished)
    return false;
  if (run != found->second.run) {
    found->second = {.run = run, .repeats = trial.checkpoint_at.has_value()};
    ++trial.record.runs;
    touch(trial).may_lose_result |= std::exchange(trial.result_bytes, {}).has_value();
    keep_reports(trial, trial.checkpoint_at ? trial.record.reports.size() : 0);
  }
  return true;
}

void core::keep_reports(trial_state& trial, std::size_t count) {
  auto& first = touch(trial).first_report;
  first = std::min(first, count);
  trial.record.reports.resize(std::min(count, trial.record.reports.size()));
}

/// Drops the reports that a resumed trial repeats. It goes by their time if they have one, since a
/// trial may save its checkpoint before or after it reports.
void core::drop_repeated(trial_state& trial, std::optional<double> time) {
  const auto& reports = trial.record.reports;
  const auto repeated =
      std::ranges::find_if(reports, [&](const auto& each) { return each.time >= time; });
  keep_reports(trial, time ? static_cast<std::size_t>(repeated - reports.begin())
                           : trial.checkpoint_at.value_or(0));
}

bool core::checkpoint(std::uint64_t number, run_id run, seconds now) {
  if (!heard_from(number, run))
    return false;
  auto& trial = trials_.at(number);
  auto& live = live_.at(number);
  touch(trial);
  live.saves_first = live.saves_first || !live.has_reported;
  if (!live.repeats)
    trial.checkpoint_at = trial.record.reports.size();
  if (!live.saves_first && has_reached(trial.record, handover_time(options_.scheduler, number)))
    stop_as_completed(trial, now);
  return trial.checkpoint_at.has_value() || live.repeats;
}

bool core::doubts_checkpoint(std::uint64_t number) const {
  return live_.at(number).saves_first &&
         has_reached(trials_.at(number).record, options_.scheduler.max_time);
}

bool core::result(std::uint64_t number, run_id run, std::size_t bytes) {
  if (!heard_from(number, run))
    return false;
  trials_.at(number).result_bytes = bytes;
  return true;
}

bool core::has_reached(const trial_record& trial, std::optional<double> time) const {
  const auto* last = time > 0 ? last_with_metric(trial) : nullptr;
  return last != nullptr && last->time >= time;
}

/// A trial that has reached `max_time` may still save and report what it has, but not train on.
bool core::is_past_the_end(const trial_record& trial, const named_values& fields) const {
  if (!has_reached(trial, options_.scheduler.max_time))
    return false;
  return options_.time_attribute.empty() ? fields.find(options_.metric) != nullptr
                                         : time_in(fields) > last_with_metric(trial)->time;
}

bool core::report(std::uint64_t number, run_id run, named_values fields, bool last, seconds now) {
  if (!heard_from(number, run))
    return false;
  auto& trial = trials_.at(number);
  auto& live = live_.at(number);
  const auto time = time_in(fields);
  const auto& reports = trial.record.reports;
  if (!std::exchange(live.has_reported, true) && trial.record.parent && trial.record.runs == 1 &&
      !last && time && !reports.empty() && *time <= reports.front().time) {
    end(trial, failed, now,
        misconduct(
            trial,
            fmt::format(
                "reported {0} {1}, though its checkpoint is of {0} {2}; with PBT a trial must "
                "go on from its checkpoint",
                options_.time_attribute, *time, reports.front().time)));
    return false;
  }
  if (std::exchange(live.repeats, false))
    drop_repeated(trial, time);
  if (!last && is_past_the_end(trial.record, fields))
    stop_as_completed(trial, now);
  else
    record_report(trial, std::move(fields), last, now);
  return trial.record.outcome == unfinished;
}

std::optional<double> core::time_in(const named_values& fields) const {
  const auto* time =
      options_.time_attribute.empty() ? nullptr : fields.find(options_.time_attribute);
  return time != nullptr && std::isfinite(time->number().value_or(NAN)) ? time->number()
                                                                        : std::nullopt;
}

double core::time_without_attribute(const trial_record& trial) const {
  if (!options_.time_attribute.empty())
    return trial.reports.empty() ? 0 : trial.reports.back().time;
  const auto* before = last_with_metric(trial);
  return before != nullptr ? before->time + 1 : 1;
}

std::string core::fault_in(const trial_state& trial, const named_values& fields) const {
  const auto& plan = options_.scheduler;
  const bool needs_time = plan.kind != scheduler_kind::fifo || plan.max_time > 0;
  if (needs_time && !options_.time_attribute.empty() && trial.marks.empty() && !time_in(fields))
    return fmt::format("reported {}, but no number for the time attribute '{}'", names_in(fields),
                       options_.time_attribute);
  return {};
}

void core::record_report(trial_state& trial, named_values fields, bool last, seconds now) {
  touch(trial);
  const auto time = time_in(fields).value_or(time_without_attribute(trial.record));
  auto& added = trial.record.reports.emplace_back(trial_report{time, {}, std::move(fields)});
  const auto* metric = added.fields.find(options_.metric);
  if (metric == nullptr)
    return;
  added.value = metric->number();
  if (!added.value)
    return end(trial, failed, now,
               misconduct(trial, fmt::format("gave '{}' for the metric '{}', and not a number",
                                             to_text(*metric), options_.metric)));
  if (!std::isfinite(*added.value))
    return end(trial, diverged, now);
  if (const auto why = last ? "" : fault_in(trial, added.fields); !why.empty())
    return end(trial, failed, now, misconduct(trial, why));
  judge(trial, last, now);
}

void core::judge(trial_state& trial, bool last, seconds now) {
  has_signs_of_life_ = true;
  const auto& [time, value, fields] = trial.record.reports.back();
  bool goes_on = true;
  if (trial.marks.empty() || time > trial.marks.back().time) {
    trial.marks.push_back({time, options_.direction == direction::min ? *value : -*value});
    goes_on = pruner_->advance(trial.marks);
  }
  if (last || has_reached(trial.record, options_.scheduler.max_time))
    return;
  const auto number = trial.record.number;
  if (!goes_on)
    end(trial, pruned, now);
  else if (live_.at(number).saves_first && trial.checkpoint_at == trial.record.reports.size() - 1 &&
           has_reached(trial.record, handover_time(options_.scheduler, number)))
    stop_as_completed(trial, now);
}

void core::stop_as_completed(trial_state& trial, seconds now) {
  complete(trial, now);
  trial.record.was_stopped = trial.record.outcome == completed;
}

void core::complete(trial_state& trial, seconds now) {
  touch(trial);
  auto& record = trial.record;
  if (!trial.checkpoint_at && handover_time(options_.scheduler, record.number))
    return end(
        trial, failed, now,
        misconduct(trial, "saved no checkpoint, from which PBT's next generation could go on"));
  std::vector<double> values;
  for (const auto& each : options_.other_objectives) {
    const auto* reported = last_reported(record, each.metric);
    const auto value = reported != nullptr ? reported->number() : std::nullopt;
    if (!value)
      return end(
          trial, failed, now,
          misconduct(trial, fmt::format("reported no number for the metric '{}'", each.metric)));
    if (!std::isfinite(*value))
      return end(trial, diverged, now);
    values.push_back(*value);
  }
  record.other_values = std::move(values);
  end(trial, completed, now);
}

void core::discard(trial_state& trial) {
  auto& since = touch(trial);
  trial.checkpoint_at.reset();
  if (trial.result_bytes > small_result_bytes || trial.record.outcome != completed)
    since.may_lose_result |= std::exchange(trial.result_bytes, {}).has_value();
}

void core::discard_surplus() {
  for (const auto number : retention_.take_surplus())
    discard(trials_.at(number));
}

/// A trial that fails may have set the bar while it ran. Those that were pruned only because of it
/// run again.
void core::reconsider_pruned(std::uint64_t withdrawn) {
  const auto start = pruned_before_.find(withdrawn);
  for (auto index = start != pruned_before_.end() ? start->second : 0; index < pruned_.size();
       ++index) {
    auto& trial = trials_.at(pruned_[index]);
    if (trial.record.outcome != pruned || !pruner_->would_pass(trial.marks))
      continue;
    if (live_.contains(pruned_[index]))
      to_revive_.insert(pruned_[index]);
    else
      revive(trial);
  }
}

void core::revive(trial_state& trial) {
  touch(trial);
  const auto number = trial.record.number;
  trial.record.outcome = unfinished;
  trial.record.value.reset();
  to_resume_.insert(number);
  if (std::erase(out.ended, number) == 0)
    out.revived.push_back(number);
}

void core::task_ended(std::uint64_t number, task_ending ending, seconds now) {
  const auto submission = live_.extract(number).mapped().run.submission;
  auto& trial = trials_.at(number);
  if (trial.record.outcome != unfinished || !is_the_clusters(ending.failure)) {
    conclude(trial, std::move(ending), now);
    pruned_before_.erase(number);
    if (to_revive_.erase(number) > 0)
      revive(trial);
    return;
  }
  if (ending.failure.root_cause().is<host_lost>() && submission < submissions_max) {
    live_[number].run.submission = submission + 1;
    submit(number);
  } else if (!halt_) {
    halt_ = ending.failure;
  }
}

void core::conclude(trial_state& trial, task_ending ending, seconds now) {
  touch(trial);
  auto& record = trial.record;
  record.duration = ending.duration;
  record.peak_bytes = ending.peak_bytes;
  record.runs = std::max(record.runs, 1U);
  if (record.outcome != unfinished)
    return;
  record.output = std::move(ending.output);
  if (ending.failure)
    return end(trial, failed, now, ending.failure);
  record.returned = ending.returned;
  const auto* last = last_with_metric(record);
  if (ending.returned && (last == nullptr || last->value != ending.returned))
    record_report(trial, {{options_.metric, *ending.returned}}, true, now);
  if (record.outcome != unfinished)
    return;
  if (last_with_metric(record) != nullptr)
    return complete(trial, now);
  end(trial, failed, now,
      misconduct(trial,
                 fmt::format(
                     "ended without reporting the metric '{}'; it reported {}", options_.metric,
                     record.reports.empty() ? "nothing" : names_in(record.reports.back().fields))));
}

void core::end(trial_state& trial, trial_outcome outcome, seconds now, error failure) {
  auto& record = trial.record;
  record.outcome = outcome;
  record.ended_at = now;
  record.error = std::move(failure);
  out.ended.push_back(record.number);
  if (outcome == completed || outcome == pruned) {
    record.value = last_with_metric(record)->value;
  } else {
    record.value = options_.error_score;
    pruner_->withdraw(trial.marks);
    if (!trial.marks.empty() && options_.scheduler.kind == scheduler_kind::asha)
      reconsider_pruned(record.number);
  }
  if (outcome == pruned)
    pruned_.push_back(record.number);
  if (outcome == completed) {
    pruner_->complete(trial.marks);
    retention_.add(trial);
    discard_surplus();
  } else {
    discard(trial);
  }
  if (outcome == failed)
    consider_giving_up();
  else
    record.output.clear();
}

/// Looks at the trials with the lowest numbers, not at the first to end: quick failures say little
/// about the trials that still run.
void core::consider_giving_up() {
  const auto count = static_cast<std::uint64_t>(options_.give_up_after);
  if (count == 0 || halt_)
    return;
  for (std::uint64_t number = 0; number < count; ++number) {
    const auto found = trials_.find(number);
    if (found == trials_.end() || found->second.record.outcome != failed ||
        manner_of(found->second.record.error) != manner_of(trials_.at(0).record.error))
      return;
  }
  if (std::ranges::any_of(trials_, [](const auto& each) {
        return each.second.record.outcome == completed || each.second.record.outcome == pruned;
      }))
    return;
  gave_up_ = true;
  const auto& first = trials_.at(0).record.error;
  halt_ = invalid_request{
      {},
      fmt::format("the study stopped because its first {} trials all failed in the same way. Mend "
                  "the cause and run it again, which repeats them, or set give_up_after to 0. The "
                  "first: {}: {}",
                  count, first.kind(), first.message())};
}

} // namespace roost::study
