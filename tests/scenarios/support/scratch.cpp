#include "tests/scenarios/support/scratch.hpp"

#include "actors/os/files.hpp"
#include "tests/scenarios/support/eventually.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>

#include <unistd.h>

namespace roost::scenario {

namespace fs = std::filesystem;

scratch_folder::scratch_folder() : path_{fs::temp_directory_path() / "roost-scenario-XXXXXX"} {
  if (::mkdtemp(path_.data()) == nullptr)
    throw std::system_error{errno, std::generic_category(), "making " + path_};
}

scratch_folder::~scratch_folder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::vector<std::string> entries_of(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code failure;
  // A folder under /proc may vanish while it is read.
  for (fs::directory_iterator each{folder, failure}; !failure && each != fs::directory_iterator{};
       each.increment(failure))
    names.push_back(each->path().filename());
  std::ranges::sort(names);
  return names;
}

void append_line(const std::string& file, const std::string& line) {
  os::write_all(os::open_file(file, O_WRONLY | O_CREAT | O_APPEND).get(), line + '\n');
}

std::vector<std::string> lines_of(const std::string& file) {
  std::vector<std::string> lines;
  std::ifstream in{file};
  for (std::string line; std::getline(in, line);)
    lines.push_back(line);
  return lines;
}

std::size_t note_run(const std::string& file) {
  append_line(file, std::to_string(::getpid()));
  return runs(file);
}

std::size_t runs(const std::string& file) {
  return lines_of(file).size();
}

pid_t await_run(const std::string& file, std::size_t number) {
  if (!eventually([&] { return runs(file) >= number; }))
    throw std::runtime_error{"run " + std::to_string(number) + " of " + file + " did not come"};
  return std::stoi(lines_of(file).at(number - 1));
}

void open_gate(const std::string& gate) {
  append_line(gate, "open");
}

void pass_gate(const std::string& gate) {
  if (!eventually([&] { return fs::exists(gate); }, 2 * patience))
    throw std::runtime_error{"nobody opened " + gate};
}

void stall() {
  std::this_thread::sleep_for(2 * patience);
  ::_exit(EXIT_FAILURE);
}

} // namespace roost::scenario
