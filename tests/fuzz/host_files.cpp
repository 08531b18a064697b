// What /proc and the cgroups say of a host, which sandboxes and old kernels write in their own
// ways. The input holds the files one after another, with a NUL byte between them.

#include "actors/os/memory/host_limits.hpp"
#include "actors/os/procfs.hpp"
#include "tests/fuzz/harness.hpp"

#include <array>
#include <fstream>
#include <unistd.h>

namespace roost::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t ram_kib = 1 << 20;
constexpr std::array host_file_names{"proc/self/cgroup", "proc/self/mountinfo", "c/memory.max",
                                     "c/memory.current", "c/memory.stat",       "c/cpu.max"};

/// A root folder, which goes when the fuzzer ends.
struct scratch_root {
  scratch_root() {
    fs::create_directories(path / "proc/self");
    fs::create_directories(path / "c");
    std::ofstream{path / "proc/meminfo"} << "MemTotal: " << ram_kib << " kB\n";
  }
  scratch_root(const scratch_root&) = delete;
  scratch_root& operator=(const scratch_root&) = delete;
  ~scratch_root() {
    std::error_code left;
    fs::remove_all(path, left);
  }

  fs::path path = fs::temp_directory_path() / ("roost-fuzz-" + std::to_string(::getpid()));
};

} // namespace

std::vector<std::string> seeds() {
  std::string files;
  for (const char* each :
       {"0::/job\n4:memory,cpu:/a:b\n", "1 2 0:3 /job /c rw shared:1 - cgroup2 none rw\n",
        "536870912\n", "4096\n", "active_file 1\nslab_reclaimable 2\n", "150000 100000\n"})
    files += std::string{each} + '\0';
  return {files, "7f00-7f01 rw-s 0 00:1a 3 /dev/shm/a\nPss: 4 kB\nVmFlags: rd dd\n"};
}

void examine(std::string_view input) {
  for (const auto& each : os::detail::mappings_in(input))
    static_cast<void>(os::detail::labelled_number(each.figures, "Pss:"));

  static const scratch_root root;
  auto contents = os::detail::split(input, '\0');
  contents.resize(host_file_names.size());
  for (std::size_t i = 0; i < contents.size(); ++i)
    std::ofstream{root.path / host_file_names.at(i)} << contents[i];
  const auto limit = os::host_memory_bytes(root.path);
  require(limit <= ram_kib * 1024 && os::usable_memory_bytes(root.path) <= limit);
  require(os::host_cpus(root.path) >= 1);
  static_cast<void>(os::cgroup_memory{root.path}.room());
}

} // namespace roost::fuzz
