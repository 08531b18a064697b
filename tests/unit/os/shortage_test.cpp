#include "actors/os/network/sockets.hpp"
#include "actors/os/shortage.hpp"
#include "actors/os/watch_set.hpp"
#include "tests/unit/os/support.hpp"

#include <sys/resource.h>

namespace roost::os {
namespace {

class Shortage : public process_fixture {
protected:
  Shortage() {
    ::getrlimit(RLIMIT_NOFILE, &before_);
    const rlimit lowered{.rlim_cur = 600, .rlim_max = before_.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &lowered);
  }
  ~Shortage() override { ::setrlimit(RLIMIT_NOFILE, &before_); }

  void use_up(descriptor_use use) {
    while (has_descriptors_for(use))
      held.emplace_back(::dup(STDERR_FILENO));
  }

  std::vector<descriptor> held;

private:
  rlimit before_{};
};

TEST_F(Shortage, EachUseLeavesDescriptorsForTheMoreUrgent) {
  const pid_t child = fork_to(linger);
  use_up(descriptor_use::new_worker);
  EXPECT_TRUE(has_descriptors_for(descriptor_use::new_peer));
  use_up(descriptor_use::new_peer);
  EXPECT_TRUE(make_event());
  use_up(descriptor_use::ordinary);
  expect_failure([] { make_event(); }, EMFILE, "the limit is 600");
  const auto loopback = parse_endpoint({"127.0.0.1", 0}).value();
  EXPECT_TRUE(listen_on(loopback));
  use_up(descriptor_use::connection);
  expect_failure([&] { listen_on(loopback); }, EMFILE, "ulimit -n");
  EXPECT_THAT(descendants_of(::getpid()), testing::ElementsAre(child));
}

TEST_F(Shortage, FreeDescriptorsCountWhateverTheirNumbers) {
  use_up(descriptor_use::connection);
  held.erase(held.begin(), held.begin() + 12);
  EXPECT_FALSE(has_descriptors_for(descriptor_use::new_peer));
  held.erase(held.begin());
  EXPECT_TRUE(has_descriptors_for(descriptor_use::new_peer));
}

TEST_F(Shortage, AWatchNeedsNoDescriptorAndGetsNoEventOfAnEarlierOne) {
  watch_set watched;
  std::array events{make_event(), make_event()};
  // UBSan needs a pipe when it first checks a type, so it meets a watch's types beforehand.
  watch_set{}.add(events[0].get(), false, [] {});
  while (descriptor last{::dup(STDERR_FILENO)})
    held.push_back(std::move(last));
  int first_calls = 0;
  int later_calls = 0;
  for (const auto& each : events) {
    signal_event(each.get());
    watched.add(each.get(), false, [&] {
      ++first_calls;
      for (const auto& any : events)
        watched.add(any.get(), false, [&] { ++later_calls; });
    });
  }
  watched.dispatch();
  EXPECT_EQ(first_calls, 1);
  EXPECT_EQ(later_calls, 0);
  watched.dispatch();
  EXPECT_EQ(later_calls, 2);
  watched.clear();
  EXPECT_FALSE(readable(watched.any_ready(), 0));
}

} // namespace
} // namespace roost::os
