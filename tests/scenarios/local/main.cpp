#include <roost/client.hpp>

#include <gtest/gtest.h>

#include <sys/resource.h>

int main(int argc, char** argv) {
  roost::init(argc, argv);
  const rlimit no_core_dumps{};
  ::setrlimit(RLIMIT_CORE, &no_core_dumps);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
