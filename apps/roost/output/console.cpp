#include "apps/roost/output/console.hpp"

#include "apps/roost/text/text.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

namespace roost::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto draw_interval = 100ms;
/// The next program of a pipeline may print to the same terminal. It gets this long to do so.
constexpr auto pipeline_pause = 200ms;

/// Returns zero, or the `errno` of a failed write.
int write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto size = ::write(descriptor, bytes.data(), bytes.size());
    if (size >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(size));
    } else if (errno == EAGAIN) {
      pollfd output{.fd = descriptor, .events = POLLOUT, .revents = 0};
      ::poll(&output, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

struct stat status_of(int descriptor) {
  struct stat status{};
  ::fstat(descriptor, &status);
  return status;
}

bool same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool terminal_can_erase() {
  const char* type = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) == 1 && (type == nullptr || std::string_view{type} != "dumb");
}

bool in_background() {
  const auto foreground = ::tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != ::getpgrp();
}

std::size_t terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

} // namespace

console_error::console_error(stream which, int code)
    : std::runtime_error{fmt::format("cannot write to standard {}: {}",
                                     which == stream::out ? "output" : "error",
                                     system_reason(code))},
      code_{code} {}

bool console_error::reader_left() const {
  return code_ == EPIPE;
}

console::console()
    : can_show_progress_{terminal_can_erase()},
      out_is_pipe_{S_ISFIFO(status_of(STDOUT_FILENO).st_mode)},
      out_joins_err_{same_file(status_of(STDOUT_FILENO), status_of(STDERR_FILENO))} {}

console::~console() {
  erase_progress();
}

void console::write(stream to, std::string_view bytes) {
  const std::scoped_lock lock{mutex_};
  if (muted_ || bytes.empty())
    return;
  if (to == stream::err || out_joins_err_) {
    erase_progress();
    in_mid_line_ = bytes.back() != '\n';
  } else if (out_is_pipe_) {
    erase_progress();
    piped_in_mid_line_ = bytes.back() != '\n';
  }
  if (const int code = write_all(to == stream::out ? STDOUT_FILENO : STDERR_FILENO, bytes))
    throw console_error{to, code};
  if (to == stream::out && out_is_pipe_)
    next_draw_ = clock::now() + pipeline_pause;
}

void console::say(std::string_view message) {
  const std::scoped_lock lock{mutex_};
  if (!muted_)
    say_unlocked(message);
}

void console::sign_off(std::string_view message) {
  const std::scoped_lock lock{mutex_};
  erase_progress();
  if (!message.empty())
    say_unlocked(message);
}

void console::say_unlocked(std::string_view message) {
  erase_progress();
  write_all(STDERR_FILENO,
            fmt::format("{}roost: {}\n", std::exchange(in_mid_line_, false) ? "\n" : "", message));
}

void console::check_reader() {
  pollfd output{.fd = STDOUT_FILENO, .events = 0, .revents = 0};
  if (::poll(&output, 1, 0) > 0 && (output.revents & POLLERR) != 0)
    throw console_error{stream::out, EPIPE};
}

void console::show(const progress& now) {
  if (!can_show_progress_)
    return;
  const std::scoped_lock lock{mutex_};
  const auto time = clock::now();
  const bool just_erased = !progress_shown_ && !out_is_pipe_;
  if (muted_ || in_mid_line_ || piped_in_mid_line_ || (time < next_draw_ && !just_erased) ||
      in_background())
    return;
  write_all(STDERR_FILENO, fmt::format("\r{}\x1b[K", progress_line(now, terminal_columns())));
  progress_shown_ = true;
  next_draw_ = time + draw_interval;
}

void console::erase_progress() {
  if (std::exchange(progress_shown_, false))
    write_all(STDERR_FILENO, "\r\x1b[K");
}

} // namespace roost::cli
