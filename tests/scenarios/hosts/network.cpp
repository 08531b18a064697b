#include "tests/scenarios/hosts/network.hpp"

#include "actors/os/files.hpp"
#include "tests/scenarios/support/child_program.hpp"
#include "tests/scenarios/support/processes.hpp"

#include <future>

#include <sched.h>
#include <unistd.h>

namespace roost::scenario {

namespace {

constexpr const char* inside_variable = "ROOST_SCENARIO_INSIDE";
/// Debian gives users a PATH without `ip`.
constexpr const char* preamble = "set -e; PATH=$PATH:/usr/sbin:/sbin; ";

/// The bridge has a fixed hardware address, or it would take that of whichever port is plugged in.
const std::string make_bridge = std::string{R"(
  ip link set lo up
  ip link add name lan address 02:00:00:00:00:01 type bridge
  ip address add fd87::1/64 dev lan nodad || true
  ip link set lan up
  ip address add dev lan )"} + machine::client_address +
                                "/16";

void must(const std::string& script) {
  child_program shell{{"sh", "-c", preamble + script}};
  if (shell.await_exit().exit_code != 0)
    throw std::runtime_error{script + "\nfailed: " + shell.err()};
}

void check(int status, const char* call) {
  if (status != 0)
    throw std::system_error{errno, std::generic_category(), call};
}

int next_number() {
  static int last = 1;
  return ++last;
}

} // namespace

words operator+(words first, const words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool succeeds(const std::string& script) {
  return child_program{{"sh", "-c", preamble + script}}.await_exit().exit_code == 0;
}

void enter_own_network(char** argv) {
  if (has_namespaces())
    return must(make_bridge);
  if (variable("ROOST_SCENARIO_LOOPBACK"))
    return;
  const std::string flags = ::geteuid() == 0 ? "-n" : "-rn";
  if (!succeeds("unshare " + flags + " --mount --uts sh -ec '" + make_bridge +
                "; ip link add name one type veth peer name two; hostname probe'"))
    return;
  const scoped_variable inside{inside_variable, "1"};
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  std::vector<const char*> command{"unshare", flags.c_str(), self.c_str()};
  for (char** each = argv + 1; *each != nullptr; ++each)
    command.push_back(*each);
  command.push_back(nullptr);
  check(::execvp("unshare", const_cast<char**>(command.data())), "running unshare");
}

bool has_namespaces() {
  return variable(inside_variable).has_value();
}

machine::machine() : number_{next_number()} {
  std::async(std::launch::async, [this] {
    check(::unshare(CLONE_NEWNET), "unshare");
    namespace_ = os::open_file("/proc/thread-self/ns/net", O_RDONLY);
  }).get();
  must("ip link add name " + cable() + " up master lan type veth peer name eth0 netns " + path() +
       "; nsenter --net=" + path() + " sh -ec 'ip link set lo up; ip link set eth0 up" +
       "; ip address add dev eth0 " + address() + "/16; ip address add dev eth0 " + address_v6() +
       "/64 nodad || true'");
}

std::string machine::address() const {
  return "10.87." + std::to_string(number_ / 256) + '.' + std::to_string(number_ % 256);
}

std::string machine::address_v6() const {
  return "fd87::" + std::to_string(number_);
}

words machine::launcher() const {
  return {"nsenter", "--net=" + path()};
}

void machine::within(const std::function<void()>& action) const {
  std::async(std::launch::async, [&] {
    check(::setns(namespace_.get(), CLONE_NEWNET), "setns");
    action();
  }).get();
}

void machine::plug(bool in) const {
  must("ip link set " + cable() + (in ? " master lan" : " nomaster"));
}

void machine::drop_packets_to(const std::string& other) const {
  // A blackhole route would tell a local sender. Nobody has this hardware address.
  must("nsenter --net=" + path() + " ip neighbour replace " + other +
       " dev eth0 lladdr 02:00:00:00:00:ff nud permanent");
}

std::string machine::path() const {
  return "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(namespace_.get());
}

std::string machine::cable() const {
  return "cable" + std::to_string(number_);
}

} // namespace roost::scenario
