#include "actors/worker/gang/checkpoint_directory.hpp"

#include "actors/os/files.hpp"
#include "actors/os/procfs.hpp"

#include <roost/error.hpp>
#include <roost/value_reader.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <sys/file.h>
#include <thread>
#include <unistd.h>

namespace roost {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

namespace {

constexpr const char* marker_name = "roost-checkpoints";
/// Tells a checkpoint that has lost a file from one that never had it.
constexpr const char* complete_name = "complete";
constexpr std::string_view marker_text = "format 1\n";
/// A gang that has just ended, or is being cancelled, lets go within this time.
constexpr auto claim_patience = 3s;

error directory_failed(const fs::path& path, const std::system_error& cause) {
  return storage_failed{
      {}, fmt::format("the checkpoint directory {}: {}", path.string(), cause.what())};
}

void require_format(const fs::path& path, const std::string& marker) {
  if (!marker.starts_with("format ") || !marker.ends_with('\n'))
    throw error{storage_failed{
        {}, (path / marker_name).string() + " is damaged; delete it, and Roost writes it again"}};
  if (marker != marker_text)
    throw error{version_mismatch{{},
                                 "format 1",
                                 marker.substr(0, std::min<std::size_t>(marker.find('\n'), 40)),
                                 "the checkpoint directory " + path.string()}};
}

} // namespace

os::descriptor checkpoint_directory::claim(const fs::path& path) try {
  fs::create_directories(path);
  if (!fs::exists(path / marker_name))
    os::write_file_atomically(path / marker_name, marker_text, 0666);
  require_format(path, os::read_file(path / marker_name).value_or(""));
  auto marker = os::open_file(path / marker_name, O_RDWR);
  // Some cluster file systems have no locks, and say so with another error.
  for (auto waited = 0ms; ::flock(marker.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
       waited += 10ms) {
    if (waited >= claim_patience)
      throw error{invalid_request{
          {},
          fmt::format("another gang keeps its checkpoints in {}; wait for it, or give this "
                      "one a directory of its own",
                      path.string())}};
    std::this_thread::sleep_for(10ms);
  }
  return marker;
} catch (const std::system_error& cause) {
  throw directory_failed(path, cause);
}

checkpoint_directory::checkpoint_directory(fs::path path) : path_{std::move(path)} {
  const auto marker = os::read_file(path_ / marker_name);
  if (!marker)
    throw error{invalid_request{
        {},
        fmt::format("this member's host does not have the checkpoint directory {}; it must "
                    "be on a file system that the client and all hosts share",
                    path_.string())}};
  require_format(path_, *marker);
}

fs::path checkpoint_directory::folder_of(const checkpoint_name& name) const {
  return path_ / fmt::format("checkpoint-{}-of-run-{:x}-size-{}", name.number, name.run, name.size);
}

fs::path checkpoint_directory::file_of(const checkpoint_name& name, std::uint32_t rank) const {
  return folder_of(name) / fmt::format("rank-{}", rank);
}

/// The latest first.
std::vector<checkpoint_name> checkpoint_directory::list() const try {
  std::vector<checkpoint_name> all;
  for (const auto& entry : fs::directory_iterator{path_}) {
    const std::string folder = entry.path().filename();
    const auto words = os::detail::split(folder, '-');
    if (words.size() != 7)
      continue;
    checkpoint_name name;
    std::from_chars(words[1].begin(), words[1].end(), name.number);
    std::from_chars(words[4].begin(), words[4].end(), name.run, 16);
    std::from_chars(words[6].begin(), words[6].end(), name.size);
    if (folder_of(name) == entry.path() && name.size > 0)
      all.push_back(name);
  }
  std::ranges::sort(all, std::greater{}, &checkpoint_name::number);
  return all;
} catch (const std::system_error& cause) {
  throw directory_failed(path_, cause);
}

checkpoint_name checkpoint_directory::latest_complete() const {
  for (const auto& name : list()) {
    std::uint32_t present = 0;
    while (present < name.size && ::access(file_of(name, present).c_str(), F_OK) == 0)
      ++present;
    if (present == name.size || ::access((folder_of(name) / complete_name).c_str(), F_OK) == 0)
      return name;
  }
  return {};
}

std::uint64_t checkpoint_directory::highest_number() const {
  const auto all = list();
  return all.empty() ? 0 : all.front().number;
}

std::string checkpoint_directory::read(const checkpoint_name& name, std::uint32_t rank) const {
  auto state = os::read_file(file_of(name, rank)).value_or("");
  try {
    static_cast<void>(value_decoder{std::as_bytes(std::span{state})}.root());
  } catch (const error&) {
    throw error{storage_failed{{},
                               fmt::format("the checkpoint's file {} is missing or damaged; put it "
                                           "back, or delete its folder to start without it",
                                           file_of(name, rank).string())}};
  }
  return state;
}

void checkpoint_directory::write(const checkpoint_name& name, std::uint32_t rank,
                                 std::span<const std::byte> state) const try {
  fs::create_directory(folder_of(name));
  os::draft file{file_of(name, rank), 0666};
  os::write_at(file.get(), 0, state);
  file.publish();
  ::fsync(os::open_file(path_, O_RDONLY | O_DIRECTORY).get());
  const auto complete = latest_complete();
  if (complete.number == name.number)
    os::open_file(folder_of(name) / complete_name, O_WRONLY | O_CREAT, 0666);
  std::error_code ignored; // Other members delete the same.
  for (const auto& each : list())
    if (each.number < complete.number)
      fs::remove_all(folder_of(each), ignored);
} catch (const std::system_error& cause) {
  throw directory_failed(path_, cause);
}

} // namespace roost
