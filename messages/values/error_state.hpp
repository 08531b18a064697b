#pragma once

#include <roost/error.hpp>

#include <string>
#include <string_view>
#include <type_traits>
#include <variant>

namespace roost::detail {

/// An error of a kind that only a later version knows.
struct unknown_error : error_context {
  std::string kind{};
  std::string text{};

  [[nodiscard]] std::string message() const { return text; }
  static void fields(auto&&) {}
};

template <class... Kinds>
std::variant<unknown_error, Kinds...> variant_of(kind_list<Kinds...>);

using error_details = decltype(variant_of(error_kinds{}));

struct error_state {
  error_details details;
  std::string message;
  unsigned chain_length = 1;

  static error make(error_details details);
  /// Null for an empty error.
  static const error_state* of(const error& failure) { return failure.state_.get(); }
};

/// Calls `action` with the std::type_identity of the kind of this name, if there is one.
template <class... Kinds>
bool with_kind(kind_list<Kinds...>, std::string_view name, auto&& action) {
  return ((Kinds::kind == name && (action(std::type_identity<Kinds>{}), true)) || ...);
}

} // namespace roost::detail
