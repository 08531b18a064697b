#include "runtime/hosting/pooled_cluster.hpp"

#include "actors/client/client_session.hpp"
#include "actors/os/files.hpp"
#include "actors/os/memory/shared_memory.hpp"
#include "actors/os/network/interfaces.hpp"
#include "actors/os/process.hpp"
#include "actors/pool/launch/batch_script.hpp"
#include "actors/pool/pool.hpp"
#include "actors/worker/executor.hpp"
#include "runtime/config/pool_checks.hpp"
#include "runtime/hosting/allocation_cluster.hpp"
#include "runtime/hosting/hosting.hpp"
#include "runtime/hosting/serving.hpp"
#include "runtime/tasks/client_parts.hpp"

#include <algorithm>
#include <csignal>
#include <unistd.h>

namespace roost {

ROOST_FIELDS(pool_options, name, kind, cores, processes, memory, gpus, resources, walltime, jobs,
             minimum, maximum, queue, account, job_extra_directives, job_directives_skip,
             job_script_prologue, worker_extra_args, hosts, ssh_options, interface, local_directory,
             program, death_timeout, idle_timeout, start_timeout, command_timeout, poll_interval,
             drain_margin, nodes, job_cpu, job_mem, shebang, job_script_epilogue, command_options,
             container, container_runtime, container_options, wrapper, python, image, pod_template,
             kube_namespace);
ROOST_FIELDS(cluster_config, cluster_file, pools, log_directory, listen, liveness, lineage,
             dashboard, state, contact_address);

namespace {

/// The descriptors with which the scheduler's process is started.
enum : std::uint8_t {
  orders_file = 3,
  news_socket, ///< A line break once it listens, and then why it failed, if it did.
};

using orders = std::pair<cluster_config, std::optional<pid_t>>;

/// The address to listen on. Only batch jobs on other hosts need more than loopback.
std::string address_for(const cluster_config& config) {
  std::optional<std::string> interface;
  for (const auto& each : config.pools)
    if (each.kind != "local")
      interface = interface.value_or(each.interface) == each.interface ? each.interface : "";
  if (!interface)
    return "127.0.0.1:0";
  const auto all = os::interface_addresses();
  return (all.contains(*interface) ? all.at(*interface) : "0.0.0.0") + ":0";
}

void make_log_directory(const std::string& path) {
  std::error_code fault;
  if (std::filesystem::create_directories(path, fault); fault)
    throw error{
        invalid_request{{}, "cannot make the log directory " + path + ": " + fault.message()}};
}

/// Up to the end of a line, or of the stream.
std::string read_line(int from) {
  std::string text;
  for (char next = 0; next != '\n' && os::read_some(from, {&next, 1}).value_or(0) == 1;)
    text += next;
  return text;
}

struct scheduler_process {
  os::child child;
  os::descriptor news;
};

scheduler_process start(const orders& what, int log) {
  const auto file = os::make_memory_file("roost-settings", 0);
  os::write_all(file.get(), encode(what));
  auto [ours, theirs] = os::socket_pair();
  auto environment = os::current_environment();
  os::set_variable(environment, role_variable, "pools", true);
  auto child = os::spawn({.program = role_program(),
                          .arguments = program_arguments(),
                          .environment = std::move(environment),
                          .descriptors = {{STDERR_FILENO, log},
                                          {orders_file, file.get()},
                                          {news_socket, theirs.get()}},
                          .new_session = true});
  theirs.reset();
  if (const auto news = read_line(ours.get()); news != "\n") {
    const auto status = os::describe(os::reap(child.pid));
    throw news.empty() ? error{environment_failed{{}, "the scheduler ended with " + status}}
                       : error{invalid_request{{}, news}};
  }
  return {std::move(child), std::move(ours)};
}

} // namespace

void serve_pools(const cluster_config& config, std::optional<pid_t> owner,
                 const std::function<void()>& listening) {
  scheduler_options options{.cluster_file = config.cluster_file,
                            .listen = config.listen.empty() ? address_for(config) : config.listen,
                            .liveness = config.liveness,
                            .lineage_bytes = config.lineage,
                            .dashboard = config.dashboard,
                            .state_directory = config.state,
                            .pools = requests_of(config),
                            .owner = owner,
                            .listening = listening,
                            .contact_address = config.contact_address};
  make_log_directory(options.pools.front().log_directory);
  serve_scheduler(options);
}

std::string start_detached(const cluster_config& config) {
  const auto folder = requests_of(config).front().log_directory;
  make_log_directory(folder);
  auto path = folder + "/scheduler.log";
  start({config, std::nullopt}, os::open_file(path, O_WRONLY | O_CREAT | O_APPEND).get());
  return path;
}

void serve_as_pools_scheduler() {
  os::set_process_name("roost-scheduler");
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const auto tell = [](std::string_view news) {
    [[maybe_unused]] const auto unheard = ::write(news_socket, news.data(), news.size());
  };
  const auto [config, owner] =
      decode<orders>(os::read_file(os::shared_path(orders_file)).value_or(""));
  try {
    serve_pools(config, owner, [&] { tell("\n"); });
    remove_allocation_folder(config.cluster_file); // Its owner may have been killed.
  } catch (const error& failure) {
    tell(failure.message());
    ::_exit(1);
  }
}

std::string job_script(const cluster_config& config, const std::string& pool) {
  const auto all = requests_of(config);
  std::vector<std::string> names;
  for (const auto& each : all) {
    if (each.name == pool || (pool.empty() && all.size() == 1))
      return pool::batch_script(each, pool::label_for(each, "TOKEN", 0, "NUMBER"));
    names.push_back(each.name);
  }
  throw error{invalid_request{{}, no_such("pool", pool, names)}};
}

void scale_pool(const client& cluster, const std::string& pool, int minimum, int maximum) {
  if (minimum < 0 || maximum < 0)
    throw error{invalid_request{{}, "a number of jobs cannot be negative"}};
  const wire::scale order{.pool = pool,
                          .minimum = static_cast<std::uint32_t>(minimum),
                          .maximum = static_cast<std::uint32_t>(maximum)};
  if (const auto refusal = parts_of(cluster).session.ask<wire::confirmed>(order, {}).error)
    throw error{refusal};
}

struct pooled_cluster::process : scheduler_process {
  pid_t parent = ::getpid();
};

pooled_cluster::pooled_cluster(const cluster_config& config)
    : file_{requests_of(config).front().cluster_file} {
  require_init("pooled_cluster");
  scheduler_ = std::make_unique<process>(process{start({config, ::getpid()}, STDERR_FILENO)});
}

pooled_cluster::~pooled_cluster() {
  try {
    close();
  } catch (const std::exception&) {
    return; // The scheduler has logged it.
  }
}

void pooled_cluster::close() {
  const auto ending = std::move(scheduler_);
  if (!ending || ending->parent != ::getpid())
    return;
  ::kill(ending->child.pid, SIGTERM);
  const auto failure = read_line(ending->news.get());
  os::reap(ending->child.pid);
  if (!failure.empty())
    throw error{invalid_request{{}, failure}};
}

} // namespace roost
