#include "apps/roost/input/line_source.hpp"

#include "apps/roost/input/substitution.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

namespace roost::cli {
namespace {

constexpr std::size_t block_bytes = 64 << 10;
constexpr off_t counted_bytes_max = 32 << 20;

} // namespace

line_source::line_source(const std::string& path)
    : name_{path == "-" ? "standard input" : "'" + printable(path) + "'"}, lines_{name_},
      buffer_(block_bytes), file_{path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                              : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)} {
  if (!file_)
    refuse(errno);
  struct stat status{};
  if (::fstat(file_.get(), &status) == 0 && S_ISDIR(status.st_mode))
    throw usage_error{fmt::format("--each: {} is a directory, not a list; for a task a file, use: "
                                  "find DIRECTORY -type f | roost run --each - -- COMMAND",
                                  name_)};
}

std::optional<std::string> line_source::next() {
  auto line = lines_.next();
  // One read a call, so that an endless run of blank lines does not hold up the caller.
  if (!line && !lines_.input_ended() && wait({})) {
    const auto size = ::read(file_.get(), buffer_.data(), buffer_.size());
    if (size > 0)
      lines_.feed({buffer_.data(), static_cast<std::size_t>(size)});
    else if (size == 0)
      lines_.end_input();
    else if (errno != EINTR && errno != EAGAIN)
      refuse(errno);
    line = lines_.next();
  }
  number_ += line ? 1 : 0;
  ended_ = !line && lines_.input_ended();
  return line;
}

std::vector<std::string> line_source::arguments(const std::vector<std::string>& pattern,
                                                const std::string& input) const {
  return substitute(pattern, input, number_);
}

bool line_source::wait(std::chrono::milliseconds limit) const {
  pollfd input{.fd = file_.get(), .events = POLLIN, .revents = 0};
  return ::poll(&input, 1, static_cast<int>(limit.count())) > 0;
}

std::optional<std::uint64_t> line_source::count() {
  struct stat status{};
  if (::fstat(file_.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_size > counted_bytes_max)
    return std::nullopt;
  line_splitter ahead{name_};
  std::uint64_t lines = 0;
  try {
    for (off_t offset = ::lseek(file_.get(), 0, SEEK_CUR); !ahead.input_ended();) {
      const auto size = ::pread(file_.get(), buffer_.data(), buffer_.size(), offset);
      if (size < 0)
        return std::nullopt;
      if (size == 0)
        ahead.end_input();
      ahead.feed({buffer_.data(), static_cast<std::size_t>(size)});
      offset += size;
      while (ahead.next())
        ++lines;
    }
  } catch (const usage_error&) {
    return lines; // `next` stops at the same line, and says why.
  }
  return lines;
}

bool line_source::is_terminal() const {
  return ::isatty(file_.get()) == 1;
}

void line_source::refuse(int code) const {
  throw usage_error{fmt::format("--each: cannot read {}: {}", name_, system_reason(code))};
}

} // namespace roost::cli
