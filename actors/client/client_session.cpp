#include "actors/client/client_session.hpp"

#include "actors/os/process.hpp"
#include "actors/os/short_wait.hpp"
#include "messages/wire/limits.hpp"

#include <algorithm>

namespace roost {

namespace {

/// Each failed load removes a holder or has the object recomputed, and the scheduler bounds that.
constexpr int load_attempts_max = 32;
constexpr std::uint64_t recent_futures = 16;
constexpr auto prompt_answer = std::chrono::milliseconds{100};
/// The least time allowed to locate a finished task's value, even if the wait's deadline has
/// passed.
constexpr auto slowest_answer = std::chrono::seconds{3};

} // namespace

peer_id new_identity() {
  // 48 bits, so that task ids stay short enough to read and to type.
  return os::random_number() >> 16 | peer_id{1} << 47;
}

future_state::~future_state() {
  session_->release(*this);
  delete retried_.load();
}

actor_link::~actor_link() {
  session().actors().unlink(id_);
}

std::span<const std::byte> session_context::input(object_id id) {
  throw error{invalid_request{{}, "object " + to_string(id) + " is not an input of this value"}};
}

void client_session::send(wire::message message) {
  lock held{monitor_.mutex};
  monitor_.messages.add(std::move(message));
  monitor_.unlock_and_wake(held);
}

future_handle client_session::mint() {
  return std::make_shared<future_state>(shared_from_this(), mint_id());
}

std::vector<future_handle> client_session::mint_outputs(wire::call& call, std::size_t count) {
  call.id = {id(), monitor_.last_number.fetch_add(count + 1) + 1};
  std::vector<future_handle> outputs;
  outputs.reserve(count);
  for (std::size_t i = 0; i < count; ++i)
    outputs.push_back(
        std::make_shared<future_state>(shared_from_this(), wire::output_id(call.id, i)));
  return outputs;
}

void client_session::submit(const wire::task_spec& spec, std::vector<wire::call> calls,
                            std::span<const future_handle> futures) {
  const auto from = port_->on_behalf_of();
  lock held{monitor_.mutex};
  for (const auto& future : futures)
    futures_.expect(future);
  for (const auto& call : calls) {
    futures_.publish(call.inputs);
    futures_.publish(call.references);
  }
  monitor_.messages.submit(spec, from.parent, from.tenant, std::move(calls));
  monitor_.unlock_and_wake(held);
}

wire::put client_session::store(object_id id, value_encoder& value) {
  wire::put request{.id = id, .outcome = {.references = value.references()}};
  if (value.size() <= wire::inline_bytes_max) {
    request.outcome.value = value.flatten();
  } else {
    request.outcome.stored_bytes = value.size();
    request.holder = port_->store(id, value.pieces());
  }
  return request;
}

future_handle client_session::put(value_encoder& value, put_by who) {
  auto future = mint();
  try {
    auto request = store(future->id(), value);
    // A local cluster ends with its one host, so its client never has to send a value again.
    request.kept = who == put_by::roost && request.holder == monitor_.self && !port_->is_local();
    return define(future, std::move(request));
  } catch (const error& failure) {
    return define(future, {.id = future->id(), .outcome = {.error = failure}});
  }
}

future_handle client_session::put(const error& failure) {
  const auto future = mint();
  const auto named =
      failure.context().task ? failure : failure.with_context({.task = future->id()});
  return define(future, {.id = future->id(), .outcome = {.error = named}});
}

future_handle client_session::put_item(value_encoder& value, std::uint64_t number) {
  const auto future = mint();
  auto request = store(future->id(), value);
  request.made_by = port_->on_behalf_of().parent;
  request.item = number;
  return define(future, std::move(request));
}

future_handle client_session::define(future_handle future, wire::put request) {
  lock held{monitor_.mutex};
  futures_.publish(request.outcome.references);
  futures_.define(*future, request.outcome);
  monitor_.messages.add(std::move(request));
  monitor_.unlock_and_wake(held);
  return future;
}

future_handle client_session::claim(object_id id) {
  auto future = std::make_shared<future_state>(shared_from_this(), id);
  const lock held{monitor_.mutex};
  futures_.define(*future, {});
  return future;
}

future_handle client_session::claim_lock(wire::claim_lock claim) {
  auto future = mint();
  future->is_claim_ = true;
  waits_.add_claim(future->id());
  claim.id = future->id();
  claim.task = port_->on_behalf_of().parent;
  lock held{monitor_.mutex};
  futures_.expect(future);
  monitor_.messages.add(std::move(claim));
  monitor_.unlock_and_wake(held);
  return future;
}

future_handle client_session::ask_queue(wire::queue_request request) {
  auto future = mint();
  request.id = future->id();
  lock held{monitor_.mutex};
  futures_.expect(future);
  monitor_.messages.add(std::move(request));
  monitor_.unlock_and_wake(held);
  return future;
}

void client_session::announce(const std::vector<object_id>& ids) {
  lock held{monitor_.mutex};
  futures_.publish(ids);
  monitor_.unlock_and_wake(held);
}

future_handle client_session::adopt(object_id id) {
  lock held{monitor_.mutex};
  auto future = futures_.find_alive(id);
  if (future) {
    futures_.publish(*future);
  } else {
    if (futures_.find(id) != nullptr)
      monitor_.messages.release(id); // Releases the old future, which another thread is destroying.
    future = std::make_shared<future_state>(shared_from_this(), id);
    futures_.expect(future);
    monitor_.messages.add(wire::acquire{{id}});
  }
  monitor_.unlock_and_wake(held);
  return future;
}

future_handle client_session::find(object_id id) {
  const lock held{monitor_.mutex};
  return futures_.find_alive(id);
}

future_handle client_session::held(object_id id) {
  if (auto future = find(id))
    return future;
  throw error{invalid_request{{}, "the future " + to_string(id) + " belongs to another client"}};
}

void client_session::release(future_state& future) {
  if (future.is_claim_)
    waits_.remove_claim(future.id());
  lock held{monitor_.mutex};
  futures_.remove(future);
  monitor_.unlock_and_wake(held);
}

/// Ends this client's future with an error, and withdraws its call if that has not left. Work that
/// is under way goes on.
void client_session::fail_here(future_state& future, const error& why) {
  lock held{monitor_.mutex};
  futures_.finish(future, {.error = why});
  held.unlock();
  actors_.withdraw(future, why);
}

void client_session::end_deadlock(const wire::deadlocked& circle) {
  if (!waits_.is_latest_report(circle.number))
    return;
  // Failing the future also reaches an event loop, or a thread that waits through an executor.
  if (const auto future = find(circle.future); future && !future->done())
    fail_here(*future, circle.error);
  else
    waits_.fail(circle.future, circle.error);
}

bool client_session::receive(wire::message& message) {
  if (const auto* circle = std::get_if<wire::deadlocked>(&message)) {
    end_deadlock(*circle);
    return true;
  }
  lock held{monitor_.mutex};
  if (const auto* call = std::get_if<wire::checkpoint_call>(&message)) {
    const auto handler = on_checkpoint_call_;
    held.unlock();
    if (handler)
      handler(*call);
    return true;
  }
  if (auto* finished = std::get_if<wire::finished>(&message)) {
    auto* known = futures_.find(finished->id);
    if (known != nullptr && finished->is_retried)
      future_table::reopen(*known);
    else if (known != nullptr)
      futures_.finish(*known, std::move(finished->outcome), finished->usage);
    return true;
  }
  if (auto* news = std::get_if<wire::event>(&message)) {
    futures_.hear(std::move(*news));
    return true;
  }
  if (actors_.receive(message))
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
  ++answer_count_;
  monitor_.must_notify = true;
  return true;
}

std::optional<std::string> client_session::tell_submitter(task_id task, std::uint32_t attempt,
                                                          std::string bytes) {
  if (bytes.size() > wire::inline_bytes_max)
    throw error{limit_exceeded{{}, "the bytes of one event", wire::inline_bytes_max, bytes.size()}};
  auto answer = ask<wire::reply>(
      wire::event{.from = monitor_.self, .id = task, .attempt = attempt, .bytes = std::move(bytes)},
      {});
  return answer.unheard ? std::nullopt : std::optional{std::move(answer.bytes)};
}

void client_session::reply(const wire::event& heard, std::string bytes) {
  send(wire::reply{.request = heard.request, .to = heard.from, .bytes = std::move(bytes)});
}

void client_session::on_checkpoint_call(std::function<void(const wire::checkpoint_call&)> handler) {
  const lock held{monitor_.mutex};
  on_checkpoint_call_.swap(handler);
}

void client_session::notify() {
  lock held{monitor_.mutex};
  actors_.unlock_and_notify(held);
}

void client_session::on_done(future_state& future, std::function<void()> callback) {
  lock held{monitor_.mutex};
  if (!future.done())
    return future.listeners().callbacks.push_back(std::move(callback));
  held.unlock();
  callback();
}

future_handle client_session::output_begun(task_id id) {
  const lock held{monitor_.mutex};
  return futures_.output_begun(id);
}

void client_session::output_ended(future_state& future, const error& failure) {
  lock held{monitor_.mutex};
  futures_.output_ended(future, failure);
  monitor_.unlock_and_wake(held);
}

void client_session::close(const error& why) {
  lock held{monitor_.mutex};
  if (!monitor_.closed)
    monitor_.closed = why;
  actors_.fail_all(monitor_.closed);
  futures_.fail_all(monitor_.closed);
  monitor_.must_notify = true;
  actors_.unlock_and_notify(held);
}

bool client_session::refuse_wait_for_own_call(future_state& future) {
  const auto caller = future.callee() ? port_->on_behalf_of() : submitter{};
  if (!caller.actor || caller.actor != future.callee() || caller.overlaps_calls)
    return false;
  fail_here(future,
            invalid_request{{},
                            "an actor waited for a call to itself, which cannot start before the "
                            "call that waits has returned; call the method directly, or use tell"});
  return true;
}

bool client_session::wait(future_state& future, deadline until) {
  if (future.done() || (until && *until <= std::chrono::steady_clock::now()))
    return future.done();
  if (refuse_wait_for_own_call(future))
    return true;
  // Spin briefly, unless many futures were made after this one: then the workers need the CPU more.
  if (future.id().origin != monitor_.self ||
      future.id().number + recent_futures >= monitor_.last_number)
    os::yield_briefly([&] { return future.done(); });
  if (future.done())
    return true;
  known_wait wait{waits_,
                  {.has_time_limit = until.has_value(), .is_urgent = !future.callee()},
                  [&](std::size_t) { return std::vector{awaited(future)}; }};
  return wait.run(until, [&](time_point end) {
    lock held{monitor_.mutex};
    future.awaited_ = true;
    return monitor_.wait(held, end, [&] { return future.done(); });
  });
}

wire::awaited client_session::awaited(const future_state& future) {
  if (&future.session() != this)
    return {};
  auto out = future.callee() ? actors_.awaited(wire::wait_kind::call, future.callee(), future.id())
                             : wire::awaited{wire::wait_kind::future, future.id(), future.id()};
  return future.done() ? wire::awaited{} : out;
}

void client_session::watch(future_state& future, const std::shared_ptr<completion_list>& list) {
  const lock held{monitor_.mutex};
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
                                                      deadline until, known_wait* wait) {
  if (!until)
    waits_.refuse_port_thread();
  lock held{monitor_.mutex};
  auto& answer = answers_[number];
  monitor_.messages.add(std::move(question));
  const auto answered_before = answer_count_.load();
  monitor_.unlock_and_wake(held);
  os::yield_briefly([&] { return answer_count_ != answered_before; });
  const auto sleep = [&](time_point end) {
    lock again{monitor_.mutex};
    return monitor_.wait(again, end, [&] { return answer || monitor_.closed; });
  };
  try {
    wait != nullptr ? wait->run(until, sleep) : wait_interrupter::run(until, sleep);
  } catch (...) {
    held.lock();
    answers_.erase(number);
    throw;
  }
  held.lock();
  auto asked = answers_.extract(number);
  if (!asked.mapped() && monitor_.closed)
    throw error{monitor_.closed};
  return std::move(asked.mapped());
}

bool client_session::expects_answer() {
  if (port_->is_awaited())
    return true;
  const lock held{monitor_.mutex};
  return !answers_.empty();
}

wire::located client_session::locate(wire::locate question, deadline until) {
  const auto ask_until = [&](deadline limit, known_wait* wait) {
    question.request = ++monitor_.last_number;
    return exchange(question.request, question, limit, wait);
  };
  const auto now = std::chrono::steady_clock::now();
  auto answer = ask_until(now + prompt_answer, nullptr);
  if (!answer) {
    // The object is being computed again, and may need the slot of the task that asks.
    known_wait wait{waits_,
                    {.has_time_limit = until.has_value(), .is_urgent = true},
                    wire::awaited{wire::wait_kind::future, question.id, question.id}};
    answer = ask_until(until ? std::max(*until, now + slowest_answer) : until, &wait);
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
    auto found = locate({.id = future->id(), .failed = failure.failed}, until);
    if (found.outcome.error)
      throw error{found.outcome.error};
    if (!found.source.id)
      return {future, std::move(found.outcome.value)};
    auto loaded = port_->load(found.source);
    if (auto* object = std::get_if<loaded_object>(&loaded)) {
      // A process can have only so many mappings, and there may be millions of small values.
      if (const auto bytes = object->view.bytes(); bytes.size() <= wire::inline_bytes_max)
        return {future, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}};
      return {.future = future, .stored = std::move(*object)};
    }
    failure = std::get<load_failure>(std::move(loaded));
    if (failure.failed.empty() && !failure.cause.is<data_lost>())
      break;
  }
  throw error{failure.cause};
}

opened_value client_session::open_existing(object_id id) {
  load_failure failure;
  for (int attempt = 0; attempt < load_attempts_max; ++attempt) {
    auto found = locate({.id = id, .failed = failure.failed}, {});
    if (found.outcome.error)
      throw error{found.outcome.error};
    if (!found.source.id)
      return {.copy = std::move(found.outcome.value)};
    auto loaded = port_->load(found.source);
    if (auto* object = std::get_if<loaded_object>(&loaded))
      return {.stored = std::move(*object)};
    failure = std::get<load_failure>(std::move(loaded));
  }
  throw error{failure.cause};
}

std::span<const std::byte> opened_value::bytes() const {
  if (!stored.view.bytes().empty())
    return stored.view.bytes();
  return std::as_bytes(std::span{copy.empty() ? future->outcome().value : copy});
}

} // namespace roost
