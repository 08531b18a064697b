#pragma once

#include "actors/os/process.hpp"

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>

namespace roost::cli {

struct shell_result {
  int status = -1; ///< If it exited.
  int signal = 0;  ///< If it did not.
  std::string out{};
  std::string err{};
  std::uint64_t peak_bytes = 0; ///< Of the largest process that was waited for.
};

/// Runs bash scripts with `roost` on the PATH, in a folder and with a `TMPDIR` of their own. A
/// script can call `await FILE`, also inside its tasks. Every test fails if it leaves a process or
/// a temporary file.
class Shell : public testing::Test {
protected:
  Shell();
  ~Shell() override;

  shell_result run(const std::string& script) { return finish(start(script)); }
  /// The script leads a new process group.
  os::child start(const std::string& script);
  shell_result finish(const os::child& script);

  /// Empty if there is no such file.
  [[nodiscard]] std::string read(const std::string& name) const;
  void write(const std::string& name, const std::string& bytes) const;
  /// Every living process that the scripts started, directly or not.
  [[nodiscard]] std::vector<pid_t> processes() const;
  [[nodiscard]] static bool eventually(const std::function<bool()>& condition);

  std::filesystem::path folder;
};

} // namespace roost::cli
