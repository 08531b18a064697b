#include "actors/os/memory/memory_probe.hpp"
#include "actors/os/memory/shared_memory.hpp"
#include "tests/unit/os/support.hpp"

#include <csignal>
#include <cstring>

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

namespace roost::os {
namespace {

void fill(std::span<std::byte> bytes) {
  std::memset(bytes.data(), 1, bytes.size());
}

std::span<std::byte> allocate(std::uint64_t size, int sharing = MAP_PRIVATE) {
  void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  const std::span bytes{static_cast<std::byte*>(start), size};
  fill(bytes);
  return bytes;
}

void touch(std::span<const volatile std::byte> bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += page_size()) [[maybe_unused]]
    const std::byte seen = bytes[at];
}

class MemoryProbe : public process_fixture {
protected:
  /// Returns once `body` has, in a process that then stays.
  void start(const std::function<void()>& body) {
    root_ = fork_to([&] {
      become_subreaper();
      body();
      report();
      linger();
    });
    probe_.emplace(root_);
    await_reports();
  }

  /// Lets the forked side run from `checkpoint` to the next one, or to its end.
  void step() {
    order();
    await_reports();
  }
  void checkpoint() {
    report();
    await_order();
  }

  /// No time passes for the probe unless the test says so.
  std::uint64_t measure(std::uint64_t budget_mib, steady_clock::duration later = {}) {
    now_ += later;
    return probe_->measure(budget_mib * mib, now_);
  }

  /// `size_mib` on top of what a fork of the test program holds.
  [[nodiscard]] testing::Matcher<std::uint64_t> about(std::uint64_t size_mib) const {
    return testing::AllOf(testing::Ge((size_mib - 1) * mib),
                          testing::Le((size_mib + 8) * mib + base_));
  }
  [[nodiscard]] std::uint64_t budget(std::uint64_t size_mib) const {
    return size_mib + base_ / mib;
  }

