#include "actors/client/client_session.hpp"

#include "actors/os/process.hpp"
#include "messages/wire/limits.hpp"

namespace roost {

namespace {

constexpr std::size_t released_ids_max = 1 << 16;
/// Each failure strikes a holder off or has the object recomputed, and the scheduler bounds that.
constexpr int load_attempts_max = 32;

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
  return std::make_shared<future_state>(shared_from_this(), object_id{self_, ++last_number_});
}

void client_session::submit(const wire::task_spec& spec, std::vector<wire::call> calls,
                            std::span<const future_handle> futures) {
  const auto from = port_->on_behalf_of();
  lock held{mutex_};
  for (const auto& future : futures) {
    futures_.emplace(future->id(), future.get());
    if (closed_)
      arrive(*future, {.error = closed_});
    else if (future->on_output)
      handled_.emplace(future->id(), future);
  }
  auto* open = last_of<wire::submit>(outbox_);
  if (open != nullptr && (open->parent != from.parent || open->spec != spec))
    open = nullptr;
  for (auto& call : calls) {
    if (open == nullptr || open_submit_bytes_ > wire::message_bytes_target) {
      open = &std::get<wire::submit>(
          outbox_.emplace_back(wire::submit{.spec = spec, .parent = from.parent, .job = from.job}));
      open_submit_bytes_ = 0;
    }
    open_submit_bytes_ += wire::weight(call);
    open->calls.push_back(std::move(call));
  }
  unlock_and_wake(held);
}

future_handle client_session::put(value_encoder& value) {
  auto future = mint();
  try {
    if (value.size() <= wire::inline_bytes_max)
      return define(future, {.value = value.flatten(), .references = value.references()}, 0);
    const auto holder = port_->store(future->id(), value.pieces());
    return define(future, {.stored_bytes = value.size(), .references = value.references()}, holder);
  } catch (const error& failure) {
    return define(future, {.error = failure}, 0);
  }
}

future_handle client_session::put(const error& failure) {
  return define(mint(), {.error = failure}, 0);
}

future_handle client_session::define(future_handle future, wire::outcome outcome, peer_id holder) {
  lock held{mutex_};
  futures_.emplace(future->id(), future.get());
  outbox_.emplace_back(wire::put{future->id(), outcome, holder});
  arrive(*future, std::move(outcome));
  unlock_and_wake(held);
  return future;
}

future_handle client_session::adopt(object_id id) {
  lock held{mutex_};
  auto& known = futures_[id];
  if (known != nullptr) {
    if (auto alive = known->weak_from_this().lock())
      return alive;
    queue_release(id); // For the one that another thread is destroying.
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

void client_session::release(future_state& future) {
  lock held{mutex_};
  const auto known = futures_.find(future.id());
  if (known == futures_.end() || known->second != &future)
    return;
  futures_.erase(known);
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
  for (const auto& watcher : std::exchange(future.watchers_, {}))
    if (const auto list = watcher.lock()) {
      const std::lock_guard held{list->mutex};
      list->finished.push_back(&future);
      list->changed.notify_one();
    }
  if (future.on_output)
    if (auto kept = handled_.extract(future.id()))
      to_drop_.push_back(std::move(kept.mapped()));
}

bool client_session::receive(wire::message& message) {
  const lock held{mutex_};
  if (auto* finished = std::get_if<wire::finished>(&message)) {
    if (const auto known = futures_.find(finished->id);
        known != futures_.end() && !known->second->arrived_) {
      known->second->usage_ = finished->usage;
      arrive(*known->second, std::move(finished->outcome));
    }
    return true;
  }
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

void client_session::notify() {
  lock held{mutex_};
  const bool wanted = std::exchange(must_notify_, false);
  const auto dropped = std::exchange(to_drop_, {});
  held.unlock();
  if (wanted)
    changed_.notify_all();
}

future_handle client_session::output_begun(task_id id) {
  const lock held{mutex_};
  const auto known = futures_.find(id);
  auto future = known == futures_.end() ? nullptr : known->second->weak_from_this().lock();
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
    std::erase_if(future.watchers_, [](const auto& watcher) { return watcher.expired(); });
    future.watchers_.push_back(list);
  }
}

wire::message client_session::exchange(std::uint64_t number, wire::message question,
                                       deadline until) {
  lock held{mutex_};
  auto& answer = answers_[number];
  outbox_.push_back(std::move(question));
  unlock_and_wake(held);
  held.lock();
  wait_until_true(changed_, held, until, [&] { return answer || closed_; });
  auto asked = answers_.extract(number);
  if (asked.mapped())
    return std::move(*asked.mapped());
  throw closed_ ? closed_ : error{scheduler_lost{{}, "the scheduler does not answer"}};
}

void client_session::read(const future_state& future,
                          const std::function<void(value_reader)>& reader) {
  session_context context{*this};
  const auto decode_from = [&](std::span<const std::byte> bytes) {
    value_decoder decoder{bytes, &context};
    reader(decoder.root());
  };
  wire::located found;
  load_failure failure;
  const auto* outcome = &future.outcome();
  for (int attempt = 0; outcome->stored_bytes > 0; ++attempt) {
    if (attempt == load_attempts_max)
      throw error{failure.cause};
    {
      // The object may have to be computed again, perhaps in the slot of the task that asks.
      std::optional<waiting_scope> scope;
      if (attempt > 0)
        scope.emplace(*port_, future.id(), deadline{});
      found = ask<wire::located>(wire::locate{.id = future.id(), .failed = failure.failed}, {});
    }
    if (!found.source.id) {
      outcome = &found.outcome;
      break;
    }
    auto loaded = port_->load(found.source);
    if (const auto* object = std::get_if<loaded_object>(&loaded))
      return decode_from(object->view.bytes());
    failure = std::get<load_failure>(std::move(loaded));
    if (failure.failed.empty() && !failure.cause.is<data_lost>())
      throw error{failure.cause};
  }
  if (outcome->error)
    throw error{outcome->error};
  decode_from(std::as_bytes(std::span{outcome->value}));
}

} // namespace roost
