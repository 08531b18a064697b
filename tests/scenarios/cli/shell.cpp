#include "tests/scenarios/cli/shell.hpp"

#include "actors/os/files.hpp"

#include <csignal>
#include <fstream>
#include <poll.h>
#include <thread>

namespace roost::cli {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

constexpr int script_milliseconds_max = 280'000;
constexpr const char* prelude = R"(
  await() { until [ -e "$1" ]; do sleep 0.01; done; }
  export -f await
  exec > .stdout 2> .stderr
)";

} // namespace

Shell::Shell() {
  std::string name = testing::TempDir() + "roost-cli-XXXXXX";
  EXPECT_NE(::mkdtemp(name.data()), nullptr);
  folder = fs::canonical(name);
  fs::create_directory(folder / "tmp");
}

Shell::~Shell() {
  EXPECT_TRUE(eventually([&] { return processes().empty(); }));
  for (const pid_t pid : processes()) {
    ADD_FAILURE() << "left running: "
                  << testing::PrintToString(read("/proc/" + std::to_string(pid) + "/cmdline"));
    ::kill(pid, SIGKILL);
  }
  for (const auto& entry : fs::directory_iterator{folder / "tmp"})
    ADD_FAILURE() << "left behind: " << entry.path();
  fs::remove_all(folder);
}

os::child Shell::start(const std::string& script) {
  return os::spawn({.program = "bash",
                    .arguments = {"bash", "-c", prelude + script},
                    .environment = {std::string{"PATH=" ROOST_CLI_FOLDER ":"} + std::getenv("PATH"),
                                    "TMPDIR=" + (folder / "tmp").string(),
                                    "SCENARIO=" + folder.string(), "TERM=xterm"},
                    .directory = folder,
                    .new_session = true});
}

shell_result Shell::finish(const os::child& script) {
  pollfd ended{.fd = script.exit_watch.get(), .events = POLLIN, .revents = 0};
  if (::poll(&ended, 1, script_milliseconds_max) != 1) {
    ADD_FAILURE() << "the script did not end";
    ::kill(-script.pid, SIGKILL);
  }
  const auto end = os::reap(script.pid);
  return {.status = end.exit_code.value_or(-1),
          .signal = end.signal.value_or(0),
          .out = read(".stdout"),
          .err = read(".stderr"),
          .peak_bytes = end.peak_resident_bytes};
}

std::string Shell::read(const std::string& name) const {
  return os::read_file(folder / name).value_or("");
}

void Shell::write(const std::string& name, const std::string& bytes) const {
  std::ofstream{folder / name} << bytes;
}

std::vector<pid_t> Shell::processes() const {
  const auto mark = "SCENARIO=" + folder.string() + '\0';
  std::vector<pid_t> found;
  for (const auto& entry : fs::directory_iterator{"/proc"}) {
    const std::string name = entry.path().filename();
    if (std::isdigit(name[0]) != 0 &&
        read(entry.path() / "environ").find(mark) != std::string::npos)
      found.push_back(std::stoi(name));
  }
  return found;
}

bool Shell::eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline)
      return false;
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

} // namespace roost::cli
