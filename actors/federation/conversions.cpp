#include "actors/federation/conversions.hpp"

#include "actors/base/overloaded.hpp"
#include "actors/federation/setting_json.hpp"

namespace roost::fl {

using enum wire::fl_setting_type;

std::vector<wire::fl_setting> to_wire(const settings& values) {
  std::vector<wire::fl_setting> made;
  for (const auto& [name, value] : values) {
    using entry = wire::fl_setting;
    made.push_back(
        std::visit(overloaded{[](double x) { return entry{.type = real, .real = x}; },
                              [](std::int64_t x) { return entry{.type = integer, .integer = x}; },
                              [](bool x) { return entry{.type = boolean, .integer = x ? 1 : 0}; },
                              [](const std::string& x) { return entry{.type = text, .text = x}; },
                              []<class T>(const std::vector<T>& x) {
                                return entry{.type = list, .text = printed(x)};
                              }},
                   value));
    made.back().name = name;
  }
  return made;
}

std::vector<wire::fl_metric> to_wire(const metric_map& values, const text_map& texts) {
  std::vector<wire::fl_metric> made;
  for (const auto& [name, value] : values)
    made.push_back({name, value});
  for (const auto& [name, value] : texts)
    made.push_back({name, 0, true, value});
  return made;
}

settings from_wire(const std::vector<wire::fl_setting>& values) {
  settings made;
  for (const auto& each : values)
    if (each.type == real)
      made[each.name] = each.real;
    else if (each.type == integer)
      made[each.name] = each.integer;
    else if (each.type == boolean)
      made[each.name] = each.integer != 0;
    else if (each.type == list)
      made[each.name] = parse_list(each.text).value_or(each.text);
    else
      made[each.name] = each.text;
  return made;
}

metric_map from_wire(const std::vector<wire::fl_metric>& values) {
  metric_map made;
  for (const auto& each : values)
    if (!each.is_text)
      made[each.name] = each.value;
  return made;
}

text_map texts_in(const std::vector<wire::fl_metric>& values) {
  text_map made;
  for (const auto& each : values)
    if (each.is_text)
      made[each.name] = each.text;
  return made;
}

std::string to_json(const settings& values) {
  return printed(json_of(values));
}

std::optional<setting> parse_list(const std::string& json_text) {
  using nlohmann::json;
  const auto items = json::parse(json_text, nullptr, false);
  const auto kind = [](const json& x) {
    return x.is_number() || x.is_null() ? json::value_t::number_float : x.type();
  };
  if (!items.is_array() || std::any_of(items.begin(), items.end(), [&](const json& x) {
        return x.is_structured() || kind(x) != kind(items.front());
      }))
    return std::nullopt;
  return setting_in(items);
}

} // namespace roost::fl
