#include "actors/channel/log.hpp"

#include "actors/channel/blocked_signals.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <optional>

#include <unistd.h>

namespace roost::log {

namespace {

/// One system call a line, so that the lines of several processes do not mix.
class stderr_sink final : public spdlog::sinks::base_sink<std::mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    const channel::blocked_signals blocked;
    if (::write(STDERR_FILENO, line.data(), line.size()) < 0 && errno == EPIPE)
      discard_sigpipe();
  }

  void flush_() override {}

  static void discard_sigpipe() {
    sigset_t sigpipe;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    const timespec at_once{};
    sigtimedwait(&sigpipe, nullptr, &at_once);
  }
};

spdlog::logger& logger() {
  // Leaked, since a broker's thread may still log while static objects are destroyed.
  static auto* const instance = [] {
    auto* made = new spdlog::logger{"roost", std::make_shared<stderr_sink>()};
    made->set_pattern("%Y-%m-%d %H:%M:%S.%e roost[%P] %l %v");
    made->set_level(spdlog::level::debug);
    return made;
  }();
  return *instance;
}

std::optional<level> level_from_environment() {
  const char* variable = std::getenv("ROOST_LOG"); // NOLINT(concurrency-mt-unsafe)
  if (variable == nullptr || *variable == '\0')
    return std::nullopt;
  constexpr std::array<std::string_view, 5> names{"debug", "info", "warn", "error", "off"};
  for (std::size_t i = 0; i < names.size(); ++i)
    if (names[i] == variable)
      return static_cast<level>(i);
  write(level::warn, "log", "ROOST_LOG={} is ignored: use debug, info, warn, error or off",
        fmt::make_format_args(variable));
  return std::nullopt;
}

std::string escaped(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (c == '\n')
      out += "\\n";
    else if (static_cast<unsigned char>(c) < ' ' || c == '\x7f')
      out += fmt::format("\\x{:02x}", static_cast<int>(c));
    else
      out += c;
  }
  return out;
}

std::atomic<level> default_level{level::warn};

} // namespace

void set_default_level(level lowest) {
  default_level = lowest;
}

bool enabled(level severity) {
  static const auto chosen = level_from_environment();
  return severity >= chosen.value_or(default_level.load(std::memory_order_relaxed));
}

void write(level severity, std::string_view actor, fmt::string_view format, fmt::format_args args) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err, spdlog::level::off};
  const auto line = escaped(std::string{actor} + ": " + fmt::vformat(format, args));
  logger().log(levels.at(static_cast<std::size_t>(severity)), spdlog::string_view_t{line});
}

} // namespace roost::log
