#include "actors/os/memory/tmpfs_files.hpp"

#include "actors/os/file_facts.hpp"
#include "actors/os/files.hpp"
#include "actors/os/procfs.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <csignal>
#include <memory>

#include <dirent.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

namespace roost::os {

namespace {

/// A listing runs on the nanny's only broker thread, and this many take about half a second.
constexpr std::size_t listed_entries_max = 1 << 18;

wall_time time_of(const statx_timestamp& stamp) {
  return wall_time{std::chrono::seconds{stamp.tv_sec} + std::chrono::nanoseconds{stamp.tv_nsec}};
}

dev_t device_of(const struct statx& facts) {
  return makedev(facts.stx_dev_major, facts.stx_dev_minor);
}

std::optional<tmpfs_file> as_own_file(const std::optional<struct statx>& facts, std::string path) {
  static const uid_t user = ::geteuid();
  if (!facts || !S_ISREG(facts->stx_mode) || facts->stx_uid != user)
    return std::nullopt;
  return tmpfs_file{.id = {device_of(*facts), facts->stx_ino},
                    .path = std::move(path),
                    .bytes = facts->stx_blocks * 512,
                    .size = facts->stx_size,
                    .made = (facts->stx_mask & STATX_BTIME) != 0
                                ? std::optional{time_of(facts->stx_btime)}
                                : std::nullopt,
                    .modified = time_of(facts->stx_ctime),
                    .has_name = facts->stx_nlink > 0};
}

bool is_writable_shared(std::string_view mapping) {
  return mapping.substr(mapping.find(' ') + 1).starts_with("rw-s ");
}

} // namespace

file_id file_of_mapping(std::string_view line) {
  // "RANGE PERMISSIONS OFFSET MAJOR:MINOR INODE PATH", with the device in hexadecimal.
  for (int field = 0; field < 3; ++field)
    line.remove_prefix(line.find(' ') + 1);
  const auto take = [&](int base) {
    std::uint64_t number = 0;
    const auto length =
        std::from_chars(line.data(), line.data() + line.size(), number, base).ptr - line.data();
    line.remove_prefix(std::min(static_cast<std::size_t>(length) + 1, line.size()));
    return number;
  };
  const auto high = take(16);
  const auto low = take(16);
  return {makedev(high, low), take(10)};
}

std::chrono::nanoseconds timestamp_lag() {
  timespec tick{};
  ::clock_getres(CLOCK_REALTIME_COARSE, &tick);
  // The coarse clock moves in whole ticks, and is itself updated only once a tick.
  return 2 * std::chrono::nanoseconds{tick.tv_nsec};
}

std::optional<tmpfs_file> own_file_at(const std::string& path) {
  return as_own_file(file_facts(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW), path);
}

tmpfs_mounts::tmpfs_mounts() {
  const std::unique_ptr<FILE, int (*)(FILE*)> table{::setmntent("/proc/self/mounts", "re"),
                                                    ::endmntent};
  mntent entry{};
  std::array<char, 2 * PATH_MAX> buffer{};
  while (table && ::getmntent_r(table.get(), &entry, buffer.data(), buffer.size()) != nullptr) {
    if (std::string_view{entry.mnt_type} != "tmpfs" || ::access(entry.mnt_dir, W_OK) != 0)
      continue;
    const auto facts = file_facts(AT_FDCWD, entry.mnt_dir, 0);
    // A later mount may hide this one.
    if (facts && S_ISDIR(facts->stx_mode) && is_in_memory(entry.mnt_dir) && !has(device_of(*facts)))
      mounts_.push_back({entry.mnt_dir, device_of(*facts)});
  }
}

bool tmpfs_mounts::has(dev_t device) const {
  return std::ranges::find(mounts_, device, &mount::device) != mounts_.end();
}

std::vector<std::uint64_t> tmpfs_mounts::usage() const {
  std::vector<std::uint64_t> used;
  used.reserve(mounts_.size());
  for (const auto& each : mounts_) {
    struct statvfs system{};
    ::statvfs(each.point.c_str(), &system);
    used.push_back((system.f_blocks - system.f_bfree) * system.f_frsize);
  }
  return used;
}

std::vector<tmpfs_file> tmpfs_mounts::recent_files(std::size_t index, wall_time since) const {
  const mount& top = mounts_.at(index);
  std::vector<tmpfs_file> found;
  std::vector<std::pair<std::string, bool>> folders{{top.point, true}};
  for (std::size_t listed = 0; !folders.empty();) {
    const auto [folder, is_recent] = std::move(folders.back());
    folders.pop_back();
    const std::unique_ptr<DIR, int (*)(DIR*)> listing{::opendir(folder.c_str()), ::closedir};
    while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
      if (++listed > listed_entries_max)
        return found;
      const std::string_view name = entry->d_name;
      if (entry->d_type == DT_DIR ? name == "." || name == ".." : !is_recent)
        continue;
      const auto facts = file_facts(::dirfd(listing.get()), entry->d_name, AT_SYMLINK_NOFOLLOW);
      if (!facts || device_of(*facts) != top.device)
        continue;
      const bool changed = time_of(facts->stx_ctime) >= since;
      auto path = (folder + '/').append(name);
      if (S_ISDIR(facts->stx_mode))
        folders.emplace_back(std::move(path), changed);
      else if (auto file = changed ? as_own_file(facts, std::move(path)) : std::nullopt)
        found.push_back(std::move(*file));
    }
  }
  return found;
}

