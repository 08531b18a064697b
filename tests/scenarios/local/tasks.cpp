#include "tests/scenarios/local/tasks.hpp"

#include <csignal>
#include <cstdlib>
#include <iostream>

#include <sys/mman.h>
#include <unistd.h>

namespace roost::scenario {

using namespace literals;

long square(long n) {
  return n * n;
}
ROOST_TASK(square);

long counted_square(long n, const std::string& run_file) {
  note_run(run_file);
  return n * n;
}
ROOST_TASK(counted_square);

long gated(long n, const std::string& run_file, const std::string& gate) {
  note_run(run_file);
  pass_gate(gate);
  return n;
}
ROOST_TASK(gated);

std::string repeated(char letter, std::uint64_t count) {
  return std::string(count, letter);
}
ROOST_TASK(repeated);

long meet(fate end, const std::string& run_file) {
  note_run(run_file);
  switch (end) {
  case fate::throws:
    throw std::domain_error{"the rate is negative"};
  case fate::segfaults:
    return *static_cast<volatile long*>(
        ::mmap(nullptr, sizeof(long), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  case fate::exits_with_3:
    std::cerr << "last words\n";
    std::exit(3); // NOLINT(concurrency-mt-unsafe)
  case fate::eats_memory:
    leak(1_GiB);
    break;
  case fate::stalls:
    break;
  }
  stall();
}
ROOST_TASK(meet);

long meet_with_family(fate end, const std::string& run_file, const std::string& family_file) {
  if (::fork() == 0) {
    static_cast<void>(std::signal(SIGTERM, SIG_IGN));
    if (::fork() == 0)
      ::setsid();
    note_run(family_file);
    stall();
  }
  await_run(family_file, 2);
  return meet(end, run_file);
}
ROOST_TASK(meet_with_family);

} // namespace roost::scenario
