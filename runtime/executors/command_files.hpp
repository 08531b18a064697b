#pragma once

#include "actors/os/descriptor.hpp"

#include <roost/command.hpp>

#include <array>

namespace roost {

/// The files that a command's output goes to, if it names any.
class command_files {
public:
  /// Opens them, and in the task's first run empties them. Throws `storage_failed`.
  command_files(const command& what, bool is_first_run);

  /// False if the stream has no file. Throws `storage_failed`.
  bool write(bool is_stderr, std::string_view bytes);

private:
  std::array<std::string, 2> paths_;
  std::array<os::descriptor, 2> files_;
};

} // namespace roost
