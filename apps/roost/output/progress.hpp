#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace roost::cli {

struct progress {
  std::uint64_t done = 0; ///< Including those that failed.
  std::uint64_t failed = 0;
  std::optional<std::uint64_t> total{};
  std::chrono::duration<double> elapsed{0};
};

/// One line of ASCII, narrower than `columns`.
std::string progress_line(const progress& now, std::size_t columns);

} // namespace roost::cli
