#pragma once

#include "messages/wire/protocol.hpp"

#include <cstddef>

namespace roost::wire {

/// An encoded value up to this size travels in messages; a larger one goes into a store.
inline constexpr std::size_t inline_bytes_max = 64 << 10;

/// Whoever gathers calls or assignments into one message starts another past this weight.
inline constexpr std::size_t message_bytes_target = 1 << 20;

/// One task's arguments, with the small inputs that travel beside them, weigh at most this.
inline constexpr std::size_t task_bytes_max = 256 << 20;

/// The scheduler keeps an actor's checkpoint, and hands it on in one message.
inline constexpr std::size_t checkpoint_bytes_max = 128 << 20;

/// About how many bytes it takes on the wire.
std::size_t weight(const call& x);
std::size_t weight(const assignment& x);
std::size_t weight(const invocation& x);
std::size_t weight(const message& x);

} // namespace roost::wire
