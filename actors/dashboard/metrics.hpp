#pragma once

#include "messages/wire/observation.hpp"
#include "messages/wire/protocol.hpp"

#include <roost/fl/run.hpp>

namespace roost::dashboard {

inline constexpr const char* metrics_type = "text/plain; version=0.0.4; charset=utf-8";

/// The most functions that get a label of their own. The rest share one.
inline constexpr std::size_t function_labels_max = 100;

/// In Prometheus's text format. Nannies and jobs come and go, so no label names one.
std::string metrics(const wire::progress& progress, const wire::status& status);
std::string metrics(const fl::run_status& run);

} // namespace roost::dashboard
