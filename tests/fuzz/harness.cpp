#include "tests/fuzz/harness.hpp"

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <sys/mman.h>
#include <unistd.h>

namespace roost::fuzz {

void require(bool condition, std::source_location where) {
  if (condition)
    return;
  std::fprintf(stderr, "%s:%u: this does not hold\n", where.file_name(), where.line());
  std::abort();
}

std::string project_file(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream{ROOT "/" + path, std::ios::binary}.rdbuf();
  require(bytes.good());
  return bytes.str();
}

std::string as_file(std::string_view bytes) {
  static const int file = ::memfd_create("input", MFD_CLOEXEC);
  require(::ftruncate(file, 0) == 0 &&
          ::pwrite(file, bytes.data(), bytes.size(), 0) == static_cast<ssize_t>(bytes.size()));
  return "/proc/self/fd/" + std::to_string(file);
}

} // namespace roost::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer names these.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  if (const char* corpus = std::getenv("ROOST_FUZZ_CORPUS")) {
    int number = 0;
    for (const auto& seed : roost::fuzz::seeds())
      std::ofstream{corpus + ("/seed-" + std::to_string(++number)), std::ios::binary} << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  roost::fuzz::examine({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
