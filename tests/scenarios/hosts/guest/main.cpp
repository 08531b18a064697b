// Usage: hosts_guest CLUSTER_FILE. Runs one task that calls its own shared library.

#include "motto.hpp"

#include <roost/client.hpp>

#include <cstdio>

namespace {
std::string recite() {
  return motto() + (" on " + roost::this_task().worker);
}
ROOST_TASK(recite);
} // namespace

int main(int argc, char** argv) {
  roost::init(argc, argv);
  try {
    std::puts(roost::client::connect(argv[1]).submit(recite).get().c_str());
    return 0;
  } catch (const roost::error& failure) {
    std::printf("%s: %s\n", std::string{failure.kind()}.c_str(), failure.what());
    return 1;
  }
}
