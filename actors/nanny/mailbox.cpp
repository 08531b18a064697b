#include "actors/nanny/mailbox.hpp"

#include "messages/wire/limits.hpp"

namespace roost::tending {

namespace {
/// The first cell holds the ticket of the life itself.
constexpr std::size_t cells = board::cell_count - 1;
/// What waits in the worker counts against the actor's budget.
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
  for (auto& call : calls) {
    const auto bytes = wire::weight(call);
    waiting_.push_back({back, std::move(call), bytes});
  }
}

void mailbox::post() {
  wire::invoke batch{.incarnation = life_};
  for (; !waiting_.empty() && posted_.size() < cells && posted_bytes_ < posted_bytes_max;
       waiting_.pop_front()) {
    auto& next = waiting_.front();
    ++serial_;
    next.call.ticket = board::make_ticket(serial_, 1 + serial_ % cells);
    board_->post(next.call.ticket);
    posted_bytes_ += next.bytes;
    posted_.push_back({next.back,
                       {.id = next.call.id, .holds = next.call.holds, .ticket = next.call.ticket},
                       next.bytes});
    batch.calls.push_back(std::move(next.call));
  }
  if (!batch.calls.empty())
    out_->emplace_back(to_worker{worker_, std::move(batch)});
}

void mailbox::reply(const letter& to, wire::answer&& answer) {
  answer.actor = actor_;
  answer.incarnation = life_;
  answer.id = to.call.id;
  auto back = to.back;
  back.through_scheduler = !answer.unstarted && (to.call.holds || answer.outcome.stored_bytes > 0 ||
                                                 !answer.outcome.references.empty());
  out_->emplace_back(to_caller{back, std::move(answer)});
}

void mailbox::answered(wire::answer&& answer) {
  if (posted_.empty() || posted_.front().call.id != answer.id)
    return;
  if (staged_checkpoint_) {
    next_checkpoint_ = std::exchange(staged_checkpoint_, {});
    if (!checkpoint_unconfirmed_)
      checkpoint_confirmed();
  }
  posted_bytes_ -= posted_.front().bytes;
  reply(posted_.front(), std::move(answer));
  posted_.pop_front();
}

std::optional<time_point> mailbox::running_since() const {
  std::optional<time_point> since;
  for (const auto& each : posted_) {
    const auto start = board_->started(each.call.ticket);
    if (!start)
      break;
    since = start->at;
  }
  return since;
}

void mailbox::close(const error& cause) {
  if (auto last = std::exchange(next_checkpoint_, {}))
    out_->emplace_back(to_scheduler{std::move(*last)});
  for (const auto& each : std::exchange(posted_, {})) {
    if (board_->started(each.call.ticket))
      reply(each, {.outcome = {.error = cause}, .interrupted = true});
    else
      reply(each, {.unstarted = true});
  }
  for (const auto& each : std::exchange(waiting_, {}))
    reply(each, {.unstarted = true});
}

void mailbox::checkpoint(wire::checkpoint&& state) {
  state.incarnation = life_;
  staged_checkpoint_ = std::move(state);
}

void mailbox::checkpoint_confirmed() {
  auto next = std::exchange(next_checkpoint_, {});
  checkpoint_unconfirmed_ = next.has_value();
  if (next)
    out_->emplace_back(to_scheduler{std::move(*next)});
}

} // namespace roost::tending
