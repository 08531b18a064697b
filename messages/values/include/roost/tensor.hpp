#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace roost {

/// The type of a tensor's elements. Encoded values hold these numbers, so the list only grows.
enum class dtype : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
};

/// NumPy's name for it.
std::string_view to_string(dtype type);
std::size_t element_bytes(dtype type);

/// An IEEE half-precision number, for storage.
struct float16 {
  std::uint16_t bits = 0;

  explicit operator float() const;
  friend bool operator==(float16, float16) = default;
};

/// The upper half of a float, for storage.
struct bfloat16 {
  std::uint16_t bits = 0;

  explicit operator float() const;
  friend bool operator==(bfloat16, bfloat16) = default;
};

/// A number that a tensor can hold. Keep a mask in `std::uint8_t`.
template <class T>
concept tensor_element = (std::is_arithmetic_v<T> && !std::same_as<T, bool> && sizeof(T) <= 8) ||
                         std::same_as<T, float16> || std::same_as<T, bfloat16>;

template <tensor_element T>
inline constexpr dtype dtype_of = [] {
  using enum dtype;
  constexpr std::size_t width = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
  if constexpr (std::same_as<T, roost::float16>)
    return float16;
  else if constexpr (std::same_as<T, roost::bfloat16>)
    return bfloat16;
  else if constexpr (std::is_floating_point_v<T>)
    return sizeof(T) == 4 ? float32 : float64;
  else if constexpr (std::is_signed_v<T>)
    return std::array{int8, int16, int32, int64}[width];
  else
    return std::array{uint8, uint16, uint32, uint64}[width];
}();

/// The length of each axis, the outermost first. No axes at all make a single element.
using tensor_shape = std::vector<std::uint64_t>;

/// A view of a tensor whose element type is known only when the program runs.
struct raw_tensor {
  dtype type = dtype::float32;
  std::span<const std::uint64_t> shape{};
  std::span<const std::byte> bytes{};
};

namespace detail {

// Each throws `invalid_request` if its arguments do not agree.
std::size_t element_count(std::span<const std::uint64_t> shape);
void check_shape(std::span<const std::uint64_t> shape, std::size_t elements);
std::size_t element_offset(std::span<const std::uint64_t> shape,
                           std::span<const std::uint64_t> indices);

template <std::integral... Index>
std::size_t offset_at(const tensor_shape& shape, Index... indices) {
  return element_offset(
      shape, std::array<std::uint64_t, sizeof...(Index)>{static_cast<std::uint64_t>(indices)...});
}

} // namespace detail

/// A dense array of any rank, in row-major order, that owns its elements.
template <tensor_element T>
class tensor {
public:
  using value_type = T;

  tensor() = default;
  /// Filled with zeros.
  explicit tensor(tensor_shape axes)
      : shape_{std::move(axes)}, values_(detail::element_count(shape_)) {}
  /// Throws `invalid_request` unless the elements fill the shape.
  tensor(tensor_shape axes, std::vector<T> elements)
      : shape_{std::move(axes)}, values_{std::move(elements)} {
    detail::check_shape(shape_, values_.size());
  }

  [[nodiscard]] const tensor_shape& shape() const { return shape_; }
  [[nodiscard]] std::size_t rank() const { return shape_.size(); }
  [[nodiscard]] std::size_t size() const { return values_.size(); }
  [[nodiscard]] T* data() { return values_.data(); }
  [[nodiscard]] const T* data() const { return values_.data(); }
  [[nodiscard]] std::span<T> values() { return values_; }
  [[nodiscard]] std::span<const T> values() const { return values_; }

  /// One index an axis. Throws `invalid_request` outside the shape; loops are faster on `values()`.
  T& operator()(std::integral auto... at) { return values_[detail::offset_at(shape_, at...)]; }
  const T& operator()(std::integral auto... at) const {
    return values_[detail::offset_at(shape_, at...)];
  }

  friend bool operator==(const tensor&, const tensor&) = default;

private:
  tensor_shape shape_{0};
  std::vector<T> values_;
};

/// A read-only tensor over elements that live elsewhere. As a task's parameter it maps its input.
template <class T>
  requires tensor_element<std::remove_const_t<T>>
class tensor_view {
public:
  using value_type = std::remove_const_t<T>;

  tensor_view() = default;
  tensor_view(const tensor<value_type>& whole) : shape_{whole.shape()}, values_{whole.values()} {}
  /// Throws `invalid_request` unless the elements fill the shape.
  tensor_view(tensor_shape axes, std::span<const T> elements)
      : shape_{std::move(axes)}, values_{elements} {
    detail::check_shape(shape_, values_.size());
  }

  [[nodiscard]] const tensor_shape& shape() const { return shape_; }
  [[nodiscard]] std::size_t rank() const { return shape_.size(); }
  [[nodiscard]] std::size_t size() const { return values_.size(); }
  [[nodiscard]] const T* data() const { return values_.data(); }
  [[nodiscard]] std::span<const T> values() const { return values_; }

  /// One index an axis. Throws `invalid_request` outside the shape; loops are faster on `values()`.
  const T& operator()(std::integral auto... at) const {
    return values_[detail::offset_at(shape_, at...)];
  }

private:
  tensor_shape shape_{0};
  std::span<const T> values_;
};

} // namespace roost
