#pragma once

#include "actors/os/descriptor.hpp"

#include <cstdint>

namespace roost::os {

/// A TCP port for a library that must bind by itself. The kernel never hands it out, since it lies
/// outside the ephemeral range, and no other Roost process takes it while `lock` is open.
struct spare_port {
  std::uint16_t number = 0; ///< 0 if none is left.
  descriptor lock{};
};

spare_port lock_spare_port();

} // namespace roost::os
