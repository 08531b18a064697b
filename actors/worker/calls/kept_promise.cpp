#include "actors/worker/calls/kept_promise.hpp"

namespace roost {

kept_promise::~kept_promise() {
  for (const auto& each : listeners_)
    each(dropped{});
}

void kept_promise::set(answer given) {
  std::unique_lock held{mutex_};
  if (answer_)
    throw error{invalid_request{{}, "this promise has been set already"}};
  const auto& kept = answer_.emplace(std::move(given));
  const auto listeners = std::exchange(listeners_, {});
  held.unlock();
  for (const auto& each : listeners)
    each(kept);
}

bool kept_promise::is_set() const {
  const std::lock_guard held{mutex_};
  return answer_.has_value();
}

void kept_promise::listen(std::function<void(const answer&)> listener) {
  std::unique_lock held{mutex_};
  if (!answer_)
    return listeners_.push_back(std::move(listener));
  const auto& kept = *answer_;
  held.unlock();
  listener(kept);
}

} // namespace roost
