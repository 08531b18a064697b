#include "actors/worker/calls/answer_writer.hpp"

#include "actors/base/log.hpp"
#include "actors/base/overloaded.hpp"
#include "messages/wire/limits.hpp"

namespace roost {

namespace {

/// A name that starts with a colon is Roost's own. With a colon inside, it is a step of a
/// generator, which also fails when there is no further item, or the generator is gone.
bool is_users_failure(std::string_view method, const error& raised) {
  const auto colon = method.find(':');
  if (colon == 0 || colon == std::string_view::npos)
    return colon != 0;
  const auto* thrown = raised.get_if<task_failed>();
  return thrown == nullptr || !(thrown->exception_type == "StopIteration" ||
                                thrown->exception_type.ends_with("DataLost"));
}

} // namespace

void answer_writer::begin(actor_executor& object, const running_task& incarnation,
                          const wire::checkpoint& terms) {
  object_ = &object;
  incarnation_ = incarnation;
  has_checkpoints_ = object.has_checkpoints();
  lacks_hooks_ = !has_checkpoints_;
  restarts_on_exception_ = terms.options.restarts_on_exception;
  checkpoint_every_ = terms.every;
}

void answer_writer::want_checkpoint() {
  if (lacks_hooks_)
    throw error{
        invalid_request{{}, "this_actor::checkpoint needs an actor with save and restore hooks"}};
  checkpoint_wanted_ = true;
}

error answer_writer::failure() const {
  const std::lock_guard held{failure_mutex_};
  return failure_;
}

void answer_writer::fail(object_id call, const error& why) {
  {
    const std::lock_guard held{failure_mutex_};
    if (!has_failed_.exchange(true))
      failure_ = why;
  }
  uplink_.commit(wire::answer{.id = call, .outcome = {.error = why}, .interrupted = true});
}

error answer_writer::save_if_due(object_id call) {
  if (!checkpoint_wanted_.exchange(false) && ++unsaved_calls_ != checkpoint_every_)
    return {};
  unsaved_calls_ = 0;
  auto written = writer_.run(
      incarnation_.id, incarnation_.budget_bytes, wire::checkpoint_bytes_max,
      [&](const value_sink& keep) {
        object_->save([&](value_encoder& state) {
          if (state.size() > wire::checkpoint_bytes_max)
            throw error{limit_exceeded{
                {}, "the size of a checkpoint in bytes", wire::checkpoint_bytes_max, state.size()}};
          keep(state);
        });
      });
  if (written.outcome.error)
    return written.outcome.error;
  uplink_.commit(wire::checkpoint{.outcome = std::move(written.outcome), .call = call});
  return {};
}

std::chrono::nanoseconds answer_writer::end_call(const wire::invocation& call, time_point started,
                                                 const call_body& body) {
  future_handle delegate;
  std::shared_ptr<kept_promise> promise;
  const auto run = [&](const value_sink& finish) {
    call_end end{finish};
    body(end);
    delegate = std::move(end.delegate);
    promise = std::move(end.promise);
  };
  auto written = writer_.run(call.id, incarnation_.budget_bytes,
                             wire::inline_bytes(call.prefers_store), std::ref(run));
  auto& raised = written.outcome.error;
  // After another call's failure, this one's changes are lost with the life.
  if (has_failed() || (raised && withholds_failures_))
    return {};
  if (raised) {
    raised = raised.with_context({.worker = incarnation_.worker, .attempts = 1});
    if (call.method.empty())
      log::warn("actor", "callback.failed: {}", raised.message());
    // After a failed kernel, every later call would fail too.
    if (is_users_failure(call.method, raised) &&
        (restarts_on_exception_ || !kernels_.poll().failure.empty())) {
      fail(call.id, raised);
      return {};
    }
  }
  std::unique_lock saving{checkpoint_mutex_, std::defer_lock};
  if (has_checkpoints_) {
    saving.lock();
    // Without its checkpoint, this life would go on unprotected.
    if (const auto refused = save_if_due(call.id)) {
      fail(call.id, refused);
      return {};
    }
  }
  if (written.reservation != 0)
    uplink_.commit(wire::keep{written.reservation, call.id});
  if (delegate)
    session_.announce({delegate->id()}); // So that the graph of waits can follow it.
  const auto took = std::chrono::steady_clock::now() - started;
  uplink_.commit(wire::answer{.id = call.id,
                              .outcome = std::move(written.outcome),
                              .duration_ns = took.count(),
                              .deferral = delegate || promise ? wire::deferral::promised
                                                              : wire::deferral::none,
                              .delegate = delegate ? delegate->id() : object_id{}});
  if (delegate)
    forward(call.id, started, delegate);
  else if (promise)
    keep(call.id, started, *promise);
  return took;
}

void answer_writer::answer(object_id call, time_point started, wire::outcome outcome) {
  uplink_.send(wire::answer{.id = call,
                            .outcome = std::move(outcome),
                            .duration_ns = (std::chrono::steady_clock::now() - started).count()});
}

void answer_writer::keep(object_id call, time_point started, kept_promise& promise) {
  ++promised_calls_;
  promise.listen([this, call, started](const kept_promise::answer& given) {
    --promised_calls_;
    const auto refuse = [&](const error& why) {
      answer(call, started, {.error = why.with_context({.worker = incarnation_.worker})});
    };
    std::visit(overloaded{
                   [&](const future_handle& value) { forward(call, started, value); },
                   refuse,
                   [&](kept_promise::dropped) {
                     if (!withholds_failures_)
                       refuse(task_failed{{},
                                          "broken_promise",
                                          "the actor dropped the promise that its method had "
                                          "returned, without setting it"});
                   },
               },
               given);
  });
}

/// The answer leaves from the thread that brings the delegate's outcome, whatever the actor does.
void answer_writer::forward(object_id call, time_point started, const future_handle& delegate) {
  session_.on_done(*delegate, [this, call, started, delegate] {
    auto outcome = delegate->outcome();
    if (const auto& cause = outcome.error) {
      const auto* chained = cause.get_if<dependency_failed>();
      outcome = {.error = dependency_failed{{}, chained != nullptr ? chained->cause : cause}};
    } else if (outcome.stored_bytes > 0) { // The caller fetches it from where it is.
      value_encoder stand_in;
      stand_in.root().input(delegate->id());
      outcome = {.value = stand_in.flatten(), .references = {delegate->id()}};
    }
    answer(call, started, std::move(outcome));
  });
}

} // namespace roost
