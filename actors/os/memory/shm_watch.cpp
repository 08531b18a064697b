#include "actors/os/memory/shm_watch.hpp"

#include "actors/os/files.hpp"
#include "actors/os/process_tree.hpp"
#include "actors/os/procfs.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include <sys/inotify.h>
#include <unistd.h>

namespace roost::os {

namespace {

constexpr std::size_t segments_max = 1 << 16;

} // namespace

shm_watch::shm_watch(std::string folder)
    : folder_{std::move(folder)}, events_{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)} {
  if (::inotify_add_watch(events_.get(), folder_.c_str(), IN_CREATE | IN_DELETE | IN_MOVE) < 0)
    events_.reset();
}

void shm_watch::read_events(time_point now) {
  std::array<char, 64 << 10> buffer; // NOLINT(cppcoreguidelines-pro-type-member-init)
  const auto size = events_ ? read_some(events_.get(), buffer).value_or(0) : 0;
  for (std::size_t at = 0; at < size;) {
    inotify_event event{};
    std::memcpy(&event, &buffer.at(at), sizeof event);
    at += sizeof event;
    // Events have been lost, or the table is full: a name may stand for another file by now.
    if (event.len == 0 || appeared_.size() == segments_max)
      appeared_.clear();
    else if (const auto path = folder_ + '/' + &buffer.at(at); (event.mask & IN_CREATE) != 0)
      appeared_[path] = now;
    else
      appeared_.erase(path);
    at += event.len;
  }
}

std::vector<std::string> shm_watch::mapped_by(pid_t root, time_point since) const {
  std::vector<std::string> found;
  if (std::ranges::none_of(appeared_, [&](const auto& each) { return each.second >= since; }))
    return found;
  auto pids = descendants_of(root);
  pids.push_back(root);
  for (const pid_t pid : pids) {
    const auto maps = read_file(detail::proc_path(pid, "maps")).value_or("");
    for (const auto line : detail::split(maps, '\n')) {
      const auto path = line.find('/');
      if (path == std::string_view::npos || line.find(" rw-s ") > path)
        continue;
      const auto known = appeared_.find(std::string{line.substr(path)});
      if (known != appeared_.end() && known->second >= since)
        found.push_back(known->first);
    }
  }
  return found;
}

descriptor delete_if_unused(const std::string& path) {
  descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)};
  // Only a file's sole user gets a write lease. If another opens it meanwhile, the kernel sends a
  // signal, which by default would end this process.
  if (::fcntl(file.get(), F_SETSIG, SIGURG) != 0 || ::fcntl(file.get(), F_SETLEASE, F_WRLCK) != 0)
    return {};
  ::unlink(path.c_str());
  ::fcntl(file.get(), F_SETLEASE, F_UNLCK);
  return file;
}

} // namespace roost::os
