#include "actors/worker/uplink.hpp"

#include <thread>

namespace roost {

using namespace std::chrono_literals;

uplink::uplink(const os::descriptor& board_file, os::descriptor bell)
    : memory_{os::mapping::shared(board_file.get(), 0, sizeof(board))},
      board_{reinterpret_cast<board*>(memory_.bytes().data())}, bell_{std::move(bell)} {}

void uplink::announce(std::chrono::nanoseconds took, std::size_t still_queued) {
  if (was_read_.exchange(false, std::memory_order_relaxed))
    unannounced_ = 0;
  if (++unannounced_ >= still_queued || took >= 2ms)
    announce_rest();
}

void uplink::announce_rest() {
  if (std::exchange(unannounced_, 0) > 0)
    ring();
}

void uplink::commit(const wire::message& message) {
  const std::lock_guard held{mutex_};
  if (board_->is_read())
    was_read_.store(true, std::memory_order_relaxed);
  frame_.clear();
  append_ring_frame(message, frame_);
  std::string_view rest = frame_;
  for (auto pause = 20us; true; pause = std::min<std::chrono::microseconds>(2 * pause, 5ms)) {
    const auto written = board_->write(rest);
    rest.remove_prefix(written);
    if (rest.empty())
      return;
    if (written > 0)
      pause = 20us;
    ring();
    std::this_thread::sleep_for(pause);
  }
}

} // namespace roost
