#pragma once

#include "messages/wire/limits.hpp"

#include <cstddef>
#include <cstdint>

// The layout of bytes on a connection; docs/protocol.md describes it. Numbers are little-endian.
namespace roost::channel {

enum class frame_kind : std::uint32_t { control = 1, bulk = 2, ack = 3, farewell = 4, parting = 5 };

inline constexpr std::size_t frame_header_bytes = 8;   ///< Kind and length.
inline constexpr std::size_t ack_bytes = 16;           ///< An offset into each lane.
inline constexpr std::size_t record_header_bytes = 16; ///< Two lengths and a checksum.

/// The largest frame, and so the most that a control message may have to wait behind.
inline constexpr std::size_t frame_bytes_max = 256 << 10;
inline constexpr std::size_t batch_bytes_max = wire::task_bytes_max + (64 << 20);

template <class Number>
void store(char* at, Number value) {
#pragma GCC unroll 8
  for (std::size_t i = 0; i < sizeof value; ++i)
    at[i] = static_cast<char>(value >> (8 * i));
}

template <class Number>
Number load(const char* at) {
  Number value = 0;
#pragma GCC unroll 8
  for (std::size_t i = 0; i < sizeof value; ++i)
    value |= Number{static_cast<unsigned char>(at[i])} << (8 * i);
  return value;
}

} // namespace roost::channel
