#pragma once

#include <roost/fl/app.hpp>

#include <nlohmann/json.hpp>

namespace roost::fl {

nlohmann::json json_of(const settings& values);
nlohmann::json json_of(const setting& value);
/// JSON has no NaN, so null stands for it. A list takes the one type that fits all its items.
setting setting_in(const nlohmann::json& value);
/// Replaces bytes that are not UTF-8.
std::string printed(const nlohmann::json& document, int indent = -1);

} // namespace roost::fl
