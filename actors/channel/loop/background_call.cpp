#include "actors/channel/loop/background_call.hpp"

#include "actors/base/blocked_signals.hpp"
#include "actors/channel/session/reasons.hpp"

namespace roost::channel {

background_call::background_call(event_loop& loop, when_dropped policy, std::function<void()> work,
                                 std::function<void(const error&)> done)
    : loop_{loop}, policy_{policy} {
  loop_.watch(state_->finished.get(), readiness::readable,
              [this, state = state_, done = std::move(done)] {
                thread_.join();
                loop_.unwatch(state->finished.get());
                done(state->thrown);
              });
  try {
    const blocked_signals blocked;
    thread_ = std::thread{[state = state_, work = std::move(work)] {
      state->thrown = thrown_by(work);
      os::signal_event(state->finished.get());
    }};
  } catch (...) {
    loop_.unwatch(state_->finished.get());
    throw;
  }
}

background_call::~background_call() {
  loop_.unwatch(state_->finished.get());
  if (!thread_.joinable())
    return;
  if (policy_ == when_dropped::wait)
    thread_.join();
  else
    thread_.detach();
}

} // namespace roost::channel
