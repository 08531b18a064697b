#include "actors/federation/conversions.hpp"

#include "actors/base/overloaded.hpp"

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
                              [](const std::string& x) { return entry{.type = text, .text = x}; }},
                   value));
    made.back().name = name;
  }
  return made;
}

std::vector<wire::fl_metric> to_wire(const metric_map& values) {
  std::vector<wire::fl_metric> made;
  for (const auto& [name, value] : values)
    made.push_back({name, value});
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
    else
      made[each.name] = each.text;
  return made;
}

metric_map from_wire(const std::vector<wire::fl_metric>& values) {
  metric_map made;
  for (const auto& each : values)
    made[each.name] = each.value;
  return made;
}

} // namespace roost::fl
