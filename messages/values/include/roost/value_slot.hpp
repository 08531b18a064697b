#pragma once

#include <array>
#include <cstddef>

namespace roost::detail {

/// Room for one of Cap'n Proto's readers or builders, which keeps its headers out of Roost's.
struct value_slot {
  alignas(void*) std::array<std::byte, 48> bytes;
};

} // namespace roost::detail
