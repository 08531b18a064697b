// A user's program, for the tests that watch a client from outside.
// Usage: local_user_program forget-init|keep-busy|print|count|fail FOLDER

#include "tests/scenarios/local/tasks.hpp"

#include <iostream>
#include <numeric>

namespace {

using namespace roost::literals;
using namespace roost::scenario;

void speak() {
  std::cout << "a line from the task\nand an unfinished one";
  std::cerr << "a warning from the task\n";
}
ROOST_TASK(speak);

void say(int number) {
  std::cout << number << '\n';
}
ROOST_TASK(say);

void play(const std::string& part, const std::string& folder) {
  const auto client = roost::client::local({.workers = 2, .store_memory = 16_MiB});
  if (part == "keep-busy") {
    const auto spilled = client.put(std::string(12_MiB, 'a'));
    const auto resident = client.submit(repeated, 'b', 12_MiB);
    resident.wait();
    client.submit(meet_with_family, fate::stalls, folder + "/runs", folder + "/family").get();
  } else if (part == "print") {
    client.submit(speak).get();
    client.run({{"echo", "a line from the command"}}).get();
  } else if (part == "count") {
    std::vector<int> numbers(500);
    std::iota(numbers.begin(), numbers.end(), 0);
    client.gather(client.map(say, numbers));
  } else if (part == "fail") {
    const auto task = client.options({.retries = 1}).submit(meet, fate::throws, folder + "/runs");
    task.wait();
    std::cout << to_string(task.id());
  }
}

} // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments{argv, argv + argc};
  if (arguments.at(1) == "forget-init")
    note_run(arguments.at(2) + "/copies");
  else
    roost::init(argc, argv);
  play(arguments.at(1), arguments.at(2));
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
