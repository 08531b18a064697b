#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string_view>

/// Roost's own log, on stderr. It leaves the program's spdlog loggers alone, and works from any
/// thread until the process ends.
namespace roost::log {

enum class level : std::uint8_t { debug, info, warn, error, off };

/// The level that holds unless ROOST_LOG names one. Until this is called, it is `warn`.
void set_default_level(level lowest);
[[nodiscard]] bool enabled(level severity);

/// Writes one line. Control characters are escaped, so that a peer's text cannot forge another.
void write(level severity, std::string_view actor, fmt::string_view format, fmt::format_args args);

template <class... Args>
void debug(std::string_view actor, fmt::format_string<Args...> format, Args&&... args) {
  if (enabled(level::debug))
    write(level::debug, actor, format, fmt::make_format_args(args...));
}

template <class... Args>
void info(std::string_view actor, fmt::format_string<Args...> format, Args&&... args) {
  if (enabled(level::info))
    write(level::info, actor, format, fmt::make_format_args(args...));
}

template <class... Args>
void warn(std::string_view actor, fmt::format_string<Args...> format, Args&&... args) {
  if (enabled(level::warn))
    write(level::warn, actor, format, fmt::make_format_args(args...));
}

template <class... Args>
void error(std::string_view actor, fmt::format_string<Args...> format, Args&&... args) {
  if (enabled(level::error))
    write(level::error, actor, format, fmt::make_format_args(args...));
}

} // namespace roost::log
