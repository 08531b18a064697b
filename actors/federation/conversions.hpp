#pragma once

#include "messages/wire/federation.hpp"

#include <roost/fl/app.hpp>

#include <optional>

namespace roost::fl {

std::vector<wire::fl_setting> to_wire(const settings& values);
std::vector<wire::fl_metric> to_wire(const metric_map& values, const text_map& texts);
settings from_wire(const std::vector<wire::fl_setting>& values);
metric_map from_wire(const std::vector<wire::fl_metric>& values);
text_map texts_in(const std::vector<wire::fl_metric>& values);

std::string to_json(const settings& values);
/// Reads a JSON list of numbers, of texts or of bools. Nothing for any other text.
std::optional<setting> parse_list(const std::string& json_text);

} // namespace roost::fl
