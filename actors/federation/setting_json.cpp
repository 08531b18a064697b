#include "actors/federation/setting_json.hpp"

#include <algorithm>
#include <cmath>

namespace roost::fl {

using nlohmann::json;

json json_of(const setting& value) {
  return std::visit([](const auto& each) { return json(each); }, value);
}

json json_of(const settings& values) {
  auto object = json::object();
  for (const auto& [name, value] : values)
    object[name] = json_of(value);
  return object;
}

setting setting_in(const json& value) {
  const auto real = [](const json& x) { return x.is_number() ? x.get<double>() : std::nan(""); };
  if (value.is_boolean())
    return value.get<bool>();
  if (value.is_number_integer())
    return value.get<std::int64_t>();
  if (value.is_string())
    return value.get<std::string>();
  if (!value.is_array())
    return real(value);
  const auto all = [&](auto is_one) { return std::all_of(value.begin(), value.end(), is_one); };
  if (all([](const json& x) { return x.is_number_integer(); }))
    return value.get<std::vector<std::int64_t>>();
  if (all([](const json& x) { return x.is_boolean(); }))
    return value.get<std::vector<bool>>();
  if (all([](const json& x) { return x.is_string(); }))
    return value.get<std::vector<std::string>>();
  std::vector<double> reals(value.size());
  std::transform(value.begin(), value.end(), reals.begin(), real);
  return reals;
}

std::string printed(const json& document, int indent) {
  return document.dump(indent, ' ', false, json::error_handler_t::replace);
}

} // namespace roost::fl
