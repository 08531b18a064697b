#pragma once

#include "tests/fuzz/harness.hpp"

#include <roost/error.hpp>

namespace roost::fuzz {

/// Runs the action, which may refuse its input with an error of one of these kinds, and no other.
template <class... Kinds, class Action>
void may_refuse_with(const Action& action) try {
  action();
} catch (const error& failure) {
  require((failure.is<Kinds>() || ...));
}

} // namespace roost::fuzz
