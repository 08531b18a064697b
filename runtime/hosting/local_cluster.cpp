#include "runtime/hosting/local_cluster.hpp"

#include "actors/os/files.hpp"
#include "actors/os/memory/allocator.hpp"
#include "actors/os/memory/shared_memory.hpp"
#include "actors/os/process_tree.hpp"
#include "actors/os/shortage.hpp"
#include "actors/worker/executor.hpp"
#include "runtime/hosting/hosting.hpp"
#include "runtime/hosting/local_listening.hpp"

#include <cerrno>
#include <fcntl.h>
#include <map>
#include <mutex>
#include <poll.h>
#include <system_error>
#include <unistd.h>

namespace roost {

using namespace std::chrono_literals;

namespace {

/// The sockets by which this process's clusters are told to listen.
struct controls {
  std::mutex mutex;
  std::map<std::uint64_t, os::descriptor> by_site;
};

controls& the_controls() {
  static auto* const all = new controls;
  return *all;
}

} // namespace

local_cluster::local_cluster(const local_options& options, std::uint64_t site) : site_{site} {
  auto settings = settings_for(options);
  settings.site = site;
  if (guest().environment)
    settings.warm_environment = guest().environment(site);
  try {
    // With fewer, the new processes could take a thread that this one's CAF then dies for want of.
    constexpr std::size_t threads_min = 16;
    os::require_threads(threads_min, "start a local cluster");
    auto [ours, schedulers] = os::socket_pair();
    auto [for_calls, nannys] = os::socket_pair();
    const auto [to_nanny, to_scheduler] = os::socket_pair();
    auto [control, controlled] = os::socket_pair();
    const auto settings_file = os::make_memory_file("roost-settings", 0);
    os::write_all(settings_file.get(), encode_local_settings(settings));
    start(members_[0], "nanny",
          {{local_peer, to_scheduler.get()},
           {local_settings, settings_file.get()},
           {local_caller, nannys.get()}});
    start(members_[1], "scheduler",
          {{local_peer, to_nanny.get()},
           {local_client, schedulers.get()},
           {local_control, controlled.get()}});
    const std::lock_guard held{the_controls().mutex};
    the_controls().by_site[site] = std::move(control);
    socket_ = std::move(ours);
    nanny_socket_ = std::move(for_calls);
  } catch (const std::system_error& failure) {
    await_end(members_[0], 0ms);
    throw error{environment_failed{{}, failure.what()}};
  }
}

local_cluster::~local_cluster() {
  socket_.reset();
  for (auto& each : members_)
    await_end(each, 15s);
  const std::lock_guard held{the_controls().mutex};
  the_controls().by_site.erase(site_);
}

void local_cluster::open_to_others(std::uint64_t site, const std::string& cluster_file) {
  const std::lock_guard held{the_controls().mutex};
  const auto control = the_controls().by_site.find(site);
  if (control == the_controls().by_site.end())
    throw error{invalid_request{{}, "this client is closed, or is a task's"}};
  ask_to_listen(control->second.get(), cluster_file);
}

void local_cluster::start(member& who, const char* role,
                          std::vector<std::pair<int, int>> descriptors) {
  who.early_stderr = os::make_memory_file("roost-stderr", 0);
  const bool has_stderr = ::fcntl(STDERR_FILENO, F_GETFD) != -1;
  descriptors.emplace_back(local_stderr, has_stderr ? STDERR_FILENO : who.early_stderr.get());
  descriptors.emplace_back(STDERR_FILENO, who.early_stderr.get());
  auto environment = os::current_environment();
  os::set_variable(environment, role_variable, role, true);
  os::set_variable(environment, os::allocator_variable, os::allocator_settings_for_batches, false);
  who.process = os::spawn({.program = role_program(),
                           .arguments = program_arguments(),
                           .environment = std::move(environment),
                           .descriptors = std::move(descriptors),
                           // Ctrl-C is for the client; these must outlive it to clear up.
                           .new_session = true});
}

void local_cluster::await_end(member& who, std::chrono::milliseconds patience) {
  const auto exit_watch = std::move(who.process.exit_watch);
  if (!exit_watch)
    return;
  pollfd watched{exit_watch.get(), POLLIN, 0};
  int ready = 0;
  do
    ready = ::poll(&watched, 1, static_cast<int>(patience.count()));
  while (ready < 0 && errno == EINTR);
  try {
    if (ready <= 0)
      os::kill_tree(who.process.pid);
    const auto status = os::reap(who.process.pid);
    if (ready > 0)
      who.status = status;
  } catch (const std::system_error&) {
    who.status.reset(); // The program reaps its children itself, or ignores SIGCHLD.
  }
}

error local_cluster::failure_to_start() {
  constexpr std::size_t tail_bytes = 2 << 10;
  environment_failed failure{{},
                             "this program, started again as a worker, did not reach roost::init"};
  try {
    constexpr std::size_t threads_of_a_cluster = 24;
    os::require_threads(threads_of_a_cluster, "start a local cluster");
  } catch (const os::shortage& lack) {
    return environment_failed{{}, lack.what()};
  }
  for (auto& each : members_) {
    await_end(each, 1s);
    const auto printed = os::read_file(os::shared_path(each.early_stderr.get())).value_or("");
    if (failure.stderr_tail.empty())
      failure.stderr_tail = printed.substr(printed.size() - std::min(printed.size(), tail_bytes));
    if (each.status && each.status->exit_code != 0)
      return environment_failed{{},
                                failure.reason + ": it ended with " + os::describe(*each.status),
                                failure.stderr_tail};
  }
  return failure;
}

} // namespace roost
