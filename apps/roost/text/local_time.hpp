#pragma once

#include <ctime>

namespace roost::cli {

inline std::tm local_time(std::time_t time) {
  std::tm parts{};
  ::localtime_r(&time, &parts);
  return parts;
}

} // namespace roost::cli
