#pragma once

#include <roost/error.hpp>

#include <string>

namespace roost::cli {

/// A JSON object with the error's kind, message and fields.
std::string error_json(const error& failure);

} // namespace roost::cli