void tmpfs_mounts::add_open_files(pid_t pid, held_files& to) const {
  const auto folder = detail::proc_path(pid, "fd/");
  std::array<char, PATH_MAX> buffer; // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (const int number : detail::numbered_entries(folder)) {
    const auto link = folder + std::to_string(number);
    const auto length = ::readlink(link.c_str(), buffer.data(), buffer.size());
    const std::string_view path{buffer.data(), static_cast<std::size_t>(std::max(length, 0L))};
    if (!path.starts_with('/') || path.starts_with("/memfd:roost-"))
      continue;
    auto file = as_own_file(file_facts(AT_FDCWD, link.c_str(), 0), std::string{path});
    if (!file || !(has(file->id.device) || path.starts_with("/memfd:")))
      continue;
    // The link's permissions are the descriptor's access mode.
    const auto mode = file_facts(AT_FDCWD, link.c_str(), AT_SYMLINK_NOFOLLOW);
    if (!mode || (mode->stx_mode & S_IWUSR) == 0)
      continue;
    auto& held = to[file->id];
    held.file = std::move(*file);
    held.write_only = (mode->stx_mode & S_IRUSR) == 0;
  }
}

void tmpfs_mounts::add_mapped_files(pid_t pid, held_files& to) const {
  const auto held_by = [&](std::string_view mapping) -> held_file* {
    const auto id = is_writable_shared(mapping) ? file_of_mapping(mapping) : file_id{};
    const auto name = mapping.find('/');
    if (!has(id.device) || name == std::string_view::npos)
      return nullptr;
    auto file = own_file_at(std::string{mapping.substr(name)});
    if (!file || file->id != id)
      return nullptr;
    auto& held = to[id];
    held.file = std::move(*file);
    held.mapped = true;
    return &held;
  };
  // `maps` is cheap. `smaps` walks the page tables, so it is read only for a file with holes left.
  bool is_filling = false;
  const auto maps = read_file(detail::proc_path(pid, "maps")).value_or("");
  for (const auto line : detail::split(maps, '\n'))
    if (const auto* held = held_by(line))
      is_filling = is_filling || held->file.bytes < held->file.size;
  const auto smaps = is_filling ? read_file(detail::proc_path(pid, "smaps")).value_or("") : "";
  for (const auto& each : detail::mappings_in(smaps))
    if (auto* held = held_by(each.heading); held != nullptr && !each.is_input())
      held->mapped_bytes += detail::labelled_number(each.figures, "Pss:").value_or(0) * 1024;
}

bool is_being_written(const std::string& path) {
  const descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)};
  // Only a file without writers can be leased for reading, and closing it ends the lease. A writer
  // that comes meanwhile causes a signal, which by default would end this process.
  return ::fcntl(file.get(), F_SETSIG, SIGURG) == 0 &&
         ::fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
}

std::optional<std::uint64_t> bytes_written_by(pid_t pid) {
  const auto text = read_file(detail::proc_path(pid, "io")).value_or("");
  const auto all = detail::labelled_number(text, "wchar:");
  if (!all)
    return std::nullopt;
  // This wraps where a process dirties more pages than it writes bytes. Differences stay right.
  return *all - detail::labelled_number(text, "write_bytes:").value_or(0);
}

} // namespace roost::os
