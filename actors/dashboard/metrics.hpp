#pragma once

#include "messages/wire/observation.hpp"
#include "messages/wire/protocol.hpp"

namespace roost::dashboard {

/// Past so many functions, the rest share one label.
inline constexpr std::size_t function_labels_max = 100;

/// In Prometheus's text format. Nannies and jobs come and go, so no label names one.
std::string metrics(const wire::progress& progress, const wire::status& status);

} // namespace roost::dashboard