  std::uint64_t base_ = own_memory_bytes();
  pid_t root_ = 0;
  std::optional<memory_probe> probe_;
  steady_clock::time_point now_ = steady_clock::now();
};

TEST_F(MemoryProbe, CountsTouchedMemoryAndNothingOnceTheRootHasEnded) {
  start([] {
    allocate(64 * mib);
    [[maybe_unused]] const auto* untouched =
        ::mmap(nullptr, 1024 * mib, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  });
  EXPECT_THAT(measure(budget(128)), about(64));
  EXPECT_THAT(measure(32), about(64));
  kill_tree(root_);
  reap(root_);
  EXPECT_EQ(measure(32), 0U);
}

TEST_F(MemoryProbe, AddsUpNewChildrenAndOrphansAtTheNextPoll) {
  start([&] {
    checkpoint();
    reap(fork_to([&] {
      ::setsid();
      for (int count = 0; count < 3; ++count)
        fork_to([&] {
          allocate(32 * mib);
          report();
          linger();
        });
    }));
  });
  EXPECT_LE(measure(budget(64)), base_ + 8 * mib);
  order();
  await_reports(4);
  EXPECT_THAT(measure(budget(64)), about(96));
}

TEST_F(MemoryProbe, CountsForkedPagesOnceUntilTheyAreCopied) {
  start([&] {
    const auto bytes = allocate(64 * mib);
    fork_to(linger);
    fork_to([&] {
      await_order();
      fill(bytes);
      report();
      linger();
    });
  });
  EXPECT_THAT(measure(budget(96)), about(64));
  EXPECT_THAT(measure(budget(96)), about(64));
  step();
  EXPECT_THAT(measure(budget(96), 10s), about(128));
}

TEST_F(MemoryProbe, DoesNotCountABorrowedAddressSpaceTwice) {
  start([] {
    const auto stack = allocate(64 * mib);
    const auto wait = [](void*) -> int { linger(); };
    ::clone(wait, stack.data() + stack.size(), CLONE_VM | SIGCHLD, nullptr);
  });
  ASSERT_EQ(children_of(root_).size(), 1U);
  EXPECT_THAT(measure(budget(96)), about(64));
}

TEST_F(MemoryProbe, NeverBlamesATreeWhoseChildrenComeAndGo) {
  start([&] {
    allocate(64 * mib);
    report();
    for (;;) {
      const pid_t brief = fork_to([] { std::this_thread::sleep_for(1ms); });
      reap(fork_to([] { ::execl("/bin/true", "true", nullptr); }));
      reap(spawn({.program = "true"}).pid);
      reap(brief);
    }
  });
  for (int poll = 0; poll < 400; ++poll)
    ASSERT_LE(measure(budget(72), 1s), budget(72) * mib);
}

TEST_F(MemoryProbe, CountsOwnSharedMappingsOnce) {
  start([&] {
    const auto bytes = allocate(32 * mib, MAP_SHARED);
    static const auto named = mapping::shared(make_memory_file("own", 32 * mib).get(), 0, 32 * mib);
    fill(named.bytes());
    fork_to([&] {
      touch(bytes);
      report();
      linger();
    });
  });
  await_reports();
  EXPECT_THAT(measure(1024), about(64));
  EXPECT_THAT(measure(48), about(64));
}

TEST_F(MemoryProbe, LeavesOutInputsButCatchesGrowthBesideThemAtOnce) {
  const auto store = make_memory_file(store_file_name, 256 * mib);
  start([&] {
    static const auto input = mapping::private_view(store.get(), 0, 256 * mib);
    touch(input.bytes());
    allocate(16 * mib);
    checkpoint();
    fill(input.bytes().first(16 * mib));
    checkpoint();
    allocate(64 * mib);
  });
  EXPECT_THAT(measure(4096), about(16));
  probe_->forget_discount();
  EXPECT_THAT(measure(budget(64)), about(16));
  step();
  EXPECT_THAT(measure(budget(64)), about(32));
  step();
  EXPECT_THAT(measure(budget(64)), about(96));
}

TEST_F(MemoryProbe, CatchesOwnSharedMemoryThatTakesAnInputsPlace) {
  const auto store = make_memory_file(store_file_name, 128 * mib);
  start([&] {
    auto input = mapping::shared(store.get(), 0, 128 * mib);
    fill(input.bytes());
    checkpoint();
    input = {};
    allocate(128 * mib, MAP_SHARED);
  });
  EXPECT_LE(measure(budget(64)), base_ + 8 * mib);
  step();
  EXPECT_THAT(measure(budget(64), 10s), about(128));
}

TEST_F(MemoryProbe, CountsCopiesOfInputPagesInATreeButNoMappedFile) {
  const auto store = make_memory_file(store_file_name, 128 * mib);
  const auto disk = make_unnamed_file(folder());
  ASSERT_EQ(::ftruncate(disk.get(), 64 * mib), 0);
  const auto held_elsewhere = mapping::shared(store.get(), 0, 128 * mib);
  fill(held_elsewhere.bytes());
  start([&] {
    static const auto file = mapping::private_view(disk.get(), 0, 64 * mib);
    static const auto input = mapping::private_view(store.get(), 0, 128 * mib);
    touch(file.bytes());
    fork_to([&] {
      touch(input.bytes());
      fill(input.bytes().first(32 * mib));
      report();
      linger();
    });
    touch(input.bytes());
    fill(input.bytes().first(32 * mib));
  });
  await_reports();
  EXPECT_THAT(measure(budget(48)), about(64));
}

TEST_F(MemoryProbe, FollowsAProcessWhoseFirstThreadHasEnded) {
  start([&] {
    std::thread{[&] {
      allocate(64 * mib);
      eventually([] { return read_file("/proc/self/maps").value_or("").empty(); });
      report();
      linger();
    }}.detach();
    ::syscall(SYS_exit, 0);
  });
  EXPECT_THAT(measure(32), about(64));
}

TEST_F(MemoryProbe, OwnMemoryIncludesChildren) {
  start([] { allocate(64 * mib); });
  EXPECT_THAT(own_memory_bytes(), about(64));
}

} // namespace
} // namespace roost::os
