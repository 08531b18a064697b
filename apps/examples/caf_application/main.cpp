// A CAF application that hands its heavy and risky work to Roost. An ordinary event-based actor
// requests tasks and calls a Roost actor, without blocking. One task outgrows its memory budget,
// which costs the application one error.

#include <roost/caf.hpp>
#include <roost/roost.hpp>

#include <caf/all.hpp>

#include <iostream>
#include <memory>
#include <vector>

using namespace roost::literals;

namespace {

/// By a sieve, which takes a byte a number.
long count_primes(long below) {
  std::vector<char> composite(below);
  long count = 0;
  for (long n = 2; n < below; ++n) {
    if (composite[n] != 0)
      continue;
    ++count;
    for (long multiple = n * n; multiple < below; multiple += n)
      composite[multiple] = 1;
  }
  return count;
}
ROOST_TASK(count_primes);

struct ledger {
  void add(long count) { counts.push_back(count); }
  [[nodiscard]] std::size_t size() const { return counts.size(); }

  std::vector<long> counts;
};
ROOST_ACTOR(ledger, add, size);

void report(long below, const roost::error& failure) {
  std::cout << "Below " << below << ": ";
  if (const auto* breach = failure.get_if<roost::memory_budget_exceeded>())
    std::cout << "too much for a budget of " << roost::format_size(breach->budget_bytes) << '\n';
  else
    std::cout << failure << '\n';
}

void surveyor(caf::event_based_actor* self, const caf::actor& tasks, const caf::actor& records) {
  const std::vector<long> limits{1'000, 1'000'000, 1'000'000'000, 10'000'000};
  const auto one_less = [=, left = std::make_shared<std::size_t>(limits.size())] {
    if (--*left == 0) // One sender's messages keep their order, so this comes after every "add".
      self->request(records, caf::infinite, "size").then([](std::size_t size) {
        std::cout << "The ledger holds " << size << " results\n";
      });
  };
  for (const long below : limits)
    self->request(tasks, caf::infinite, "count_primes", below)
        .then(
            [=](long count) {
              std::cout << "Below " << below << ": " << count << " primes\n";
              self->send(records, "add", count);
              one_less();
            },
            [=](const caf::error& failure) {
              report(below, roost::from_caf(failure));
              one_less();
            });
}

void run() {
  const auto client = roost::client::local({.workers = 2, .memory = 128_MiB});

  caf::actor_system_config config;
  caf::actor_system system{config};
  system.spawn(surveyor, roost::as_caf_actor(system, client, count_primes),
               roost::as_caf_actor(system, client.spawn<ledger>()));
} // The system waits for the surveyor, and the two bridges end with it.

} // namespace

int main(int argc, char** argv) {
  roost::init(argc, argv); // Before any actor system: in a worker this does not return.
  try {
    run();
  } catch (const std::exception& error) {
    std::cerr << "caf_application: " << error.what() << '\n';
    return 1;
  }
}
