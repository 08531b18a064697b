#include "runtime/hosting/hosting.hpp"

#include "actors/base/log.hpp"
#include "actors/os/files.hpp"
#include "actors/os/memory/allocator.hpp"
#include "actors/os/memory/host_limits.hpp"
#include "actors/os/memory/shared_memory.hpp"
#include "actors/os/process.hpp"
#include "actors/pool/backends/batch_system.hpp"
#include "actors/scheduler/scheduler_actor.hpp"
#include "runtime/config/pool_checks.hpp"
#include "runtime/executors/executors.hpp"
#include "runtime/hosting/local_listening.hpp"
#include "runtime/hosting/pooled_cluster.hpp"

#include <roost/client.hpp>

#include <cmath>
#include <cstdlib>
#include <fcntl.h>
#include <unistd.h>

namespace roost {

namespace {

using scheduler::slots_max;

std::vector<std::string>& arguments_of_init() {
  static auto* const arguments = new std::vector<std::string>;
  return *arguments;
}

guest_program& the_guest() {
  static auto* const program = new guest_program;
  return *program;
}

using local_nanny_fields =
    std::tuple<std::string, std::uint64_t, std::uint64_t, std::string, std::uint64_t, std::string>;

void take_over_stderr(const char* process_name) {
  ::dup2(local_stderr, STDERR_FILENO);
  ::close(local_stderr);
  os::set_process_name(process_name);
}

void serve_as_local_scheduler() {
  take_over_stderr("roost-scheduler");
  // The socket alone would not do: a forked child of the client may keep it open after that dies.
  const auto client_exit = os::watch_process(::getppid());
  run_scheduler(new_identity(), {.policy = {.single_host = true},
                                 .open =
                                     [](hub& host) {
                                       host.adopt(os::descriptor{local_peer});
                                       host.adopt(os::descriptor{local_client});
                                       listen_on_request(host, local_control);
                                     },
                                 .end_on = {client_exit.get()}});
}

void serve_as_local_nanny() {
  take_over_stderr("roost-nanny");
  const os::descriptor file{local_settings};
  nanny_settings settings{.arguments = program_arguments(),
                          .connect =
                              [](hub& host) {
                                host.adopt(os::descriptor{local_caller});
                                return host.adopt(os::descriptor{local_peer});
                              },
                          .is_local = true};
  std::string offer;
  std::string environment;
  std::tie(offer, settings.default_budget, settings.store_memory, settings.directory, settings.site,
           environment) =
      decode<local_nanny_fields>(os::read_file(os::shared_path(file.get())).value_or(""));
  static_cast<void>(wire::decode(offer, settings.offer));
  static_cast<void>(wire::decode(environment, settings.warm_environment));
  static_cast<void>(run_nanny(settings));
}

void serve_as(const std::string& role) {
  if (role == "worker") {
    os::set_process_name("roost-worker");
    native_executor tasks;
    run_worker(tasks);
  } else if (role == "nanny") {
    serve_as_local_nanny();
  } else if (role == "scheduler") {
    serve_as_local_scheduler();
  } else if (role == "pools") {
    serve_as_pools_scheduler();
  } else {
    throw error{invalid_request{{}, std::string{role_variable} + " is Roost's own; unset it"}};
  }
}

void require(bool holds, const std::string& otherwise) {
  if (!holds)
    throw error{invalid_request{{}, otherwise}};
}

} // namespace

// NOLINTBEGIN(concurrency-mt-unsafe): `init` runs before there are threads.
void init(int argc, char** argv) {
  arguments_of_init().assign(argv, argv + argc);
  if (arguments_of_init().empty())
    arguments_of_init().emplace_back("roost");
  const char* variable = std::getenv(role_variable);
  if (variable == nullptr)
    return;
  const std::string role = variable;
  // A Roost program that a task starts is a client of its own.
  ::unsetenv(role_variable);
  os::forget_allocator_settings();
  try {
    serve_as(role);
  } catch (const std::exception& failure) {
    log::error(role, "{}", failure.what());
    ::_exit(1);
  }
  ::_exit(0);
}
// NOLINTEND(concurrency-mt-unsafe)

void init_as_guest(guest_program guest) {
  arguments_of_init() = {guest.roost_command};
  the_guest() = std::move(guest);
}

const guest_program& guest() {
  return the_guest();
}

std::string role_program() {
  return guest().roost_command.empty() ? os::own_executable() : guest().roost_command;
}

void require_init(const char* caller) {
  require(!program_arguments().empty(),
          std::string{caller} +
              " needs roost::init(argc, argv) to be called first in main: Roost starts this same "
              "program as its workers, and roost::init is where they take up their work");
}

const std::vector<std::string>& program_arguments() {
  return arguments_of_init();
}

unsigned own_cores() {
  const auto granted = pool::own_allocation().second.cores;
  return granted > 0 ? std::min(granted, os::host_cpus()) : os::host_cpus();
}

std::uint64_t own_memory() {
  const auto granted = pool::own_allocation().second.memory;
  // Under a cgroup's limit, the reserve has been taken off already.
  return granted > 0 && granted < os::host_memory_bytes() ? memory_to_offer(granted)
                                                          : os::usable_memory_bytes();
}

nanny_settings settings_for(const local_options& options) {
  require(options.workers >= 0 && options.workers <= slots_max,
          fmt::format("workers is {}, and must be between 1 and {}", options.workers, slots_max));
  const auto memory = options.host_memory > 0 ? options.host_memory : own_memory();
  nanny_settings settings{
      .offer = {.name = "local",
                .host = os::host_name(),
                .slots = options.workers > 0 ? static_cast<unsigned>(options.workers) : own_cores(),
                .memory = memory,
                .gpus = os::host_gpus()},
      .default_budget = options.memory,
      .store_memory = options.store_memory > 0 ? options.store_memory : memory / 4,
      .directory =
          options.local_directory.empty() ? os::temporary_directory() : options.local_directory,
      .arguments = program_arguments()};
  if (options.memory > memory)
    throw error{unschedulable{
        {}, "a worker with " + format_size(options.memory) + " of memory", format_size(memory)}};
  for (const auto& [name, amount] : options.resources) {
    require(std::isfinite(amount) && amount >= 0,
            fmt::format("the resource '{}' is {}, and must be 0 or more", name, amount));
    settings.offer.resources.push_back({name, amount});
  }
  return settings;
}

std::string encode_local_settings(const nanny_settings& settings) {
  return encode(local_nanny_fields{wire::encoded(settings.offer), settings.default_budget,
                                   settings.store_memory, settings.directory, settings.site,
                                   wire::encoded(settings.warm_environment)});
}

} // namespace roost
