#include "apps/roost/output/spool_file.hpp"

#include "actors/os/files.hpp"
#include "apps/roost/text/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace roost::cli {

std::string spool_directory() {
  if (const char* chosen = std::getenv("TMPDIR"); chosen != nullptr && *chosen != '\0')
    return chosen;
  struct statfs status{};
  const bool in_memory = ::statfs("/tmp", &status) == 0 && status.f_type == TMPFS_MAGIC;
  return in_memory && ::access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

void spool_file::write(std::uint64_t offset, std::string_view bytes) {
  try {
    if (!file_)
      file_ = os::make_unnamed_file(directory_);
    os::write_at(file_.get(), offset, std::as_bytes(std::span{bytes}));
  } catch (const std::system_error& failure) {
    fail(failure.code().value());
  }
}

void spool_file::read(std::uint64_t offset, std::span<char> into) const {
  while (file_ && !into.empty()) {
    const auto size = TEMP_FAILURE_RETRY(
        ::pread(file_.get(), into.data(), into.size(), static_cast<off_t>(offset)));
    if (size < 0)
      fail(errno);
    if (size == 0)
      break;
    into = into.subspan(static_cast<std::size_t>(size));
    offset += static_cast<std::uint64_t>(size);
  }
  std::ranges::fill(into, '\0');
}

void spool_file::discard(std::uint64_t offset, std::uint64_t size) const {
  ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
              static_cast<off_t>(size));
}

void spool_file::fail(int code) const {
  throw spool_error{
      fmt::format("cannot keep output in '{}' until its turn: {}; set TMPDIR to a directory with "
                  "room",
                  printable(directory_), system_reason(code))};
}

} // namespace roost::cli
