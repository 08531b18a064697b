#pragma once

#include "runtime/python/binding/values.hpp"

namespace roost::python {

/// In a gang's member: joins, and gives the function with its `Member` bound. Elsewhere, the
/// function.
nb::object as_member(nb::object function, value_reader arguments);

} // namespace roost::python
