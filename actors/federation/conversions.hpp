#pragma once

#include "messages/wire/federation.hpp"

#include <roost/fl/app.hpp>

namespace roost::fl {

std::vector<wire::fl_setting> to_wire(const settings& values);
std::vector<wire::fl_metric> to_wire(const metric_map& values);
settings from_wire(const std::vector<wire::fl_setting>& values);
metric_map from_wire(const std::vector<wire::fl_metric>& values);

} // namespace roost::fl
