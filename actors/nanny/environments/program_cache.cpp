#include "actors/nanny/environments/program_cache.hpp"

#include "actors/os/process.hpp"

#include "actors/store/program_bundle.hpp"

#include <algorithm>
#include <sys/stat.h>
#include <unistd.h>

namespace roost::nanny {

namespace fs = std::filesystem;

namespace {
constexpr std::size_t programs_max = 32;
} // namespace

program_cache::program_cache(const fs::path& local_directory)
    : root_{fs::absolute(local_directory) / ("roost-programs-v1-" + std::to_string(::geteuid()))} {}

/// Programs found here are run, so the directory must be one that no other user can write to.
void program_cache::make_root() const {
  if (::mkdir(root_.c_str(), 0700) != 0 && errno != EEXIST)
    throw std::system_error{errno, std::generic_category(), "creating " + root_.string()};
  struct stat facts{};
  if (::lstat(root_.c_str(), &facts) != 0 || !S_ISDIR(facts.st_mode) ||
      facts.st_uid != ::geteuid() || (facts.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    throw error{environment_failed{{},
                                   root_.string() + " is not a directory that only this user can "
                                                    "write; remove it, or choose another "
                                                    "--local-directory"}};
}

std::optional<worker_program> program_cache::find(const std::string& name) const {
  make_root();
  const auto home = root_ / name;
  std::error_code absent;
  const fs::directory_iterator executable{home / "bin", absent};
  if (executable == fs::directory_iterator{})
    return std::nullopt;
  fs::last_write_time(home, fs::file_time_type::clock::now(), absent);
  return worker_program{.path = executable->path(),
                        .arguments = {executable->path()},
                        .library_directory = fs::exists(home / "lib") ? home / "lib" : ""};
}

void program_cache::add(const std::string& name, std::span<const std::byte> bundle) const {
  make_root();
  std::error_code ignored; // Another nanny may be changing the cache at the same time.
  std::vector<std::pair<fs::file_time_type, fs::path>> present;
  for (const auto& entry : fs::directory_iterator{root_})
    present.emplace_back(entry.last_write_time(ignored), entry.path());
  std::ranges::sort(present, std::greater{});
  for (; present.size() >= programs_max; present.pop_back())
    fs::remove_all(present.back().second, ignored);

  const auto unfinished = root_ / ("unpacking-" + std::to_string(os::random_number()));
  try {
    unpack_program(name, bundle, unfinished);
  } catch (...) {
    fs::remove_all(unfinished, ignored);
    throw;
  }
  if (!find(name)) {
    fs::remove_all(root_ / name, ignored); // A cleaner of old files may have left part of it.
    fs::rename(unfinished, root_ / name, ignored);
  }
  fs::remove_all(unfinished, ignored);
}

} // namespace roost::nanny
