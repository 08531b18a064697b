#include "tools/benchmarks/loopback_cluster.hpp"

#include "actors/os/files.hpp"

#include <csignal>

namespace roost::bench {

loopback_cluster::loopback_cluster(const std::vector<std::string>& nannies, bool has_journal) {
  std::filesystem::create_directory(folder_);
  if (has_journal)
    scheduler_.insert(scheduler_.end(), {"--state", folder_ / "state"});
  processes_.push_back(start(scheduler_));
  for (const auto& name : nannies)
    processes_.push_back(
        start({"nanny", "--name", name, "--workers", "1", "--local-directory", folder_}));
}

loopback_cluster::~loopback_cluster() {
  for (const auto& each : processes_)
    ::kill(each.pid, SIGINT);
  for (const auto& each : processes_)
    os::reap(each.pid);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

double loopback_cluster::mib_of(const std::string& field) const {
  double sum = 0;
  for (const auto& each : processes_) {
    const auto status = os::read_file("/proc/" + std::to_string(each.pid) + "/status").value_or("");
    sum += std::stod(status.substr(status.find(field) + field.size())) / 1024;
  }
  return sum;
}

void loopback_cluster::restart_scheduler() {
  ::kill(processes_.front().pid, SIGKILL);
  os::reap(processes_.front().pid);
  processes_.front() = start(scheduler_);
}

os::child loopback_cluster::start(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), ROOST_COMMAND);
  arguments.insert(arguments.end(), {"--cluster", cluster_file()});
  return os::spawn({.program = ROOST_COMMAND,
                    .arguments = std::move(arguments),
                    .environment = os::current_environment()});
}

} // namespace roost::bench
