#pragma once

#include <roost/codec.hpp>
#include <roost/error.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace roost {

/// The value of a parameter, or of one field of a report.
struct scalar {
  std::variant<std::monostate, bool, std::int64_t, double, std::string> held{};

  scalar() = default;
  scalar(bool value) : held{value} {}
  template <std::integral T>
  scalar(T value) : held{static_cast<std::int64_t>(value)} {}
  template <std::floating_point T>
  scalar(T value) : held{static_cast<double>(value)} {}
  scalar(std::string value) : held{std::move(value)} {}
  scalar(const char* value) : held{std::string{value}} {}

  /// Nothing unless it is an integer or a real.
  [[nodiscard]] std::optional<double> number() const {
    if (const auto* whole = std::get_if<std::int64_t>(&held))
      return static_cast<double>(*whole);
    const auto* real = std::get_if<double>(&held);
    return real != nullptr ? std::optional{*real} : std::nullopt;
  }
  friend bool operator==(const scalar&, const scalar&) = default;
};
ROOST_FIELDS(scalar, held);

/// A trial's parameters, or one of its reports: `{{"epoch", 3}, {"loss", 0.25}}`.
struct named_values {
  using item = std::pair<std::string, scalar>;
  std::vector<item> items{};

  named_values() = default;
  named_values(std::initializer_list<item> given) : items{given} {}

  [[nodiscard]] const scalar* find(std::string_view name) const {
    for (const auto& [key, value] : items)
      if (key == name)
        return &value;
    return nullptr;
  }

  // Each throws `invalid_request` if there is no such value of that type.
  /// Also reads an integer.
  [[nodiscard]] double real(std::string_view name) const {
    const auto* found = find(name);
    return found != nullptr && found->number() ? *found->number() : get<double>(name, "real");
  }
  [[nodiscard]] std::int64_t integer(std::string_view name) const {
    return get<std::int64_t>(name, "integer");
  }
  [[nodiscard]] bool boolean(std::string_view name) const { return get<bool>(name, "boolean"); }
  [[nodiscard]] std::string text(std::string_view name) const {
    return get<std::string>(name, "text");
  }
  friend bool operator==(const named_values&, const named_values&) = default;

private:
  template <class T>
  T get(std::string_view name, const std::string& type) const {
    if (const auto* found = find(name); found != nullptr && std::holds_alternative<T>(found->held))
      return std::get<T>(found->held);
    auto reason = "there is no " + type + " named '" + std::string{name} + "' among:";
    for (const auto& each : items)
      reason.append(" ").append(each.first);
    throw error{invalid_request{{}, reason}};
  }
};
ROOST_FIELDS(named_values, items);

enum class scale : std::uint8_t { linear, log };

/// The values that one parameter may take. Both bounds are among them.
struct dimension {
  enum class shape : std::uint8_t { real, integer, choice, constant };

  shape kind = shape::constant;
  std::vector<scalar> values{}; ///< The low and the high bound, the choices, or the constant.
  scale spacing = scale::linear;
  /// How many of its values a grid takes. A real needs this; an integer by default gives all.
  std::int64_t points = 0;

  static dimension real(double low, double high, scale by = scale::linear, std::int64_t count = 0) {
    return {shape::real, {low, high}, by, count};
  }
  static dimension integer(std::int64_t low, std::int64_t high, scale by = scale::linear,
                           std::int64_t count = 0) {
    return {shape::integer, {low, high}, by, count};
  }
  static dimension choice(std::vector<scalar> among) { return {shape::choice, std::move(among)}; }
  static dimension constant(scalar value) { return {shape::constant, {std::move(value)}}; }
  friend bool operator==(const dimension&, const dimension&) = default;
};

using search_space = std::vector<std::pair<std::string, dimension>>;

} // namespace roost
