#pragma once

#include "actors/os/descriptor.hpp"

#include <cerrno>
#include <string_view>

/// What the sources of this layer share around system calls.
namespace roost::os::detail {

/// Throws `std::system_error`: "cannot ACTION SUBJECT: reason".
[[noreturn]] void fail(int error, std::string_view action, std::string_view subject = {});

/// Owns the result of a call that makes a descriptor, moved above the standard streams. Throws with
/// `errno` if the call failed.
descriptor adopt(int result, std::string_view action, std::string_view subject = {});

/// Repeats a call for as long as signals interrupt it.
template <class Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR)
    result = call();
  return result;
}

} // namespace roost::os::detail
