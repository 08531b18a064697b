#pragma once

#include <roost/fl/run.hpp>

namespace roost::fl {

/// With the defaults filled in. Throws `invalid_request` for a wrong value, or for options that
/// exclude each other.
link_options checked(link_options options);

/// For the audit log.
settings summary_of(const link_options& options);

} // namespace roost::fl
