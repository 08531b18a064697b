#include "tests/scenarios/hosts/cluster.hpp"

#include "actors/os/files.hpp"
#include "tests/scenarios/support/processes.hpp"

#include <gtest/gtest.h>

#include <csignal>
#include <iostream>

#include <sys/resource.h>

namespace roost::scenario {

namespace {

/// So that a test which is killed leaves no server behind.
const words mortal{"setpriv", "--pdeathsig", "KILL"};

void require(bool holds, const std::string& otherwise) {
  if (!holds)
    throw std::runtime_error{otherwise};
}

/// The first quoted text after a key of the cluster file.
std::string text_after(const std::string& file, const std::string& key) {
  const auto text = os::read_file(file).value();
  const auto begin = text.find('"', text.find(':', text.find('"' + key + '"'))) + 1;
  return text.substr(begin, text.find('"', begin) - begin);
}

} // namespace

std::ostream& operator<<(std::ostream& out, const ending& end) {
  return out << "status " << end.status << "\nstdout: " << end.out << "\nstderr: " << end.err;
}

ending run_program(const words& command) {
  child_program program{command};
  return {program.await_exit().exit_code.value_or(-1), program.out(), program.err()};
}

ending run_roost(const words& arguments) {
  return run_program(words{ROOST_PROGRAM} + arguments);
}

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1))
    ++count;
  return count;
}

bool logs(const child_program& program, const std::string& text, std::size_t times) {
  return eventually([&] { return occurrences(program.err(), text) >= times; });
}

std::uint64_t memory_figure(pid_t pid, const std::string& name) {
  const auto text =
      os::read_file(pid == 0 ? "/proc/meminfo" : "/proc/" + std::to_string(pid) + "/status")
          .value();
  return std::stoull(text.substr(text.find(name + ':') + name.size() + 1)) * 1024;
}

host::host(cluster& of, std::string name, host_options options)
    : cluster_{of}, name_{std::move(name)}, options_{std::move(options)} {
  std::filesystem::create_directories(directory());
  if (cluster_.head_)
    machine_.emplace();
  if (!options_.cluster_file.empty())
    return;
  options_.cluster_file = cluster_.file();
  if (!cluster_.scheduler_ || (machine_ && !options_.link))
    return;
  auto faults = options_.link.value_or(fault_options{});
  faults.target = cluster_.address();
  if (machine_)
    machine_->within([&] { link_.emplace(faults); });
  else
    link_.emplace(faults);
  options_.cluster_file = cluster_.file_with({link_->address()});
  // It reaches the proxy over loopback, where no other machine could fetch from it.
  if (machine_ && std::ranges::count(options_.flags, "--relay-only") == 0)
    options_.flags = words{"--listen", address() + ":0"} + options_.flags;
}

void host::start_without_waiting() {
  words command;
  if (machine_)
    command =
        machine_->launcher() +
        words{
            "unshare", "--uts",
            "--mount", "sh",
            "-ec",     "hostname " + host_name() + '\n' + options_.mounts + "\nshift; exec \"$@\"",
            "sh",      directory()};
  nannies_.emplace_back(command + mortal + options_.launcher +
                        words{ROOST_PROGRAM, "nanny", "--cluster", options_.cluster_file, "--name",
                              name_, "--workers", std::to_string(options_.workers),
                              "--local-directory", directory()} +
                        options_.flags);
}

void host::start() {
  const auto joined = "nanny.joined name=" + name_ + ' ';
  const auto before = occurrences(cluster_.scheduler().err(), joined);
  start_without_waiting();
  require(logs(cluster_.scheduler(), joined, before + 1) && eventually([&] { return is_listed(); }),
          "nanny " + name_ + " does not join");
}

void host::keep_address() {
  options_.flags = options_.flags + words{"--listen", status().addresses.at(0)};
}

void host::kill() {
  // Stopped first, so that it cannot report the deaths of its workers.
  freeze();
  for (const auto each : descendants_of(nanny().pid()))
    ::kill(each, SIGKILL);
  nanny().signal(SIGKILL);
  nanny().await_exit();
}

