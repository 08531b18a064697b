#include "actors/worker/calls/call_loop.hpp"

#include "actors/base/log.hpp"
#include "actors/worker/task_inputs.hpp"

namespace roost {

using std::chrono::nanoseconds;
using std::chrono::steady_clock;

namespace {

constexpr std::chrono::years timer_delay_max{100};

/// A method's call with its decoded arguments, for as long as it runs.
struct opened_call {
  opened_call(client_session& session, wire::invocation& call)
      : inputs{session, call.inputs},
        arguments{std::as_bytes(std::span{call.arguments}), &inputs, "arguments"} {}

  task_inputs inputs;
  value_decoder arguments;
};

/// Times the garbage collections that find dropped promises. They get rarer while promises stay
/// open.
class collection_schedule {
public:
  [[nodiscard]] time_point next() const { return next_; }

  bool take_turn(bool has_promises) {
    if (!has_promises) {
      *this = {};
      return false;
    }
    const auto now = steady_clock::now();
    const bool is_due = now >= next_;
    if (is_due || next_ == time_point::max()) {
      next_ = now + pause_;
      pause_ = std::min(2 * pause_, pause_max);
    }
    return is_due;
  }

private:
  static constexpr std::chrono::seconds pause_max{60};
  std::chrono::seconds pause_{1};
  time_point next_ = time_point::max();
};

} // namespace

object_id call_loop::id() const {
  const auto own = actor_.on_behalf_of().actor;
  if (!own)
    throw error{invalid_request{{}, "this_actor was used outside an actor"}};
  return own;
}

void call_loop::stop() {
  static_cast<void>(id());
  stopping_ = true;
  actor_.nudge();
}

void call_loop::checkpoint() {
  static_cast<void>(id());
  answers_.want_checkpoint();
}

object_id call_loop::add_timer(std::shared_ptr<void> callback, seconds delay,
                               std::optional<seconds> period) {
  static_cast<void>(id());
  if (!(delay.count() >= 0) || (period && !(*period >= nanoseconds{1})))
    throw error{invalid_request{{}, "a timer's delay must be 0 or more, and its period over 0"}};
  const auto exact = [](seconds x) {
    return std::chrono::duration_cast<nanoseconds>(std::min<seconds>(x, timer_delay_max));
  };
  const auto timer = session_.mint_id();
  own_.add_timer(timer, std::move(callback), steady_clock::now() + exact(delay),
                 period ? std::optional{exact(*period)} : std::nullopt);
  actor_.nudge();
  return timer;
}

object_id call_loop::add_monitor(std::shared_ptr<void> callback,
                                 std::shared_ptr<actor_link> other) {
  static_cast<void>(id());
  const auto seen = session_.actors().deaths_of(*other);
  session_.ask<wire::sync>(wire::sync{}, {}); // From here on the scheduler is sure to tell.
  const auto monitor = session_.mint_id();
  own_.add_monitor(monitor, std::move(callback), std::move(other), seen);
  has_news_for_monitors_ = true;
  actor_.nudge();
  return monitor;
}

void call_loop::serve(actor_executor& object, const running_task& incarnation) {
  static_cast<void>(id());
  try {
    begin(object, incarnation);
  } catch (...) {
    own_.cancel_all();
    throw;
  }
  take_calls(object);
  end(object);
  if (answers_.has_failed())
    throw answers_.failure();
}

void call_loop::begin(actor_executor& object, const running_task& incarnation) {
  const auto terms =
      session_.ask<wire::checkpoint>(wire::ask_checkpoint{.incarnation = incarnation.id}, {});
  options_ = terms.options;
  answers_.begin(object, incarnation, terms);
  if (object.has_checkpoints() && !terms.outcome.value.empty()) {
    session_context context{session_};
    value_decoder state{std::as_bytes(std::span{terms.outcome.value}), &context, "the checkpoint"};
    object.restore(state.root());
  }
  if (options_.concurrency > 1) {
    actor_.let_calls_overlap();
    object.overlap(options_.concurrency);
  }
  object.begin();
  uplink_.send(wire::actor_up{incarnation.id, options_.shutdown_ns});
}

bool call_loop::is_ending() const {
  return stopping_.load(std::memory_order_relaxed) || answers_.has_failed() ||
         actor_.is_told_to_exit();
}

void call_loop::take_calls(actor_executor& object) {
  const bool overlaps = options_.concurrency > 1;
  collection_schedule collections;
  for (auto last_call = steady_clock::now(); !is_ending();) {
    if (collections.take_turn(answers_.has_promises()))
      object.collect_garbage();
    const bool has_spare = uplink_.shared().spare_bytes() > 0;
    auto calls =
        actor_.next_calls(std::min({own_.next_due(), collections.next(),
                                    has_spare ? last_call + spare_lifetime : time_point::max()}));
    if (calls.empty()) {
      const auto now = steady_clock::now();
      queue_own_calls(now);
      if (has_spare && now >= last_call + spare_lifetime) {
        object.drop_spare();
        last_call = now;
      }
    }
    for (std::size_t i = 0; i < calls.size(); ++i) {
      if (overlaps)
        actor_.await([&] { return overlapping_ < options_.concurrency || is_ending(); }, {});
      if (is_ending())
        break;
      last_call = steady_clock::now();
      queue_own_calls(last_call);
      if (!uplink_.shared().claim(calls[i].ticket, {last_call, 0}))
        continue;
      if (overlaps)
        start(object, std::move(calls[i]), last_call);
      else
        uplink_.announce(run(object, calls[i], last_call), calls.size() - i - 1 + actor_.queued());
    }
  }
  uplink_.announce_rest();
}

void call_loop::queue_own_calls(time_point now) {
  const bool with_monitors =
      actor_.take_actor_news() || (has_news_for_monitors_.load(std::memory_order_relaxed) &&
                                   has_news_for_monitors_.exchange(false));
  if (with_monitors || now >= own_.next_due())
    for (const auto due : own_.take_due(now, with_monitors))
      uplink_.send(wire::own_call{due});
}

void call_loop::own_call_ended(object_id id) {
  own_.call_ended(id, steady_clock::now());
  has_news_for_monitors_ = true; // A further death may have come meanwhile.
  actor_.nudge();
}

nanoseconds call_loop::run(actor_executor& object, wire::invocation& call, time_point started) {
  const auto body = [&](call_end& end) {
    if (!call.method.empty()) {
      opened_call opened{session_, call};
      object.run({call.method, opened.arguments.root()}, end);
    } else if (const auto own = own_.call_for(call.id); own.callback) {
      object.run(own, end);
    }
  };
  const auto took = answers_.end_call(call, started, std::ref(body));
  if (call.method.empty())
    own_call_ended(call.id);
  return took;
}

void call_loop::start(actor_executor& object, wire::invocation&& call, time_point started) {
  struct running_call {
    wire::invocation call;
    std::optional<opened_call> opened{};
  };
  const auto running = std::make_shared<running_call>(std::move(call));
  const auto& invocation = running->call;
  uplink_.send(wire::answer{.id = invocation.id, .deferral = wire::deferral::running});
  ++overlapping_;
  const auto end = [this, running, started](const call_body& body) {
    answers_.end_call(running->call, started, body);
    uplink_.ring();
    if (running->call.method.empty())
      own_call_ended(running->call.id);
    --overlapping_;
    actor_.nudge();
  };
  try {
    if (!invocation.method.empty())
      object.start(
          {invocation.method, running->opened.emplace(session_, running->call).arguments.root()},
          end);
    else if (const auto own = own_.call_for(invocation.id); own.callback)
      object.start(own, end);
    else
      end([](call_end&) {});
  } catch (...) {
    end([thrown = std::current_exception()](call_end&) { std::rethrow_exception(thrown); });
  }
}

/// The nanny kills an actor that takes longer over this than its shutdown timeout.
void call_loop::end(actor_executor& object) {
  uplink_.send(wire::actor_ending{});
  const auto have_ended = [&] { return overlapping_ == 0; };
  // Calls that overlap get half of the time, so that some is left for the hook.
  if (!actor_.await(have_ended, steady_clock::now() + nanoseconds{options_.shutdown_ns / 2})) {
    answers_.withhold_failures();
    object.interrupt();
    actor_.await(have_ended, {});
  }
  try {
    object.terminate();
  } catch (...) {
    log::warn("actor", "terminate.failed: {}", as_error(std::current_exception(), {}, 0).message());
  }
  answers_.withhold_failures();
  own_.cancel_all();
}

} // namespace roost
