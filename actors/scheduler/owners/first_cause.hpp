#pragma once

#include <roost/error.hpp>

#include <cstdint>

namespace roost::scheduler {

/// How likely a member's error is to be the cause of its gang's failure, and not a consequence of
/// another member's. The order of arrival cannot tell: survivors often report first.
enum class standing : std::uint8_t {
  stopped,     ///< The scheduler stopped it.
  consequence, ///< It lost a connection.
  possible,    ///< Any other exception, exit or abort.
  certain,     ///< No other member's end can bring it about.
};

standing standing_of(const error& failure);

} // namespace roost::scheduler
