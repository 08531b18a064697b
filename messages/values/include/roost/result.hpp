#pragma once

#include <roost/error.hpp>

#include <concepts>
#include <optional>
#include <type_traits>
#include <utility>

namespace roost {
namespace detail {

/// The part of a result that does not depend on its value's type.
class outcome {
public:
  [[nodiscard]] bool ok() const { return !error_; }
  [[nodiscard]] bool has_value() const { return ok(); }
  explicit operator bool() const { return ok(); }

  /// Empty if there is a value.
  [[nodiscard]] const roost::error& error() const& { return error_; }
  [[nodiscard]] roost::error error() const&& { return error_; }

  /// The error if it is of kind `E`. It points into the result, so keep that in a variable.
  template <error_kind E>
  [[nodiscard]] const E* error_if() const& {
    return error_.get_if<E>();
  }
  template <error_kind E>
  const E* error_if() const&& = delete;

protected:
  outcome() = default;
  explicit outcome(roost::error failure) : error_{std::move(failure)} {}

  void throw_if_failed() const {
    if (error_)
      throw roost::error{error_};
  }

private:
  roost::error error_;
};

} // namespace detail

/// A value, or the error that stands in its place. Asking a failed one for its value throws the
/// roost::error.
template <class T>
class [[nodiscard]] result : public detail::outcome {
public:
  using value_type = T;

  template <class U = T>
    requires(!std::derived_from<std::remove_cvref_t<U>, detail::outcome> &&
             !std::convertible_to<U, roost::error> && std::convertible_to<U, T>)
  result(U&& value) : value_{std::in_place, std::forward<U>(value)} {}

  result(roost::error failure)
      : outcome{failure ? std::move(failure)
                        : invalid_request{{}, "a result was given neither a value nor an error"}} {}

  template <error_kind E>
  result(const E& failure) : outcome{failure} {}

  T& value() & {
    throw_if_failed();
    return *value_;
  }
  const T& value() const& {
    throw_if_failed();
    return *value_;
  }
  T value() && { return std::move(value()); }

  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T operator*() && { return std::move(value()); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

  template <class U = T>
  [[nodiscard]] T value_or(U&& fallback) const& {
    return value_.value_or(std::forward<U>(fallback));
  }
  template <class U = T>
  [[nodiscard]] T value_or(U&& fallback) && {
    return std::move(value_).value_or(std::forward<U>(fallback));
  }

private:
  std::optional<T> value_;
};

/// Success, or an error. An empty error makes a success.
template <>
class [[nodiscard]] result<void> : public detail::outcome {
public:
  using value_type = void;

  result() = default;
  result(roost::error failure) : outcome{std::move(failure)} {}
  template <error_kind E>
  result(const E& failure) : outcome{failure} {}

  void value() const { throw_if_failed(); }
};

} // namespace roost
