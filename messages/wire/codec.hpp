#pragma once

#include <roost/error.hpp>
#include <roost/ids.hpp>

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// Each schema's header adds, for its root structs:
//   void encode(const T&, std::string& out);   appends one Cap'n Proto message
//   bool decode(std::string_view, T&);         false for bytes that are not one; any alignment

namespace roost::wire {

template <class Root>
std::string encoded(const Root& message) {
  std::string out;
  encode(message, out);
  return out;
}

} // namespace roost::wire
