#include "actors/nanny/workers/environment_builds.hpp"

#include "actors/base/log.hpp"
#include "actors/os/files.hpp"
#include "actors/os/memory/shared_memory.hpp"

#include <csignal>
#include <sstream>

#include <unistd.h>

namespace roost::nanny {

namespace {

/// For this long an outcome is reused. A builder removes only what has been unused for longer, and
/// one that finds its environment in the cache ends at once.
constexpr std::chrono::seconds outcome_lifetime{30};
constexpr std::size_t build_errors_bytes_max = 4096;

std::string written_to(const os::descriptor& file) {
  return os::read_file(os::shared_path(file.get())).value_or("");
}

} // namespace

environment_builds::environment_builds(hub& host, worker_processes& workers,
                                       const std::string& local_directory)
    : hub_{host}, workers_{workers},
      cache_{std::filesystem::absolute(local_directory) /
             ("roost-environments-v1-" + std::to_string(::geteuid()))} {}

void environment_builds::ensure(const worker_program& python, const std::string& archive,
                                handler done) {
  const key which{python.path, archive};
  std::erase_if(known_, [&](const auto& x) { return hub_.now() > x.second.at + outcome_lifetime; });
  if (const auto known = known_.find(which); known != known_.end())
    done(known->second.built);
  else if (const auto running = running_.find(which); running != running_.end())
    running->second.waiting.push_back(std::move(done));
  else
    start(python, which, std::move(done));
}

void environment_builds::start(const worker_program& python, const key& which, handler done) {
  build made;
  try {
    const auto command = builder_command(python, which.second, cache_);
    made.output = os::make_memory_file("roost-build", 0);
    made.errors = os::make_memory_file("roost-build", 0);
    made.process = os::spawn({.program = command.path,
                              .arguments = command.arguments,
                              .environment = os::current_environment(),
                              .descriptors = {{1, made.output.get()}, {2, made.errors.get()}},
                              .new_session = true});
  } catch (const std::system_error& failure) {
    return done(environment_failed{{}, failure.what()});
  }
  made.waiting.push_back(std::move(done));
  workers_.spare(made.process.pid);
  hub_.watch(made.process.exit_watch.get(), [this, which] { ended(which); });
  running_.emplace(which, std::move(made));
}

void environment_builds::ended(const key& which) {
  const auto entry = running_.extract(which);
  const auto& over = entry.mapped();
  hub_.unwatch(over.process.exit_watch.get());
  const auto status = os::reap(over.process.pid);
  workers_.sweep(over.process.pid);

  built_environment built;
  std::istringstream fields{written_to(over.output)};
  std::getline(std::getline(fields, built.python, '\0'), built.folder, '\0');
  built.is_virtual = built.python.starts_with(cache_);
  result<built_environment> made{built};
  if (status.exit_code != 0) {
    auto said = written_to(over.errors);
    said.erase(0, said.size() - std::min(said.size(), build_errors_bytes_max));
    log::warn("nanny", "environment.failed: its builder ended with {}", os::describe(status));
    made =
        environment_failed{{},
                           fmt::format("host {} could not build the environment, and ended with {}",
                                       os::host_name(), os::describe(status)),
                           said};
  }
  if (!over.is_stopped)
    known_.insert_or_assign(entry.key(), outcome{made, hub_.now()});
  for (const auto& each : over.waiting)
    each(made);
}

void environment_builds::stop() {
  for (auto& [which, each] : running_) {
    each.is_stopped = true;
    ::kill(-each.process.pid, SIGKILL);
  }
}

} // namespace roost::nanny
