#pragma once

#include <stdexcept>

namespace roost::cli {

inline constexpr int exit_success = 0;
inline constexpr int exit_work_failed = 1;
inline constexpr int exit_wrong_usage = 2;
inline constexpr int exit_no_cluster = 3;

/// A wrong flag or input. Its text is for the user, and leads to `exit_wrong_usage`.
class usage_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace roost::cli
