#include "runtime/executors/command_files.hpp"

#include "actors/os/files.hpp"
#include "actors/os/process.hpp"

#include <fmt/format.h>

namespace roost {

namespace {

error cannot_write(const std::string& path, const std::string& why) {
  return storage_failed{
      {}, fmt::format("cannot write the output to {} on {}: {}", path, os::host_name(), why)};
}

} // namespace

command_files::command_files(const command& what, bool is_first_run) {
  namespace fs = std::filesystem;
  for (std::size_t stream = 0; stream < files_.size(); ++stream) {
    const auto& name = stream == 0 ? what.stdout_file : what.stderr_file;
    if (!name)
      continue;
    const auto path = fs::path{what.directory} / *name;
    paths_[stream] = path;
    // Made anew there, the folder would hide the output on a host that shares no files.
    if (std::error_code unknown; !what.directory.empty() && !fs::exists(what.directory, unknown))
      throw cannot_write(path, "that host has no folder " + what.directory);
    try {
      if (path.has_parent_path())
        fs::create_directories(path.parent_path());
      files_[stream] =
          os::open_file(path, O_WRONLY | O_CREAT | O_APPEND | (is_first_run ? O_TRUNC : 0), 0666);
    } catch (const std::system_error& failure) {
      throw cannot_write(path, failure.code().message());
    }
  }
}

bool command_files::write(bool is_stderr, std::string_view bytes) {
  const std::size_t stream = is_stderr ? 1 : 0;
  if (!files_[stream])
    return false;
  try {
    os::write_all(files_[stream].get(), bytes);
    return true;
  } catch (const std::system_error& failure) {
    throw cannot_write(paths_[stream], failure.code().message());
  }
}

} // namespace roost
