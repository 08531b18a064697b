#include "actors/nanny/core/mailbox.hpp"

#include "messages/wire/limits.hpp"

#include <algorithm>
#include <span>

namespace roost::nanny {

namespace {
/// Calls use all cells of the board but the first, which is for the task that runs the actor.
constexpr std::size_t cells = board::cell_count - 1;
/// Calls queued inside the worker count against the actor's memory budget, so they are limited.
constexpr std::size_t posted_bytes_max = 1 << 20;
} // namespace

void return_calls(effects& out, reply_path back, const wire::invoke& calls) {
  for (const auto& call : calls.calls)
    out.emplace_back(to_caller{back,
                               {.actor = calls.actor,
                                .incarnation = calls.incarnation,
                                .id = call.id,
                                .unstarted = true}});
}

void mailbox::add(reply_path back, std::vector<wire::invocation>&& calls) {
  if (!calls.empty())
    waiting_.push_back({back, std::move(calls)});
}

void mailbox::post() {
  wire::invoke batch{.incarnation = incarnation_};
  while (!waiting_.empty() && posted_.size() < cells && posted_bytes_ < posted_bytes_max) {
    auto& [back, calls, next] = waiting_.front();
    if (batch.calls.empty())
      batch.calls.reserve(std::min(calls.size() - next, cells - posted_.size()));
    auto& call = batch.calls.emplace_back(std::move(calls[next]));
    ++serial_;
    call.ticket = board::make_ticket(serial_, 1 + serial_ % cells);
    board_->post(call.ticket);
    posted_.push_back({back, call.id, call.holds, call.ticket, wire::weight(call)});
    posted_bytes_ += posted_.back().bytes;
    if (++next == calls.size())
      waiting_.pop_front();
  }
  if (!batch.calls.empty())
    out_->emplace_back(to_worker{worker_, std::move(batch)});
}

void mailbox::reply(const posted_call& to, wire::answer&& answer) {
  if (to.back.is_dropped)
    return;
  answer.actor = actor_;
  answer.incarnation = incarnation_;
  answer.id = to.id;
  auto back = to.back;
  back.through_scheduler = !answer.unstarted && answer.deferral == wire::deferral::none &&
                           (std::exchange(has_printed_, false) || to.holds ||
                            answer.outcome.stored_bytes > 0 || !answer.outcome.references.empty());
  out_->emplace_back(to_caller{back, std::move(answer)});
}

void mailbox::answered(wire::answer&& answer) {
  if (staged_checkpoint_ && staged_checkpoint_->call == answer.id) {
    next_checkpoint_ = std::exchange(staged_checkpoint_, {});
    if (!checkpoint_unconfirmed_)
      checkpoint_confirmed();
  }
  if (!posted_.empty() && posted_.front().id == answer.id)
    answer_first(std::move(answer));
  else
    answer_deferred(std::move(answer));
}

void mailbox::answer_first(wire::answer&& answer) {
  const auto& first = posted_.front();
  if (answer.deferral != wire::deferral::none) {
    auto& added = deferred_[first.id] = {first};
    if (const auto start = board_->started(first.ticket);
        start && answer.deferral == wire::deferral::running)
      overlapping_.emplace(added.running_since.emplace(start->at), first.id);
  }
  posted_bytes_ -= first.bytes;
  reply(first, std::move(answer));
  posted_.pop_front();
}

void mailbox::answer_deferred(wire::answer&& answer) {
  const auto found = deferred_.find(answer.id);
  if (found == deferred_.end())
    return;
  if (const auto since = std::exchange(found->second.running_since, {}))
    overlapping_.erase({*since, answer.id});
  const bool is_last = answer.deferral == wire::deferral::none;
  reply(found->second.call, std::move(answer));
  if (is_last)
    deferred_.erase(found);
}

std::optional<time_point> mailbox::running_since() const {
  if (!overlapping_.empty())
    return overlapping_.begin()->first;
  std::optional<time_point> since;
  for (const auto& each : posted_) {
    const auto start = board_->started(each.ticket);
    if (!start)
      break;
    since = start->at;
  }
  return since;
}

std::vector<object_id> mailbox::unanswered() const {
  constexpr std::size_t listed_max = 2048;
  std::vector<object_id> ids;
  std::set<peer_id> callers;
  const auto list = [&](object_id id) {
    const bool is_wanted = callers.insert(id.origin).second || ids.size() < listed_max;
    if (is_wanted)
      ids.push_back(id);
    return is_wanted;
  };
  for (const auto& [since, id] : overlapping_)
    list(id);
  for (const auto& each : posted_)
    list(each.id);
  for (const auto& [back, calls, next] : waiting_)
    for (const auto& call : std::span{calls}.subspan(next))
      if (!list(call.id))
        break;
  return ids;
}

void mailbox::close(const error& cause, bool has_died) {
  if (auto last = std::exchange(next_checkpoint_, {}))
    out_->emplace_back(to_scheduler{std::move(*last)});
  const error for_bystanders = !cause                  ? error{cancelled{}}
                               : cause.is<cancelled>() ? cause
                                                       : error{actor_died{{}, cause}};
  // Of calls that overlap, only the oldest has passed the time limit.
  const auto overdue = cause.is<time_limit_exceeded>() && !overlapping_.empty()
                           ? overlapping_.begin()->second
                           : object_id{};
  const auto interrupt = [&](const posted_call& call, bool is_running) {
    const bool is_suspect = has_died && is_running && (!overdue || overdue == call.id);
    reply(call, {.outcome = {.error = is_suspect ? cause : for_bystanders}, .interrupted = true});
  };
  overlapping_.clear();
  for (const auto& [id, each] : std::exchange(deferred_, {}))
    interrupt(each.call, each.running_since.has_value());
  for (const auto& each : std::exchange(posted_, {})) {
    if (board_->started(each.ticket))
      interrupt(each, true);
    else
      reply(each, {.unstarted = true});
  }
  for (const auto& [back, calls, next] : std::exchange(waiting_, {}))
    for (const auto& call : std::span{calls}.subspan(next))
      reply({back, call.id}, {.unstarted = true});
}

void mailbox::checkpoint(wire::checkpoint&& state) {
  state.incarnation = incarnation_;
  staged_checkpoint_ = std::move(state);
}

void mailbox::checkpoint_confirmed() {
  auto next = std::exchange(next_checkpoint_, {});
  checkpoint_unconfirmed_ = next.has_value();
  if (next)
    out_->emplace_back(to_scheduler{std::move(*next)});
}

} // namespace roost::nanny
