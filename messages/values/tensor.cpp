#include <roost/error.hpp>
#include <roost/tensor.hpp>

#include "messages/values/value_format.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace roost {
namespace {

struct dtype_facts {
  std::string_view name;
  std::size_t bytes;
};

constexpr auto dtypes = std::to_array<dtype_facts>({{"bool", 1},
                                                    {"int8", 1},
                                                    {"int16", 2},
                                                    {"int32", 4},
                                                    {"int64", 8},
                                                    {"uint8", 1},
                                                    {"uint16", 2},
                                                    {"uint32", 4},
                                                    {"uint64", 8},
                                                    {"float16", 2},
                                                    {"bfloat16", 2},
                                                    {"float32", 4},
                                                    {"float64", 8}});
static_assert(dtypes.size() == detail::dtype_count);

} // namespace

std::string_view to_string(dtype type) {
  return dtypes.at(static_cast<std::size_t>(type)).name;
}

std::size_t element_bytes(dtype type) {
  return dtypes.at(static_cast<std::size_t>(type)).bytes;
}

float16::operator float() const {
  const int exponent = bits >> 10 & 0x1f;
  const auto fraction = static_cast<float>(bits & 0x3ff);
  float magnitude = std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 0)
    magnitude = std::ldexp(fraction, -24);
  else if (exponent == 0x1f)
    magnitude = fraction == 0 ? std::numeric_limits<float>::infinity()
                              : std::numeric_limits<float>::quiet_NaN();
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

bfloat16::operator float() const {
  return std::bit_cast<float>(std::uint32_t{bits} << 16);
}

namespace detail {

std::optional<std::uint64_t> shape_bytes(std::span<const std::uint64_t> shape, std::size_t each) {
  if (std::ranges::find(shape, 0) != shape.end())
    return 0;
  std::uint64_t total = each;
  for (const auto axis : shape)
    if (__builtin_mul_overflow(total, axis, &total))
      return std::nullopt;
  return total;
}

std::string format_shape(std::span<const std::uint64_t> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

std::size_t element_count(std::span<const std::uint64_t> shape) {
  if (const auto count = shape_bytes(shape, 1))
    return *count;
  throw error{invalid_request{
      {}, fmt::format("a tensor of shape {} has more than 2^64 elements", format_shape(shape))}};
}

void check_shape(std::span<const std::uint64_t> shape, std::size_t elements) {
  if (const auto count = element_count(shape); count != elements)
    throw error{invalid_request{{},
                                fmt::format("a tensor of shape {} needs {} elements, but got {}",
                                            format_shape(shape), count, elements)}};
}

std::size_t element_offset(std::span<const std::uint64_t> shape,
                           std::span<const std::uint64_t> indices) {
  if (!std::ranges::equal(indices, shape, std::less{}))
    throw error{invalid_request{{},
                                fmt::format("the index {} is outside a tensor of shape {}",
                                            format_shape(indices), format_shape(shape))}};
  std::size_t offset = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    offset = offset * shape[axis] + indices[axis];
  return offset;
}

} // namespace detail
} // namespace roost
