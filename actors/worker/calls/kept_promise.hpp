#pragma once

#include "actors/client/future_state.hpp"

#include <variant>

namespace roost {

/// The answer to any number of calls, which an actor gives later. Any thread may use it.
class kept_promise {
public:
  struct dropped {};
  using answer = std::variant<future_handle, error, dropped>;

  kept_promise() = default;
  kept_promise(const kept_promise&) = delete;
  kept_promise& operator=(const kept_promise&) = delete;
  /// If it has not been set, its listeners get `dropped`.
  ~kept_promise();

  /// Throws `invalid_request` if it has been set already.
  void set(answer given);
  [[nodiscard]] bool is_set() const;
  /// Calls `listener` once it is set, or at once.
  void listen(std::function<void(const answer&)> listener);

private:
  mutable std::mutex mutex_;
  std::optional<answer> answer_;
  std::vector<std::function<void(const answer&)>> listeners_;
};

} // namespace roost
