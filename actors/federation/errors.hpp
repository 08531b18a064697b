#pragma once

#include <roost/error.hpp>

#include <fmt/format.h>

#include <system_error>

namespace roost::fl {

/// Throws `invalid_request`.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw error{invalid_request{{}, fmt::format(format, std::forward<Args>(args)...)}};
}

/// Calls the user's code. What it throws becomes `task_failed`, unless it is a roost::error.
template <class Call>
auto users_code(const char* what, const Call& call) {
  try {
    return call();
  } catch (const error&) {
    throw;
  } catch (const std::exception& thrown) {
    throw error{task_failed{{.function = what}, "std::exception", thrown.what()}};
  }
}

/// Turns the errors of system calls into `storage_failed`.
template <class Call>
auto on_disk(const Call& call) {
  try {
    return call();
  } catch (const std::system_error& thrown) {
    throw error{storage_failed{{}, thrown.what()}};
  }
}

} // namespace roost::fl
