// The only file that includes toml++, which is slow to compile.

#include "actors/formats/toml.hpp"

#include "actors/formats/toml_library.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <sstream>

namespace roost::formats {
namespace {

scalar scalar_of(const toml::node& node) {
  if (const auto* whole = node.as_integer())
    return whole->get();
  if (const auto* real = node.as_floating_point())
    return real->get();
  if (const auto* truth = node.as_boolean())
    return truth->get();
  if (const auto* text = node.as_string())
    return text->get();
  std::ostringstream moment;
  if (const auto* time = node.as_time())
    moment << time->get();
  else if (const auto* date = node.as_date())
    moment << date->get();
  else
    moment << node.as_date_time()->get();
  return moment.str();
}

toml_value convert(const toml::node& node, std::string_view key) {
  toml_value value{.line = node.source().begin.line, .key = std::string{key}};
  if (const auto* list = node.as_array()) {
    value.kind = toml_value::shape::list;
    for (const auto& each : *list)
      value.items.push_back(convert(each, key));
  } else if (const auto* table = node.as_table()) {
    value.kind = toml_value::shape::table;
    std::multimap<toml::source_position, toml_value> in_order;
    for (const auto& [name, each] : *table)
      in_order.emplace(each.source().begin, convert(each, name.str()));
    for (auto& each : in_order)
      value.items.push_back(std::move(each.second));
  } else {
    value.held = scalar_of(node);
    value.is_date = node.is_date() || node.is_date_time();
  }
  return value;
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

} // namespace

void toml_value::refuse(const std::string& why) const {
  throw toml_error{line, why};
}

const std::vector<toml_value>& toml_value::table() const {
  if (kind != shape::table)
    expect(*this, "a table");
  return items;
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

std::string toml_value::quantity(std::string_view wanted) const {
  const auto number = held.number();
  return number ? fmt::format("{}", *number) : held_as<std::string>(*this, wanted);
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

toml_value parse_toml(std::string_view text) {
  try {
    auto root = convert(toml::parse(text), "");
    root.line = 0;
    return root;
  } catch (const toml::parse_error& failure) {
    throw toml_error{failure.source().begin.line, std::string{failure.description()}};
  }
}

} // namespace roost::formats
