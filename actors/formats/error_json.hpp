#pragma once

#include <roost/error.hpp>

#include <string>

namespace roost::formats {

/// A JSON object with the error's kind, message and fields; `null` if there is no error.
std::string error_json(const error& failure);

} // namespace roost::formats
