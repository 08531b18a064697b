#include "actors/os/shared_memory.hpp"

#include "actors/os/system_call.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace roost::os {

using detail::fail;

namespace {

[[noreturn]] void fail_on_bytes(int error, std::string_view action, std::uint64_t size) {
  fail(error, action, std::to_string(size) + " bytes of shared memory");
}

std::span<std::byte> map(int fd, std::uint64_t offset, std::uint64_t size, int flags) {
  if (size == 0)
    return {};
  void* start =
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, static_cast<off_t>(offset));
  if (start == MAP_FAILED)
    fail_on_bytes(errno, "map", size);
  return {static_cast<std::byte*>(start), size};
}

} // namespace

std::size_t page_size() {
  return static_cast<std::size_t>(::getpagesize());
}

descriptor make_memory_file(const char* name, std::uint64_t size) {
  descriptor file = detail::adopt(::memfd_create(name, MFD_CLOEXEC), "make the memory file", name);
  if (size > 0 && ::ftruncate(file.get(), static_cast<off_t>(size)) < 0)
    fail_on_bytes(errno, "reserve", size);
  return file;
}

std::string shared_path(int fd) {
  return "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(fd);
}

void punch_hole(int fd, std::uint64_t offset, std::uint64_t size) {
  const auto punch = [&] {
    return ::fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
                       static_cast<off_t>(size));
  };
  if (size > 0 && detail::uninterrupted(punch) < 0)
    fail_on_bytes(errno, "free", size);
}

mapping mapping::shared(int fd, std::uint64_t offset, std::uint64_t size) {
  return mapping{map(fd, offset, size, MAP_SHARED)};
}

mapping mapping::private_view(int fd, std::uint64_t offset, std::uint64_t size) {
  return mapping{map(fd, offset, size, MAP_PRIVATE | MAP_NORESERVE)};
}

mapping& mapping::operator=(mapping&& other) noexcept {
  mapping taken{std::move(other)};
  std::swap(bytes_, taken.bytes_);
  return *this;
}

mapping::~mapping() {
  if (!bytes_.empty())
    ::munmap(bytes_.data(), bytes_.size());
}

} // namespace roost::os