void host::freeze() {
  nanny().signal(SIGSTOP);
  const auto state = "/proc/" + std::to_string(nanny().pid()) + "/status";
  require(eventually([&] { return occurrences(os::read_file(state).value(), "T (stopped)") > 0; }),
          "nanny " + name_ + " does not stop");
}

void host::thaw() {
  nanny().signal(SIGCONT);
}

void host::drain() {
  nanny().signal(SIGTERM);
}

void host::partition() {
  machine_ ? machine_->plug(false) : link().partition();
}

void host::heal() {
  machine_ ? machine_->plug(true) : link().heal();
}

std::string host::address() const {
  return machine_ ? machine_->address() : "127.0.0.1";
}

std::string host::host_name() const {
  return machine_ ? "host-" + name_ : os::host_name();
}

std::string host::directory() const {
  return cluster_ / ("disk-of-" + name_);
}

host_status host::status() const {
  for (auto& each : cluster_.status().hosts)
    if (each.name == name_)
      return each;
  throw std::runtime_error{"the scheduler does not list nanny " + name_};
}

bool host::is_listed() const {
  return std::ranges::count(cluster_.status().hosts, name_, &host_status::name) > 0;
}

std::string host::log() const {
  std::string text;
  for (const auto& each : nannies_)
    text += "--- nanny " + name_ + '\n' + each.err();
  return text;
}

cluster::cluster(cluster_options options) : options_{std::move(options)} {
  if (has_namespaces() && !options_.loopback)
    head_.emplace();
  if (options_.start_scheduler)
    start_scheduler();
}

cluster::~cluster() {
  if (!testing::Test::HasFailure() && std::uncaught_exceptions() == 0)
    return;
  if (scheduler_)
    std::cerr << "--- scheduler\n" << scheduler_->err();
  for (const auto& each : hosts_)
    std::cerr << each.log();
}

void cluster::start_scheduler() {
  user_.reset();
  launch_scheduler(":0");
}

void cluster::restart_scheduler() {
  launch_scheduler(address().substr(address().rfind(':')));
}

void cluster::launch_scheduler(const std::string& port) {
  const auto where = options_.ipv6 ? '[' + (head_ ? head_->address_v6() : "::1") + ']'
                     : head_       ? "0.0.0.0"
                                   : "127.0.0.1";
  scheduler_.emplace((head_ ? head_->launcher() : words{}) + mortal +
                     words{ROOST_PROGRAM, "scheduler", "--cluster", file(), "--listen",
                           where + port, "--liveness",
                           std::to_string(options_.liveness.count()) + 's'} +
                     options_.flags);
  const bool listens = logs(*scheduler_, "scheduler.listening");
  require(listens, "the scheduler does not start: " + scheduler_->err());
}

host& cluster::add(const std::string& name, const host_options& options) {
  auto& added = hosts_.emplace_back(*this, name, options);
  added.start();
  return added;
}

host& cluster::add_without_waiting(const std::string& name, const host_options& options) {
  auto& added = hosts_.emplace_back(*this, name, options);
  added.start_without_waiting();
  return added;
}

client cluster::connect() const {
  return client::connect(file());
}

const client& cluster::user() {
  if (!user_)
    user_ = connect();
  return *user_;
}

client cluster::on(const std::string& worker) {
  return user().options({.workers = {worker}});
}

ending cluster::roost(const std::string& subcommand, const words& arguments) const {
  return run_roost(words{subcommand, "--cluster", file()} + arguments);
}

std::string cluster::address() const {
  return text_after(file(), "addresses");
}

std::string cluster::key() const {
  return text_after(file(), "key");
}

std::string cluster::file_with(const words& addresses, const std::string& other_key) {
  std::string list;
  for (const auto& each : addresses)
    list += (list.empty() ? "\"" : ", \"") + each + '"';
  auto path = folder_ / ("cluster-" + std::to_string(++files_) + ".json");
  os::write_file_atomically(path, R"({"version": 1, "addresses": [)" + list + R"(], "key": ")" +
                                      (other_key.empty() ? key() : other_key) + "\"}");
  return path;
}

} // namespace roost::scenario

int main(int argc, char** argv) {
  roost::init(argc, argv);
  roost::scenario::enter_own_network(argv);
  const rlimit no_core_dumps{};
  ::setrlimit(RLIMIT_CORE, &no_core_dumps);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
