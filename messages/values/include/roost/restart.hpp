#pragma once

#include <chrono>

namespace roost {

/// Who is restarted with a child: nobody, every sibling, or the siblings added after it.
enum class restart_strategy { one_for_one, one_for_all, rest_for_one };

/// When a child is restarted: always, unless it exited normally, or never.
enum class restart_type { permanent, transient, temporary };

struct restart_policy {
  restart_strategy strategy = restart_strategy::one_for_one;
  /// One restart more than this within `period` escalates.
  unsigned restarts_max = 3;
  std::chrono::nanoseconds period = std::chrono::seconds{5};
  /// The delay of the first restart within `period`. Each further one doubles it.
  std::chrono::nanoseconds backoff_first{};
  std::chrono::nanoseconds backoff_max = std::chrono::seconds{5};
};

} // namespace roost
