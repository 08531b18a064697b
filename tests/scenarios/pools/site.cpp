#include "tests/scenarios/pools/site.hpp"

#include "actors/os/files.hpp"
#include "tests/scenarios/support/processes.hpp"

#include <csignal>
#include <iostream>
#include <unistd.h>

namespace roost::scenario {

namespace {

namespace fs = std::filesystem;

std::string beside_program(const std::string& name) {
  return fs::weakly_canonical(fs::read_symlink("/proc/self/exe").replace_filename(name));
}

bool is_in_site() {
  return variable("ROOST_TEST_SITE").has_value();
}

void enter_site(char** argv) {
  std::vector<std::string> command{beside_program("scripts/site.sh"), "enter",
                                   beside_program("servers"), "true"};
  if (is_in_site() || child_program{command}.await_exit().exit_code != 0)
    return;
  command.back() = fs::read_symlink("/proc/self/exe");
  std::vector<char*> pointers;
  std::ranges::transform(command, std::back_inserter(pointers), [](auto& x) { return x.data(); });
  for (char** each = argv + 1; *each != nullptr; ++each)
    pointers.push_back(*each);
  pointers.push_back(nullptr);
  ::execv(pointers.front(), pointers.data());
}

} // namespace

launch_options Pools::usual_launch() {
  fs::create_directory(folder / "bin");
  fs::create_symlink(ROOST_PROGRAM, folder / "bin/roost");
  return {.variables = {{"PATH", folder / "bin" + ':' + variable("PATH").value_or("")},
                        {"ROOST_CLUSTER", folder / "cluster.json"}},
          .directory = folder.path()};
}

void Pools::TearDown() {
  user_.reset();
  if (!scheduler)
    return;
  scheduler->signal(SIGTERM);
  scheduler->await_exit();
  if (HasFailure())
    std::cerr << scheduler->err() << shell("tail -n 20 roost-logs/*").out;
}

bool Pools::start_servers(const std::string& which) {
  if (!is_in_site())
    return false;
  // They serve all the cases of one run of the program.
  const auto marker = *variable("ROOST_TEST_SITE") + "/has-" + which;
  const auto result = shell("[ -e " + marker + " ] || { '" + beside_program("scripts/site.sh") +
                            "' " + which + " && touch " + marker + "; }");
  if (result.status != 0)
    throw std::runtime_error{which + " does not start: " + result.err};
  return true;
}

printed Pools::shell(const std::string& script) {
  child_program bash{{"bash", "-c", script}, launch};
  const auto status = bash.await_exit().exit_code.value_or(-1);
  return {status, bash.out(), bash.err()};
}

void Pools::write(const std::string& name, const std::string& text) {
  os::write_file_atomically(folder / name, text, 0700);
}

void Pools::stand_in(const std::string& name, const std::string& script) {
  write("bin/" + name, "#!/bin/bash\n" + script + '\n');
}

void Pools::stand_in_lsf() {
  fs::create_directory(folder / "lsf");
  launch.variables.emplace_back("LSF_ENVDIR", folder / "lsf");
  for (const std::string name : {"bsub", "bjobs", "bkill"})
    fs::create_symlink(beside_program("scripts/lsf.py"), folder / ("bin/" + name));
}

void Pools::up(const std::string& table) {
  write("pools.toml", (is_in_site() ? "" : "listen = '127.0.0.1:0'\n") + ("[pool.main]\n" + table));
  scheduler.emplace(std::vector<std::string>{ROOST_PROGRAM, "up", "pools.toml"}, launch);
}

const client& Pools::user() {
  if (!user_)
    user_ = client::connect(folder / "cluster.json");
  return *user_;
}

std::vector<job_status> Pools::jobs(const std::string& state) {
  auto all = pool().jobs;
  std::erase_if(all, [&](const job_status& x) { return x.state != state; });
  return all;
}

bool Pools::has_jobs(std::size_t count, const std::string& state) {
  return eventually([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
    return jobs(state).size() == count;
  });
}

future<void> Pools::run(const std::string& script, const task_options& options) {
  return user().options(options).run(
      {.arguments = {"sh", "-c", script}, .directory = folder.path()});
}

testing::AssertionResult Pools::is_told(const any_future& task, const std::string& text) {
  std::string reason;
  if (eventually([&] {
        std::this_thread::sleep_for(std::chrono::milliseconds{20});
        return (reason = user().explain(task).reason).find(text) != std::string::npos;
      }))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the reason is: " << reason;
}

std::string batch_pool(const std::string& kind, const std::string& more) {
  return "kind = '" + kind + "'\ncores = 1\nmemory = '1GiB'\npoll_interval = '1s'\n" + more + '\n';
}

std::string roost_processes() {
  std::string found;
  for (const auto pid : descendants_of(1)) {
    const auto name = os::read_file("/proc/" + std::to_string(pid) + "/comm").value_or("");
    found += name.starts_with("roost") || name == "ssh\n" ? name : "";
  }
  return found;
}

} // namespace roost::scenario

int main(int argc, char** argv) {
  roost::init(argc, argv);
  roost::scenario::enter_site(argv);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
