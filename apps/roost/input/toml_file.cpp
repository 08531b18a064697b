#include "apps/roost/input/toml_file.hpp"

#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/spelling.hpp"
#include "apps/roost/text/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace roost::cli {
namespace {

std::string place_of(const toml_value& value) {
  return value.line == 0 ? value.file : fmt::format("line {} of {}", value.line, value.file);
}

[[noreturn]] void expect(const toml_value& value, std::string_view wanted) {
  value.refuse(fmt::format("'{}' must be {}", value.key, wanted));
}

template <class T>
const T& held_as(const toml_value& value, std::string_view wanted) {
  const auto* held = std::get_if<T>(&value.held.held);
  if (held == nullptr)
    expect(value, wanted);
  return *held;
}

/// A quantity may be a bare number too.
std::string quantity_in(const toml_value& value, std::string_view wanted) {
  const auto number = value.held.number();
  return number ? fmt::format("{}", *number) : held_as<std::string>(value, wanted);
}

} // namespace

void toml_value::refuse(std::string_view why) const {
  throw usage_error{place_of(*this) + ": " + printable(why, 1000)};
}

const std::vector<toml_value>& toml_value::table() const {
  if (kind != shape::table)
    expect(*this, "a table");
  return items;
}

void toml_value::allow_only(const std::vector<std::string_view>& keys) const {
  for (const auto& each : table())
    if (std::ranges::count(keys, each.key) == 0)
      each.refuse(fmt::format("there is no key '{}'{}; {}", each.key,
                              key.empty() ? "" : " in '" + key + "'", suggestion(each.key, keys)));
}

const toml_value* toml_value::find(std::string_view name) const {
  const auto found = std::ranges::find(table(), name, &toml_value::key);
  return found == items.end() ? nullptr : &*found;
}

const toml_value& toml_value::require(std::string_view name, std::string_view example) const {
  const auto* found = find(name);
  if (found == nullptr)
    refuse(fmt::format("the key '{0}' is missing, as in: {0} = {1}", name, example));
  return *found;
}

const std::vector<toml_value>& toml_value::list() const {
  if (kind != shape::list)
    expect(*this, "a list, in square brackets");
  return items;
}

const scalar& toml_value::single() const {
  if (kind != shape::single)
    refuse(fmt::format("'{}' can hold numbers, texts, true and false, but no list or table", key));
  return held;
}

std::string toml_value::text() const {
  return held_as<std::string>(*this, "a text, in quotes");
}

std::size_t toml_value::one_of(const std::vector<std::string_view>& words) const {
  const auto found = std::ranges::find(words, folded(text()), folded);
  if (found == words.end())
    refuse(fmt::format("'{}' cannot be '{}'; {}", key, text(), suggestion(text(), words)));
  return static_cast<std::size_t>(found - words.begin());
}

bool toml_value::boolean() const {
  return held_as<bool>(*this, "true or false, without quotes");
}

double toml_value::real() const {
  return held.number() ? *held.number() : held_as<double>(*this, "a number, without quotes");
}

std::int64_t toml_value::integer(std::int64_t least, std::int64_t most) const {
  const auto wanted = fmt::format("a whole number from {} to {}", least, most);
  const auto number = held_as<std::int64_t>(*this, wanted + ", without quotes");
  if (number < least || number > most)
    expect(*this, wanted);
  return number;
}

std::uint64_t toml_value::size() const {
  return read_size(place_of(*this) + ": " + key, quantity_in(*this, R"(a size, such as "2GiB")"));
}

seconds toml_value::time() const {
  return read_time(place_of(*this) + ": " + key, quantity_in(*this, R"(a time, such as "1h30m")"));
}

} // namespace roost::cli
