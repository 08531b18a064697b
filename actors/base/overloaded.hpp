#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

// Small aids that every role's state machine uses.

namespace roost {

/// One visitor from several lambdas.
template <class... Handlers>
struct overloaded : Handlers... {
  using Handlers::operator()...;
};
template <class... Handlers>
overloaded(Handlers...) -> overloaded<Handlers...>;

/// The earlier of two deadlines, either of which may be none.
inline std::optional<std::chrono::steady_clock::time_point>
earliest(std::optional<std::chrono::steady_clock::time_point> a,
         std::optional<std::chrono::steady_clock::time_point> b) {
  if (a && b)
    return std::min(*a, *b);
  return a ? a : b;
}

} // namespace roost
