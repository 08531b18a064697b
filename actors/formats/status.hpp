#pragma once

#include <roost/status.hpp>

namespace roost::wire {
struct status;
} // namespace roost::wire

namespace roost::formats {

/// The scheduler's answer in the form that users get. Every other form is made from this one.
cluster_status status_from(const wire::status& told);

/// What `roost status --json` prints.
std::string status_json(const cluster_status& cluster);

} // namespace roost::formats
