#pragma once

#include "actors/channel/loop/event_loop.hpp"

#include <thread>

namespace roost::channel {

/// Runs one blocking call, such as a name look-up, on a thread of its own. A resolver cannot be
/// interrupted, so on an actor it would hold up offloaded work, other look-ups, and the end of the
/// actor system.
class background_call {
public:
  enum class when_dropped : std::uint8_t {
    wait,   ///< The destructor waits, since the work uses things that may then be gone.
    abandon ///< The destructor leaves it running, since the work owns all that it uses.
  };

  /// Starts the work. Later calls `done` on the loop's thread with what the work threw, unless this
  /// object has been destroyed by then. `done` may destroy it.
  background_call(event_loop& loop, when_dropped policy, std::function<void()> work,
                  std::function<void(const error&)> done);
  background_call(const background_call&) = delete;
  background_call& operator=(const background_call&) = delete;
  ~background_call();

private:
  struct shared_state {
    os::descriptor finished = os::make_event();
    error thrown;
  };

  event_loop& loop_;
  when_dropped policy_;
  std::shared_ptr<shared_state> state_ = std::make_shared<shared_state>();
  std::thread thread_;
};

} // namespace roost::channel
