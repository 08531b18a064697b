// What a task changes in its process, the next task does not find.

#include "tests/scenarios/local/tasks.hpp"

#include <gmock/gmock.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <set>
#include <sys/stat.h>
#include <sys/time.h>
#include <thread>
#include <unistd.h>

namespace roost::scenario {
namespace {

using namespace testing;

// NOLINTBEGIN(concurrency-mt-unsafe): the tasks are meant to be careless.

std::map<std::string, std::string> settings_of_worker() {
  struct stat output{};
  ::fstat(STDOUT_FILENO, &output);
  const auto handler_of = [](int signal) {
    struct sigaction action{};
    ::sigaction(signal, nullptr, &action);
    return std::to_string(reinterpret_cast<std::uintptr_t>(action.sa_handler));
  };
  sigset_t blocked;
  ::pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  itimerval alarm{};
  ::getitimer(ITIMER_REAL, &alarm);
  const auto mask = ::umask(0);
  ::umask(mask);
  std::string variables;
  for (const auto& each : std::set<std::string>{
           environ, std::ranges::find(environ, std::unreachable_sentinel, nullptr)})
    variables += each + '\n';
  return {{"process", std::to_string(::getpid())},
          {"folder", std::filesystem::current_path()},
          {"variables", variables},
          {"output", std::to_string(output.st_ino)},
          {"replaced handler", handler_of(SIGUSR1)},
          {"removed handler", handler_of(SIGUSR2)},
          {"new handler", handler_of(SIGRTMAX)},
          {"ignored signal", handler_of(SIGRTMAX - 1)},
          {"blocked", std::to_string(sigismember(&blocked, SIGTERM))},
          {"alarm", std::to_string(alarm.it_value.tv_sec)},
          {"umask", std::to_string(mask)}};
}
ROOST_TASK(settings_of_worker);

std::map<std::string, std::string> changes_every_setting(const std::string& folder) {
  std::filesystem::current_path(folder);
  ::setenv("LEFT", "1", 1);
  ::unsetenv("PATH");
  ::dup2(STDIN_FILENO, STDOUT_FILENO);
  static_cast<void>(std::signal(SIGUSR1, [](int) {}));
  static_cast<void>(std::signal(SIGUSR2, SIG_DFL));
  static_cast<void>(std::signal(SIGRTMAX, [](int) {}));
  static_cast<void>(std::signal(SIGRTMAX - 1, SIG_IGN));
  sigset_t terminate;
  sigemptyset(&terminate);
  sigaddset(&terminate, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &terminate, nullptr);
  ::alarm(600);
  ::umask(0137);
  return settings_of_worker();
}
ROOST_TASK(changes_every_setting);

/// Returns whether it found a change.
bool seldom_wanders(long n) {
  const bool found = std::getenv("LEFT") != nullptr || std::filesystem::current_path() == "/";
  if (n % 97 == 50)
    std::filesystem::current_path("/");
  if (n % 97 == 96)
    ::setenv("LEFT", "1", 1);
  return found;
}
ROOST_TASK(seldom_wanders);

// NOLINTEND(concurrency-mt-unsafe)

void leaves_a_thread() {
  std::thread{stall}.detach();
}
ROOST_TASK(leaves_a_thread);

long crashes_at_first(const std::string& run_file) {
  if (note_run(run_file) == 1)
    std::abort();
  return 7;
}
ROOST_TASK(crashes_at_first);

void logs_without_flushing(const std::string& file) {
  static std::ofstream log{file};
  log << "saved\n";
}
ROOST_TASK(logs_without_flushing);

TEST(Isolation, TheNextTaskFindsTheProcessAsItWas) {
  const scratch_folder folder;
  const auto cluster = client::local({.workers = 1});
  const auto before = value_of(cluster.submit(settings_of_worker));
  for (const auto& [name, value] : value_of(cluster.submit(changes_every_setting, folder.path())))
    EXPECT_EQ(value == before.at(name), name == "process") << name;
  EXPECT_EQ(value_of(cluster.submit(settings_of_worker)), before);
}

TEST(Isolation, AShortTaskThatSeldomChangesItsFolderOrAVariableIsCaught) {
  const auto cluster = client::local({.workers = 1});
  std::vector<long> numbers(2000);
  std::iota(numbers.begin(), numbers.end(), 0);
  EXPECT_THAT(cluster.gather(cluster.map(seldom_wanders, numbers), patience), Each(false));
}

TEST(Isolation, ATaskThatCrashesBesideAnEarlierTasksThreadIsRerunFree) {
  const scratch_folder folder;
  const auto cluster = client::local({.workers = 1});
  value_of(cluster.submit(leaves_a_thread));
  EXPECT_EQ(value_of(cluster.submit(crashes_at_first, folder / "runs")), 7);
}

TEST(Isolation, ACleanCloseDestroysTheStaticsOfTasks) {
  const scratch_folder folder;
  {
    const auto cluster = client::local({.workers = 1});
    value_of(cluster.submit(logs_without_flushing, folder / "log"));
  }
  EXPECT_THAT(lines_of(folder / "log"), ElementsAre("saved"));
}

} // namespace
} // namespace roost::scenario
