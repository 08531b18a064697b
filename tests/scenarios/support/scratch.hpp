#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

// Files through which a test watches and steers its tasks without relying on Roost.

namespace roost::scenario {

/// A temporary folder. Declare it before the cluster that uses it.
class scratch_folder {
public:
  scratch_folder();
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder();

  [[nodiscard]] const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + '/' + std::string{name}; }

private:
  std::string path_;
};

/// The names in a folder, sorted.
std::vector<std::string> entries_of(const std::string& folder);

/// Any number of processes may append to one file at once.
void append_line(const std::string& file, const std::string& line);
/// None if the file does not exist.
std::vector<std::string> lines_of(const std::string& file);

/// Appends the caller's process id to a run file, and returns how many runs it now holds.
std::size_t note_run(const std::string& file);
std::size_t runs(const std::string& file);
/// Waits for that run, counting from 1, and gives its process. Throws if it does not come.
pid_t await_run(const std::string& file, std::size_t number = 1);

void open_gate(const std::string& gate);
/// Waits until the gate is open. Throws if it stays shut for longer than any test waits.
void pass_gate(const std::string& gate);
/// Waits to be killed, and gives up in the end so that a failed test leaves nothing behind.
[[noreturn]] void stall();

} // namespace roost::scenario
