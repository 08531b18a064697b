// POSIX shared memory that a killed task leaves in /dev/shm.

#include "tests/scenarios/local/tasks.hpp"

#include <gmock/gmock.h>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace roost::scenario {
namespace {

void map_segment(const std::string& name) {
  const int file = ::shm_open(name.c_str(), O_RDWR | O_CREAT, 0600);
  if (::ftruncate(file, 4096) != 0 ||
      ::mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) == MAP_FAILED)
    throw std::runtime_error{"cannot map " + name};
  ::close(file);
}

void maps_segments(const std::vector<std::string>& names, const std::string& run_file) {
  std::ranges::for_each(names, map_segment);
  note_run(run_file);
  stall();
}
ROOST_TASK(maps_segments);

TEST(SharedMemory, AKillDeletesOnlyWhatTheTaskMadeAndNobodyElseUses) {
  const scratch_folder files;
  const auto prefix = "/roost-test-" + std::to_string(::getpid());
  const std::vector names{prefix + "-own", prefix + "-given", prefix + "-shared"};
  const auto cluster = client::local({.workers = 1});
  ::close(::shm_open(names[1].c_str(), O_RDWR | O_CREAT, 0600));
  const auto task = cluster.submit(maps_segments, names, files / "runs");
  await_run(files / "runs");
  const int shared = ::shm_open(names[2].c_str(), O_RDONLY, 0);
  task.cancel();
  error_of<cancelled>(task);
  ::close(shared);

  std::vector<bool> were_left;
  were_left.reserve(names.size());
  for (const auto& name : names)
    were_left.push_back(::shm_unlink(name.c_str()) == 0);
  EXPECT_THAT(were_left, testing::ElementsAre(false, true, true));
}

} // namespace
} // namespace roost::scenario
