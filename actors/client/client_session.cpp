#include "actors/client/client_session.hpp"

#include "actors/os/process.hpp"
#include "actors/os/short_wait.hpp"
#include "messages/wire/limits.hpp"

#include <algorithm>

namespace roost {

namespace {

constexpr std::size_t released_ids_max = 1 << 16;
/// Each failed load removes a holder or has the object recomputed, and the scheduler bounds that.
constexpr int load_attempts_max = 32;
constexpr std::uint64_t recent_futures = 16;
constexpr auto prompt_answer = std::chrono::milliseconds{100};
/// The least time allowed to locate a finished task's value, even if the wait's deadline has
/// passed.
constexpr auto slowest_answer = std::chrono::seconds{3};

template <class Message>
Message* last_of(std::vector<wire::message>& messages) {
  return messages.empty() ? nullptr : std::get_if<Message>(&messages.back());
}

} // namespace

peer_id new_identity() {
  // 48 bits, so that task ids stay short enough to read and to type.
  return os::random_number() >> 16 | peer_id{1} << 47;
}

future_state::~future_state() {
  session_->release(*this);
}

std::span<const std::byte> session_context::input(object_id id) {
  throw error{invalid_request{{}, "object " + to_string(id) + " is not an input of this value"}};
}

void client_session::unlock_and_wake(lock& held) {
  if (closed_)
    outbox_.clear();
  const bool wake = !outbox_.empty() && !std::exchange(wake_pending_, true);
  held.unlock();
  if (wake)
    port_->wake();
}

std::vector<wire::message> client_session::take_messages() {
  const lock held{mutex_};
  wake_pending_ = false;
  return std::exchange(outbox_, {});
}

void client_session::send(wire::message message) {
  lock held{mutex_};
  outbox_.push_back(std::move(message));
  unlock_and_wake(held);
}

future_handle client_session::mint() {
  return std::make_shared<future_state>(shared_from_this(), mint_id());
}

void client_session::submit(const wire::task_spec& spec, std::vector<wire::call> calls,
                            std::span<const future_handle> futures) {
  const auto from = port_->on_behalf_of();
  lock held{mutex_};
  for (const auto& future : futures) {
    futures_[future->id()] = future.get();
    if (closed_)
      arrive(*future, {.error = closed_});
    else if (future->handlers_)
      handled_.emplace(future->id(), future);
  }
  for (const auto& call : calls) {
    publish(call.inputs);
    publish(call.references);
  }
  auto* open = last_of<wire::submit>(outbox_);
  if (open != nullptr && (open->parent != from.parent || open->spec != spec))
    open = nullptr;
  for (auto& call : calls) {
    if (open == nullptr || open_submit_bytes_ > wire::message_bytes_target) {
      open = &std::get<wire::submit>(outbox_.emplace_back(
          wire::submit{.spec = spec, .parent = from.parent, .tenant = from.tenant}));
      open->calls.reserve(calls.size());
      open_submit_bytes_ = 0;
    }
    open_submit_bytes_ += wire::weight(call);
    open->calls.push_back(std::move(call));
  }
  unlock_and_wake(held);
}

future_handle client_session::put(value_encoder& value, put_by who) {
  auto future = mint();
  try {
    if (value.size() <= wire::inline_bytes_max)
      return define(future, {.value = value.flatten(), .references = value.references()}, 0);
    const auto holder = port_->store(future->id(), value.pieces());
    // A local cluster ends with its one host, so its client never has to send a value again.
    const bool kept = who == put_by::roost && holder == self_ && !port_->is_local();
    return define(future, {.stored_bytes = value.size(), .references = value.references()}, holder,
                  kept);
  } catch (const error& failure) {
    return define(future, {.error = failure}, 0);
  }
}

future_handle client_session::put(const error& failure) {
  auto future = mint();
  const auto named =
      failure.context().task ? failure : failure.with_context({.task = future->id()});
  return define(std::move(future), {.error = named}, 0);
}

future_handle client_session::define(future_handle future, wire::outcome outcome, peer_id holder,
                                     bool kept) {
  lock held{mutex_};
  futures_[future->id()] = future.get();
  publish(outcome.references);
  outbox_.emplace_back(wire::put{future->id(), outcome, holder, kept});
  arrive(*future, std::move(outcome));
  unlock_and_wake(held);
  return future;
}

future_handle client_session::claim(object_id id) {
  auto future = std::make_shared<future_state>(shared_from_this(), id);
  const lock held{mutex_};
  futures_[id] = future.get();
  arrive(*future, {});
  return future;
}

future_handle client_session::claim_lock(std::string name) {
  auto future = mint();
  const auto task = port_->on_behalf_of().parent;
  lock held{mutex_};
  futures_[future->id()] = future.get();
  if (closed_)
    arrive(*future, {.error = closed_});
  outbox_.emplace_back(wire::claim_lock{future->id(), std::move(name), task});
  unlock_and_wake(held);
  return future;
}

void client_session::announce(const std::vector<object_id>& ids) {
  lock held{mutex_};
  publish(ids);
  unlock_and_wake(held);
}

future_handle client_session::adopt(object_id id) {
  lock held{mutex_};
  auto& known = futures_[id];
  if (known != nullptr) {
    if (auto alive = known->weak_from_this().lock()) {
      publish(*alive);
      unlock_and_wake(held);
      return alive;
    }
    queue_release(id); // Releases the old future, which another thread is destroying.
  }
  auto future = std::make_shared<future_state>(shared_from_this(), id);
  known = future.get();
  if (closed_)
    arrive(*future, {.error = closed_});
  outbox_.emplace_back(wire::acquire{{id}});
  unlock_and_wake(held);
  return future;
}

void client_session::queue_release(object_id id) {
  if (auto* open = last_of<wire::release>(outbox_); open && open->ids.size() < released_ids_max)
    open->ids.push_back(id);
  else
    outbox_.emplace_back(wire::release{{id}});
}

future_state* client_session::find(object_id id) {
  auto* const* known = futures_.find(id);
  return known != nullptr ? *known : nullptr;
}

void client_session::release(future_state& future) {
  lock held{mutex_};
  if (find(future.id()) != &future)
    return;
  futures_.erase(future.id());
  if (future.published_)
    queue_release(future.id());
  unlock_and_wake(held);
}

void client_session::arrive(future_state& future, wire::outcome outcome) {
  if (std::exchange(future.arrived_, true))
    return;
  if (!future.outcome_.error)
    future.outcome_ = std::move(outcome);
  if (future.outputs_pending_ == 0)
    complete(future);
}

void client_session::complete(future_state& future) {
  if (future.done_.exchange(true, std::memory_order_release))
    return;
  must_notify_ = must_notify_ || future.awaited_;
  if (const auto audience = std::move(future.audience_)) {
    for (const auto& watcher : audience->watchers)
      if (const auto list = watcher.lock()) {
        const std::lock_guard held{list->mutex};
        list->finished.push_back(&future);
        list->changed.notify_one();
      }
    std::ranges::move(audience->callbacks, std::back_inserter(to_call_));
  }
  if (future.holds_back_calls_)
    actors_.mark_all_due();
  if (future.handlers_)
    if (auto kept = handled_.extract(future.id()))
      to_drop_.push_back(std::move(kept.mapped()));
}

bool client_session::receive(wire::message& message) {
  const lock held{mutex_};
  if (auto* finished = std::get_if<wire::finished>(&message)) {
    if (auto* known = find(finished->id); known != nullptr && !known->arrived_) {
      known->usage_ = finished->usage;
      arrive(*known, std::move(finished->outcome));
    }
    return true;
  }
  if (auto* news = std::get_if<wire::event>(&message)) {
    hear(std::move(*news));
    return true;
  }
  if (receive_about_actors(message))
    return true;
  const auto number = std::visit(
      [](const auto& m) -> std::uint64_t {
        if constexpr (requires { m.request; })
          return m.request;
        return 0;
      },
      message);
  const auto asked = answers_.find(number);
  if (asked == answers_.end())
    return false;
  asked->second = std::move(message);
  must_notify_ = true;
  return true;
}

void client_session::hear(wire::event&& news) {
  const auto known = handled_.find(news.id);
  if (known == handled_.end() || !known->second->handlers_->on_event)
    outbox_.emplace_back(wire::reply{.request = news.request, .to = news.from, .unheard = true});
  else
    to_call_.emplace_back([future = known->second, news = std::move(news)]() mutable {
      future->handlers_->on_event(std::move(news));
    });
}

std::optional<std::string> client_session::tell_submitter(task_id task, std::uint32_t attempt,
                                                          std::string bytes) {
  if (bytes.size() > wire::inline_bytes_max)
    throw error{limit_exceeded{{}, "the bytes of one event", wire::inline_bytes_max, bytes.size()}};
  auto answer = ask<wire::reply>(
      wire::event{.from = self_, .id = task, .attempt = attempt, .bytes = std::move(bytes)}, {});
  return answer.unheard ? std::nullopt : std::optional{std::move(answer.bytes)};
}

void client_session::reply(const wire::event& heard, std::string bytes) {
  send(wire::reply{.request = heard.request, .to = heard.from, .bytes = std::move(bytes)});
}

void client_session::notify() {
  lock held{mutex_};
  unlock_and_notify(held);
}

void client_session::unlock_and_notify(lock& held) {
  advance_calls();
  const bool wanted = std::exchange(must_notify_, false);
  const auto dropped = std::exchange(to_drop_, {});
  const auto callbacks = std::exchange(to_call_, {});
  unlock_and_wake(held);
  if (wanted)
    changed_.notify_all();
  for (const auto& each : callbacks)
    each();
}

void client_session::on_done(future_state& future, std::function<void()> callback) {
  lock held{mutex_};
  if (!future.done())
    return future.listeners().callbacks.push_back(std::move(callback));
  held.unlock();
  callback();
}

future_handle client_session::output_begun(task_id id) {
  const lock held{mutex_};
  auto* known = find(id);
  auto future = known == nullptr ? nullptr : known->weak_from_this().lock();
  if (future)
    ++future->outputs_pending_;
  return future;
}

void client_session::output_ended(future_state& future, const error& failure) {
  lock held{mutex_};
  if (failure && !future.done() && !future.outcome_.error) {
    future.outcome_ = {.error = failure};
    outbox_.emplace_back(wire::cancel{{future.id()}});
  }
  if (--future.outputs_pending_ == 0 && future.arrived_)
    complete(future);
  unlock_and_wake(held);
}

void client_session::close(const error& why) {
  {
    const lock held{mutex_};
    if (!closed_)
      closed_ = why;
    actors_.fail_all(closed_);
    for (const auto& [id, future] : futures_)
      if (!future->done()) {
        arrive(*future, {.error = closed_.with_context({.task = id})});
        complete(*future);
      }
    must_notify_ = true;
  }
  notify();
}

bool client_session::wait(future_state& future, deadline until) {
  if (future.done() || (until && *until <= std::chrono::steady_clock::now()))
    return future.done();
  if (future.callee() && future.callee() == port_->on_behalf_of().actor) {
    {
      const lock held{mutex_};
      arrive(future, {.error = invalid_request{
                          {},
                          "an actor waited for a call to itself, which cannot start before the "
                          "call that waits has returned; call the method directly, or use tell"}});
    }
    withdraw(future, future.outcome().error);
    return true;
  }
  // Spin briefly, unless many futures were made after this one: then the workers need the CPU more.
  if (future.id().origin != self_ || future.id().number + recent_futures >= last_number_)
    os::yield_briefly([&] { return future.done(); });
  if (future.done())
    return true;
  const waiting_scope scope{*port_, future.id(), until};
  lock held{mutex_};
  future.awaited_ = true;
  return wait_until_true(changed_, held, until, [&] { return future.done(); });
}

void client_session::watch(future_state& future, const std::shared_ptr<completion_list>& list) {
  const lock held{mutex_};
  if (future.done()) {
    const std::lock_guard list_held{list->mutex};
    list->finished.push_back(&future);
  } else {
    auto& watchers = future.listeners().watchers;
    std::erase_if(watchers, [](const auto& watcher) { return watcher.expired(); });
    watchers.push_back(list);
  }
}

std::optional<wire::message> client_session::exchange(std::uint64_t number, wire::message question,
                                                      deadline until) {
  lock held{mutex_};
  auto& answer = answers_[number];
  outbox_.push_back(std::move(question));
  unlock_and_wake(held);
  held.lock();
  wait_until_true(changed_, held, until, [&] { return answer || closed_; });
  auto asked = answers_.extract(number);
  if (!asked.mapped() && closed_)
    throw error{closed_};
  return std::move(asked.mapped());
}

wire::located client_session::locate(const future_state& future, const std::vector<peer_id>& failed,
                                     deadline until) {
  const auto ask_until = [&](deadline limit) {
    const auto number = ++last_number_;
    return exchange(number, wire::locate{number, future.id(), failed}, limit);
  };
  const auto now = std::chrono::steady_clock::now();
  auto answer = ask_until(now + prompt_answer);
  if (!answer) {
    // The object is being computed again, and may need the slot of the task that asks.
    const waiting_scope scope{*port_, future.id(), until};
    answer = ask_until(until ? std::max(*until, now + slowest_answer) : until);
  }
  if (!answer)
    throw error{wait_timed_out{}};
  return std::get<wire::located>(std::move(*answer));
}

opened_value client_session::open(const future_handle& future, deadline until) {
  if (future->outcome().error)
    throw error{future->outcome().error};
  if (future->outcome().stored_bytes == 0)
    return {future};
  load_failure failure;
  for (int attempt = 0; attempt < load_attempts_max; ++attempt) {
    auto found = locate(*future, failure.failed, until);
    if (found.outcome.error)
      throw error{found.outcome.error};
    if (!found.source.id)
      return {future, std::move(found.outcome.value)};
    auto loaded = port_->load(found.source);
    if (auto* object = std::get_if<loaded_object>(&loaded))
      return {.future = future, .stored = std::move(*object)};
    failure = std::get<load_failure>(std::move(loaded));
    if (failure.failed.empty() && !failure.cause.is<data_lost>())
      break;
  }
  throw error{failure.cause};
}

std::span<const std::byte> opened_value::bytes() const {
  if (!stored.view.bytes().empty())
    return stored.view.bytes();
  return std::as_bytes(std::span{recomputed.empty() ? future->outcome().value : recomputed});
}

} // namespace roost
