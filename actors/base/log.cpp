#include "actors/base/log.hpp"

#include "actors/base/blocked_signals.hpp"
#include "actors/base/log_capture.hpp"
#include "actors/base/log_json.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <deque>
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
    const blocked_signals blocked;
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

constexpr std::array<std::string_view, 5> level_names{"debug", "info", "warn", "error", "off"};

bool wants_json() {
  static const bool wanted = [] {
    const char* variable = std::getenv("ROOST_LOG_FORMAT"); // NOLINT(concurrency-mt-unsafe)
    return variable != nullptr && std::string_view{variable} == "json";
  }();
  return wanted;
}

spdlog::logger& logger() {
  // Leaked, since a broker's thread may still log while static objects are destroyed.
  static auto* const instance = [] {
    auto* made = new spdlog::logger{"roost", std::make_shared<stderr_sink>()};
    made->set_pattern(wants_json() ? "%v" : "%Y-%m-%d %H:%M:%S.%e roost[%P] %l %v");
    made->set_level(spdlog::level::debug);
    return made;
  }();
  return *instance;
}

std::optional<level> level_from_environment() {
  const char* variable = std::getenv("ROOST_LOG"); // NOLINT(concurrency-mt-unsafe)
  if (variable == nullptr || *variable == '\0')
    return std::nullopt;
  for (std::size_t i = 0; i < level_names.size(); ++i)
    if (level_names[i] == variable)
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

std::int64_t steady_ns() {
  return std::chrono::steady_clock::now().time_since_epoch().count();
}

struct capture {
  static constexpr std::size_t lines_max = 2000;
  static constexpr std::size_t line_bytes_max = 4 << 10;

  std::atomic<bool> started = false;
  std::atomic<bool> has_lines = false;
  std::mutex mutex;
  std::deque<wire::log_piece> lines;

  void add(std::string_view severity, std::string_view line) {
    const std::lock_guard held{mutex};
    if (lines.size() == lines_max)
      lines.pop_front();
    lines.push_back({.time_ns = steady_ns(),
                     .stream = std::string{severity},
                     .bytes = std::string{line.substr(0, line_bytes_max)} + '\n'});
    has_lines = true;
  }
};

capture& captured() {
  static auto* const instance = new capture; // Leaked, like the logger.
  return *instance;
}

} // namespace

void start_capture() {
  captured().started = true;
}

bool has_captured() {
  return captured().has_lines.load(std::memory_order_relaxed);
}

std::vector<wire::log_piece> take_captured() {
  std::vector<wire::log_piece> out;
  if (!has_captured())
    return out;
  auto& kept = captured();
  const std::lock_guard held{kept.mutex};
  const auto now_ns = steady_ns();
  for (auto& line : std::exchange(kept.lines, {})) {
    line.time_ns = now_ns - line.time_ns;
    out.push_back(std::move(line));
  }
  kept.has_lines = false;
  return out;
}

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
  const auto index = static_cast<std::size_t>(severity);
  const auto message = fmt::vformat(format, args);
  auto line = escaped(std::string{actor} + ": " + message);
  if (captured().started)
    captured().add(level_names.at(index), line);
  if (wants_json())
    line = json_line(level_names.at(index), actor, message);
  logger().log(levels.at(index), spdlog::string_view_t{line});
}

} // namespace roost::log
