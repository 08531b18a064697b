#pragma once

#include "actors/os/memory/shared_memory.hpp"
#include "actors/worker/board.hpp"

#include <mutex>

namespace roost {

/// A worker's way to its nanny: the board's ring, and a bell. Any thread may use it.
class uplink {
public:
  uplink(const os::descriptor& board_file, os::descriptor bell);

  [[nodiscard]] board& shared() const { return *board_; }
  /// When this returns, the message survives the worker. It waits while the ring is full.
  void commit(const wire::message& message);
  void ring() const { os::signal_event(bell_.get()); }
  void send(const wire::message& message) {
    commit(message);
    ring();
  }

  /// After an outcome. A nanny looks by itself while a worker has a queue, so for short tasks it is
  /// woken only to refill that in time. These two are for the thread that runs tasks.
  void announce(std::chrono::nanoseconds took, std::size_t still_queued);
  /// Before that thread sleeps.
  void announce_rest();

private:
  os::mapping memory_;
  board* board_;
  os::descriptor bell_;
  std::mutex mutex_;
  std::string frame_;
  std::atomic<bool> was_read_ = false; ///< The nanny has looked since the last `announce`.
  std::size_t unannounced_ = 0;
};

} // namespace roost
