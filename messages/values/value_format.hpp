#pragma once

// What the writer and the reader of value.capnp agree on.

#include <roost/tensor.hpp>
#include <roost/value_slot.hpp>

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>

namespace roost::detail {

static_assert(std::endian::native == std::endian::little, "Tensors are mapped as they are stored.");

inline constexpr std::size_t buffer_alignment = 64;
inline constexpr unsigned value_depth_max = 256;
inline constexpr unsigned dtype_count = static_cast<unsigned>(dtype::float64) + 1;

constexpr std::uint64_t aligned(std::uint64_t offset) {
  return (offset + buffer_alignment - 1) / buffer_alignment * buffer_alignment;
}

/// Nothing if the product does not fit in 64 bits.
std::optional<std::uint64_t> shape_bytes(std::span<const std::uint64_t> shape, std::size_t each);
std::string format_shape(std::span<const std::uint64_t> shape);

// Cap'n Proto's readers and builders are plain pointers and sizes, so their bytes can be copied.

template <class Handle>
value_slot pack(const Handle& handle) {
  static_assert(sizeof(Handle) <= sizeof(value_slot) && std::is_trivially_destructible_v<Handle>);
  value_slot slot{};
  std::memcpy(slot.bytes.data(), &handle, sizeof handle);
  return slot;
}

template <class Handle>
Handle unpack(const value_slot& slot, Handle handle = {}) {
  std::memcpy(static_cast<void*>(&handle), slot.bytes.data(), sizeof handle);
  return handle;
}

} // namespace roost::detail
