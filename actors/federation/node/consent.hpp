#pragma once

#include "messages/wire/federation.hpp"

#include <roost/fl/privacy.hpp>

namespace roost::fl {

/// Throws `invalid_request` for a value out of range.
void check(const requirements& wanted);

/// What the work adds to `FlHeld.precision`.
double precision_of(const wire::fl_work& work);

/// Why a node's owner does not allow the work, after which the node would have spent `precision`.
/// Empty if it is allowed.
std::string objection_to(const wire::fl_work& work, const requirements& wanted, double precision);

} // namespace roost::fl
