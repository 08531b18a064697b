#include "actors/os/file_facts.hpp"

#include <cerrno>
#include <cstdint>

#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

namespace roost::os {

std::optional<struct statx> file_facts(int folder, const char* name, int flags) {
  struct statx facts{};
  flags |= AT_NO_AUTOMOUNT;
  if (::syscall(SYS_statx, folder, name, flags | AT_STATX_DONT_SYNC,
                STATX_BASIC_STATS | STATX_BTIME, &facts) == 0)
    return facts;
  struct stat plain{};
  if ((errno != ENOSYS && errno != EPERM) || ::fstatat(folder, name, &plain, flags) != 0)
    return std::nullopt;
  facts.stx_dev_major = major(plain.st_dev);
  facts.stx_dev_minor = minor(plain.st_dev);
  facts.stx_ino = plain.st_ino;
  facts.stx_mode = static_cast<std::uint16_t>(plain.st_mode);
  facts.stx_nlink = static_cast<std::uint32_t>(plain.st_nlink);
  facts.stx_uid = plain.st_uid;
  facts.stx_size = static_cast<std::uint64_t>(plain.st_size);
  facts.stx_blocks = static_cast<std::uint64_t>(plain.st_blocks);
  facts.stx_ctime.tv_sec = plain.st_ctim.tv_sec;
  facts.stx_ctime.tv_nsec = static_cast<std::uint32_t>(plain.st_ctim.tv_nsec);
  return facts;
}

} // namespace roost::os
