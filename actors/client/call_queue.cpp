#include "actors/client/call_queue.hpp"

#include "messages/wire/limits.hpp"

#include <algorithm>
#include <ranges>

namespace roost {

namespace {
using stage = queued_call::stage;
constexpr std::size_t queue_bytes_max = 32 << 20;
/// A heavier call gives up its memory as soon as it is answered.
constexpr std::size_t lingering_bytes_max = 256;
constexpr std::size_t answered_calls_kept = 64;

bool is_undelivered(const queued_call& x) {
  return x.state == stage::held || (x.state == stage::sent && x.future->published());
}

bool has_run(const queued_call& x) {
  return x.state == stage::answered || x.deferral == wire::deferral::promised;
}

bool lacks_input(const queued_call& x) {
  return x.state == stage::held && !x.inputs.empty() && !x.inputs.back()->done();
}
} // namespace

void call_queue::add(queued_call call) {
  call.is_retrying = call.retries > 0;
  call.bytes = wire::weight(call.call);
  bytes_ += call.bytes;
  ++unanswered_calls_;
  calls_.push_back(std::move(call));
}

bool call_queue::has_room(std::size_t calls_max) const {
  return unanswered_calls_ < calls_max && bytes_ < queue_bytes_max;
}

bool call_queue::have_all_run() const {
  return std::ranges::all_of(calls_ | std::views::reverse, has_run);
}

std::size_t call_queue::open_tells() const {
  return static_cast<std::size_t>(std::ranges::count_if(
      calls_, [](const queued_call& x) { return (x.is_tell || x.is_forgotten) && !has_run(x); }));
}

void call_queue::mark_forgotten(object_id id) {
  for (auto& each : calls_ | std::views::reverse)
    if (each.call.id == id) {
      each.is_forgotten = true;
      return;
    }
}

void call_queue::hear(const wire::actor_news& news) {
  latest_ = news;
  if (news.state_lost_to) {
    empty_life_ = news.incarnation;
    state_lost_to_ = news.state_lost_to;
  }
}

void call_queue::take_back(queued_call& sent) {
  sent.state = stage::held;
  --sent_calls_;
  sent.delegate = {};
  if (std::exchange(sent.deferral, wire::deferral::none) == wire::deferral::none)
    sent_bytes_ -= sent.bytes;
  else
    --deferred_calls_;
}

/// The call leaves the window, since its answer may depend on any number of later calls.
void call_queue::defer(queued_call& sent, const wire::answer& notice) {
  if (std::exchange(sent.deferral, notice.deferral) == wire::deferral::none) {
    ++deferred_calls_;
    sent_bytes_ -= sent.bytes;
  }
  sent.delegate = notice.delegate;
}

void call_queue::mark_answered(queued_call& over) {
  over.state = stage::answered;
  --unanswered_calls_;
  bytes_ -= over.bytes;
  if (over.bytes > lingering_bytes_max)
    static_cast<void>(std::exchange(over.call, {.id = over.call.id}));
}

void call_queue::fail(queued_call& over, const error& why) {
  mark_answered(over);
  session_.conclude(over, {.error = why}, {});
}

bool call_queue::needs_its_caller() const {
  return std::ranges::any_of(calls_ | std::views::reverse, is_undelivered);
}

object_id call_queue::first_undelivered() const {
  const auto found = std::ranges::find_if(calls_, is_undelivered);
  return found != calls_.end() ? found->call.id : object_id{};
}

void call_queue::finish(queued_call& over, wire::outcome outcome, std::int64_t duration_ns) {
  if (outcome.error) {
    auto context = outcome.error.context();
    context.task = over.call.id;
    context.function = over.call.method;
    outcome.error = outcome.error.with_context(context);
  }
  mark_answered(over);
  session_.conclude(over, std::move(outcome),
                    {.attempts = duration_ns > 0 ? 1U : 0U, .duration_ns = duration_ns});
}

void call_queue::interrupt(queued_call& running, const error& cause) {
  rewind_ = true;
  if (!running.is_tell)
    incarnation_used = {};
  if (running.retries > 0)
    --running.retries;
  else if (cause.is<cancelled>())
    fail(running, actor_died{{.task = actor_},
                             cancelled{{.task = running.call.id, .function = running.call.method},
                                       "its actor was stopped while it ran"}});
  else
    finish(running, {.error = cause}, 1);
}

void call_queue::answered(wire::answer& answer) {
  if (answer.incarnation == actor_) {
    doubted_ = 0;
    return;
  }
  const auto found = std::ranges::find_if(calls_, [&](const queued_call& x) {
    return x.state == stage::sent && x.call.id == answer.id;
  });
  if (found == calls_.end() || answer.incarnation != sent_to_)
    return;
  if (answer.deferral != wire::deferral::none)
    return defer(*found, answer);
  take_back(*found);
  if (answer.unstarted && latest_.is_task)
    latest_.ended = cancelled{{}, "the task that it was to run beside is not running"};
  if (answer.unstarted || answer.interrupted) {
    spent_ = sent_to_;
    rewind_ = true;
  }
  if (!answer.unstarted && !incarnation_used)
    incarnation_used = sent_to_;
  if (answer.interrupted)
    interrupt(*found, answer.outcome.error);
  else if (!answer.unstarted)
    finish(*found, std::move(answer.outcome), std::max<std::int64_t>(answer.duration_ns, 1));
  drop_answered();
}

void call_queue::drop_answered() {
  for (; !calls_.empty() && calls_.front().state == stage::answered; calls_.pop_front())
    next_ -= next_ > 0 ? 1 : 0;
  // Behind a deferred call, answered ones would otherwise pile up.
  if (calls_.size() > 2 * unanswered_calls_ + answered_calls_kept) {
    calls_.erase_if([](const queued_call& x) { return x.state == stage::answered; });
    next_ = 0;
  }
  calls_.trim();
}

/// Nobody can say which of the calls on their way had started, so each counts as interrupted.
void call_queue::nanny_lost(const wire::peer_gone& gone) {
  if (latest_.nanny.peer == gone.peer) {
    doubted_ = gone.peer;
    probed_ = false;
    if (!gone.route_only)
      latest_.incarnation = {};
    if (latest_.is_task)
      latest_.ended = host_lost{{}, "the way to its worker's host was lost"};
  }
  if (sent_by_ != gone.peer)
    return;
  for (auto& each : calls_)
    if (each.state == stage::sent) {
      take_back(each);
      interrupt(each, host_lost{{},
                                "the way to the actor's host was lost after the call had left, so "
                                "it may or may not have run"});
    }
}

void call_queue::withdraw(object_id id, const error& why) {
  for (auto& each : calls_)
    if (each.state == stage::held && each.call.id == id)
      finish(each, {.error = why});
}

void call_queue::withdraw_all(const error& why) {
  for (auto& each : calls_)
    if (each.state == stage::held)
      finish(each, {.error = why});
}

void call_queue::fail_all(const error& why) {
  for (auto& each : calls_)
    if (each.state == stage::sent)
      take_back(each);
  withdraw_all(why);
  latest_ = {.ended = why};
}

/// False while an input is not done. A failed input finishes the call.
bool call_queue::prepare(queued_call& next) {
  for (; !next.inputs.empty(); next.inputs.pop_back()) {
    auto& input = next.inputs.back();
    if (!input->done()) {
      session_.await_input(*input);
      return false;
    }
    const auto& outcome = input->outcome();
    if (const auto* chained = outcome.error.get_if<dependency_failed>(); outcome.error) {
      finish(next,
             {.error = dependency_failed{{}, chained != nullptr ? chained->cause : outcome.error}});
      return true;
    }
    const bool travels =
        outcome.stored_bytes == 0 && outcome.references.empty() && next.bytes < window_bytes;
    if (travels) {
      next.call.inputs.push_back({.id = input->id(), .value = outcome.value});
      next.bytes += outcome.value.size();
      bytes_ += outcome.value.size();
    }
    next.call.holds = next.call.holds || !travels;
    next.references.push_back(std::move(input));
  }
  next.prepared = true;
  if (next.call.holds)
    next.barrier = session_.make_known(next);
  return true;
}

/// Fails the call with `state_lost` if the actor has restarted without its state and this caller
/// has seen no error, since it would take the new incarnation's answers for the old one's. Nobody
/// waits for a tell, so the error is kept for a call.
bool call_queue::fails_for_lost_state(queued_call& next) {
  if (!incarnation_used || incarnation_used.number >= empty_life_.number || next.is_tell)
    return false;
  incarnation_used = {};
  if (next.is_retrying)
    return false;
  finish(next, {.error = state_lost{{}, state_lost_to_}});
  return true;
}

/// Checks that the actor's nanny is alive before sending it more calls. A route mostly fails
/// because its host has, and calls sent by way of the scheduler would be lost too. The probe is a
/// call to an incarnation that does not exist, which a live nanny sends back.
void call_queue::probe(object_id call) {
  if (std::exchange(probed_, true))
    return;
  wire::invoke empty;
  empty.incarnation = empty.actor = actor_;
  empty.nanny = latest_.nanny;
  empty.calls.push_back({.id = call});
  session_.post(std::move(empty));
}

void call_queue::advance(std::uint64_t synced) {
  if (sent_calls_ == 0 && std::exchange(rewind_, false))
    next_ = 0;
  const bool reachable = latest_.incarnation && latest_.incarnation != spent_ &&
                         (sent_calls_ == 0 || latest_.incarnation == sent_to_);
  const bool prefers_store = session_.prefers_store();
  wire::invoke batch;
  for (; !rewind_ && next_ < calls_.size(); ++next_) {
    auto& next = calls_[next_];
    if (next.state == stage::held && latest_.ended)
      fail(next, latest_.ended);
    if (next.state == stage::held && !next.prepared && !prepare(next))
      break;
    if (next.state != stage::held)
      continue;
    if (!reachable || next.barrier > synced || sent_calls_ - deferred_calls_ >= window_ ||
        sent_bytes_ >= window_bytes)
      break;
    if (fails_for_lost_state(next))
      continue;
    if (latest_.nanny.peer == doubted_) {
      probe(next.call.id);
      break;
    }
    if (batch.calls.empty())
      batch.calls.reserve(std::min(calls_.size() - next_, window_ - sent_calls_));
    next.state = stage::sent;
    ++sent_calls_;
    sent_bytes_ += next.bytes;
    next.call.prefers_store = prefers_store;
    batch.calls.push_back(next.call);
  }
  drop_answered();
  if (batch.calls.empty())
    return;
  batch.incarnation = sent_to_ = latest_.incarnation;
  batch.nanny = latest_.nanny;
  batch.actor = actor_;
  batch.is_side_call = latest_.is_task;
  sent_by_ = batch.nanny.peer;
  session_.post(std::move(batch));
}

call_queue::obstacle call_queue::obstacle_to(object_id id) const {
  obstacle found;
  for (const auto& each : calls_) {
    if (each.state == stage::answered)
      continue;
    if (each.deferral != wire::deferral::none && each.call.id == id)
      return {.first_sent = id, .delegate = each.delegate};
    if (each.deferral != wire::deferral::none)
      continue;
    if (each.state == stage::sent && !found.first_sent)
      found.first_sent = each.call.id;
    if (lacks_input(each))
      return {.input = each.inputs.back().get()};
    if (!id || each.call.id == id)
      break;
  }
  return found;
}

std::string call_queue::why_pending(object_id id) const {
  const auto own = std::ranges::find(calls_, id, [](const queued_call& x) { return x.call.id; });
  if (own != calls_.end() && own->deferral == wire::deferral::promised)
    return "actor " + to_string(actor_) +
           (own->delegate ? " has delegated the call to " + to_string(own->delegate)
                          : " keeps a promise for the call, and has not set it yet");
  std::size_t ahead = 0;
  for (const auto& each : calls_) {
    if (lacks_input(each))
      return std::string{each.call.id == id ? "the call" : "an earlier call"} +
             " waits for its input, task " + to_string(each.inputs.back()->id());
    if (each.call.id == id)
      break;
    ahead += each.state == stage::answered || each.deferral != wire::deferral::none ? 0 : 1;
  }
  if (!latest_.incarnation || latest_.incarnation == spent_)
    return {};
  if (latest_.nanny.peer == doubted_)
    return "the host of actor " + to_string(actor_) + " has stopped answering";
  return "actor " + to_string(actor_) + " is running and has not answered yet; " +
         std::to_string(ahead) + " of this caller's calls are ahead of it";
}

} // namespace roost
