#include "tests/scenarios/federated/federation.hpp"

#include <gtest/gtest.h>

#include <sys/resource.h>

int main(int argc, char** argv) {
  roost::init(argc, argv);
  if (const auto status = roost::scenario::play({argv + 1, argv + argc}))
    return *status;
  const rlimit no_core_dumps{};
  ::setrlimit(RLIMIT_CORE, &no_core_dumps);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
