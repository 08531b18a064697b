// Finding a cluster, being let in or refused, and the commands that look at one.

#include "actors/channel/hub.hpp"
#include "actors/os/files.hpp"
#include "actors/os/network/sockets.hpp"
#include "tests/scenarios/hosts/tasks.hpp"
#include "tests/scenarios/support/processes.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <future>

#include <poll.h>

namespace roost::scenario {
namespace {

using namespace literals;
using namespace testing;
namespace fs = std::filesystem;

void refuse() {
  throw std::runtime_error{"out of worms"};
}
ROOST_TASK(refuse);

/// The key of 64 times the digit 7, and its bytes.
const std::string other_key(64, '7');
const std::string other_key_bytes(32, '\x77');

os::endpoint endpoint_of(const std::string& address) {
  return os::parse_endpoint(os::split_address(address)).value();
}

/// A port of ours that takes connections and never answers.
struct silent_port {
  os::descriptor socket = os::listen_on(endpoint_of("127.0.0.1:0"));
  std::string address = os::join_address(os::local_endpoint(socket.get()).numeric());
};

os::descriptor connect_plainly(const std::string& address) {
  auto socket = os::start_connect(endpoint_of(address));
  pollfd ready{.fd = socket.get(), .events = POLLOUT, .revents = 0};
  if (::poll(&ready, 1, 60'000) != 1 || os::connect_result(socket.get()) != 0)
    throw std::runtime_error{"cannot connect to " + address};
  return socket;
}

/// A process of a later release, which speaks versions 7 to 8 of the protocol.
class later_release final : role {
public:
  later_release(peer_kind kind, const std::function<void(hub&)>& opening)
      : opening_{opening}, thread_{[this, kind] {
          run_broker(*this, {.self = {kind, 1, "later"}, .versions = {.oldest = 7, .newest = 8}});
        }} {}
  ~later_release() override {
    os::signal_event(end_.get());
    thread_.join();
  }

  error await_refusal() { return refusal_.get_future().get(); }

private:
  void start(hub& host) override {
    host.watch(end_.get(), [&host] { host.quit(); });
    opening_(host);
  }
  void opened(channel_id, const peer_info&) override { refusal_.set_value({}); }
  void received(channel_id, wire::message&&, std::span<const std::byte>) override {}
  void closed(channel_id, const error& reason) override { refusal_.set_value(reason); }
  std::optional<time_point> settle() override { return std::nullopt; }

  std::function<void(hub&)> opening_;
  os::descriptor end_ = os::make_event();
  std::promise<error> refusal_;
  std::thread thread_;
};

TEST(Finding, WorksOverIpv6) {
  if (os::read_file("/proc/net/if_inet6").value_or("").empty())
    GTEST_SKIP() << "needs IPv6";
  cluster lab{{.ipv6 = true}};
  const auto& a = lab.add("a", {.cluster_file = lab.file()});
  lab.add("b", {.cluster_file = lab.file()});
  EXPECT_THAT(lab.address(), StartsWith("["));
  EXPECT_THAT(a.status().addresses, ElementsAre(StartsWith("[")));
  EXPECT_EQ(value_of(lab.on("b").submit(seed_of, lab.on("a").submit(make, 7UL, 1_MiB))), 7);
}

TEST(Finding, WorksByNameAndPastAddressesThatAreDead) {
  cluster lab{{.loopback = true}};
  const silent_port silent;
  const os::descriptor closed{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  const auto any = endpoint_of("127.0.0.1:0");
  ASSERT_EQ(::bind(closed.get(), reinterpret_cast<const sockaddr*>(&any.address), any.length), 0);
  const auto file =
      lab.file_with({silent.address, os::join_address(os::local_endpoint(closed.get()).numeric()),
                     "localhost:" + std::to_string(os::split_address(lab.address()).port)});
  lab.add("a", {.cluster_file = file});
  EXPECT_EQ(value_of(client::connect(file).submit(where)), "a/0");
}

TEST(Finding, LetsANannyAndAClientStartBeforeTheirScheduler) {
  cluster lab{{.start_scheduler = false}};
  auto answer =
      std::async(std::launch::async, [&] { return value_of(lab.connect().submit(where)); });
  ASSERT_TRUE(logs(lab.add_without_waiting("a").nanny(), "nanny.waiting"));
  lab.start_scheduler();
  EXPECT_EQ(answer.get(), "a/0");
}

TEST(Finding, EndsWithStatus3AndTheCauseWhenNoClusterAnswers) {
  cluster lab{{.start_scheduler = false}};
  const silent_port silent;
  const auto deaf = lab.file_with({silent.address}, other_key);
  for (const auto& [file, cause] : {std::pair{lab.file(), "there is no cluster file " + lab.file()},
                                    std::pair{deaf, silent.address}})
    for (const auto& command :
         {words{"status", "--cluster", file, "--connect-timeout", "500ms"},
          words{"nanny", "--cluster", file, "--death-timeout", "500ms"},
          words{"run", "--cluster", file, "--connect-timeout", "500ms", "--", "true"}})
      EXPECT_THAT(run_roost(command),
                  FieldsAre(3, "", AllOf(HasSubstr("scheduler_lost"), HasSubstr(cause))));
}

TEST(ClusterFile, IsPrivateAndItsKeyStaysOutOfLogs) {
  const scoped_variable verbose{"ROOST_LOG", "debug"};
  cluster lab;
  const auto& a = lab.add("a");
  value_of(lab.user().submit(where));
  EXPECT_EQ(fs::status(lab.file()).permissions(), fs::perms{0600});
  EXPECT_THAT(lab.key(), MatchesRegex("[0-9a-f]{64}"));
  EXPECT_THAT(lab.scheduler().err() + a.log() + lab.roost("status", {"--json"}).out,
              Not(HasSubstr(lab.key())));
}

TEST(ClusterFile, KeepsItsKeyAcrossRestartsUnlessOthersCouldReadIt) {
  cluster lab;
  const auto key = lab.key();
  lab.start_scheduler();
  EXPECT_EQ(lab.key(), key);
  fs::permissions(lab.file(), fs::perms{0644});
  lab.start_scheduler();
  EXPECT_NE(lab.key(), key);
  EXPECT_EQ(fs::status(lab.file()).permissions(), fs::perms{0600});
}

TEST(ClusterFile, ThatIsBadIsRefusedWithItsFaultAndLeftAlone) {
  const scratch_folder folder;
  const auto file = folder / "cluster.json";
  const auto keyed = R"({"version": 1, "key": ")" + other_key + '"';
  for (const auto& [text, fault] : std::map<std::string, std::string>{
           {"my thesis", "not a JSON object"},
           {keyed, "not a JSON object"},
           {"{}", "no version"},
           {R"({"version": 1})", "no key"},
           {R"({"version": 1, "key": "abc"})", "64 hexadecimal digits"},
           {keyed + "}", "no list of addresses"},
           {keyed + R"(, "addresses": [1]})", "host:8786"},
           {keyed + R"(, "addresses": ["localhost"]})", "HOST:PORT"}}) {
    os::write_file_atomically(file, text);
    for (const auto* subcommand : {"status", "nanny", "scheduler"})
      EXPECT_THAT(
          run_roost({subcommand, "--cluster", file}),
          FieldsAre(2, "", AllOf(HasSubstr(file), HasSubstr(fault), Not(HasSubstr(other_key)))));
    EXPECT_EQ(os::read_file(file), text);
  }
  EXPECT_THAT(run_roost({"status", "--cluster", folder.path()}),
              FieldsAre(2, "", HasSubstr("directory")));
  os::write_file_atomically(file, R"({"version": 9})");
  EXPECT_THAT(thrown_by<version_mismatch>([&] { return client::connect(file); }).theirs, "9");
}

TEST(Access, WithAWrongKeyIsDeniedOnBothSides) {
  cluster lab;
  const auto file = lab.file_with({lab.address()}, other_key);
  EXPECT_THAT(thrown_by<access_denied>([&] { return client::connect(file); }).reason,
              AllOf(HasSubstr(lab.address()), HasSubstr("key")));
  auto& nanny = lab.add_without_waiting("a", {.cluster_file = file}).nanny();
  EXPECT_EQ(nanny.await_exit().exit_code, 3);
  EXPECT_THAT(nanny.err(), HasSubstr("access_denied"));
  EXPECT_TRUE(logs(lab.scheduler(), "access was denied"));
  EXPECT_THAT(lab.status().hosts, IsEmpty());
}

TEST(Access, WithAnotherProtocolNamesBothVersionsOnBothSides) {
  const auto both = AllOf(HasSubstr("version 7 to 8"), HasSubstr("version 2"));
  cluster lab{{.loopback = true, .start_scheduler = false}};
  fs::rename(lab.file_with({silent_port{}.address}, other_key), lab.file());
  lab.start_scheduler();
  const route way{.addresses = {lab.address()}, .key = other_key_bytes};
  later_release nanny{peer_kind::nanny, [&](hub& host) {
                        host.dial({.find = [&] { return way; }, .patience = patience});
                      }};
  EXPECT_THAT(as<version_mismatch>(nanny.await_refusal()).message(), both);
  EXPECT_TRUE(logs(lab.scheduler(), "refused"));
  EXPECT_THAT(lab.scheduler().err(), both);

  std::promise<words> addresses;
  const later_release scheduler{peer_kind::scheduler, [&](hub& host) {
                                  addresses.set_value(host.listen("127.0.0.1:0", other_key_bytes));
                                }};
  const auto file = lab.file_with(addresses.get_future().get());
  EXPECT_THAT(thrown_by<version_mismatch>([&] { return client::connect(file); }).message(), both);
  EXPECT_THAT(run_roost({"nanny", "--cluster", file}), FieldsAre(3, "", both));
}

TEST(Access, IsNotGivenToAServerThatHasACertificateButNotTheKey) {
  cluster lab{{.loopback = true, .start_scheduler = false}};
  const auto pem = lab / "server.pem";
  if (!succeeds("openssl req -x509 -newkey ed25519 -noenc -subj /CN=localhost -keyout '" + pem +
                "' -out '" + pem + "'"))
    GTEST_SKIP() << "needs the openssl command";
  const child_program server{
      {"openssl", "s_server", "-www", "-accept", "127.0.0.1:0", "-cert", pem}};
  ASSERT_TRUE(eventually([&] { return Value(server.out(), ContainsRegex("ACCEPT .*\n")); }));
  const auto address = server.out().substr(server.out().find("127.0.0.1"));
  const auto file = lab.file_with({address.substr(0, address.find('\n'))}, other_key);
  EXPECT_THAT(thrown_by<access_denied>([&] { return client::connect(file); }).reason,
              HasSubstr("certificate"));
}

TEST(Access, CostsBoundedMemoryAndDisturbsNoWorkWhateverComesToThePorts) {
  if (os::raise_descriptor_limit() < 2500)
    GTEST_SKIP() << "needs 2500 descriptors";
  cluster lab;
  auto& a = lab.add("a");
  lab.add("b");
  const auto object = lab.on("a").submit(make, 7UL, 1_MiB);
  const auto running = lab.on("a").submit(held, lab / "runs", lab / "gate");
  await_run(lab / "runs");

  std::vector<os::descriptor> silent;
  for (const auto& [pid, address] : {std::pair{lab.scheduler().pid(), lab.address()},
                                     std::pair{a.nanny().pid(), a.status().addresses.at(0)}}) {
    const auto before = memory_figure(pid, "VmHWM");
    for (int count = 0; count < 1000; ++count)
      silent.push_back(connect_plainly(address));
    for (const std::string_view rubbish :
         {"GET / HTTP/1.1\r\nHost: x\r\n\r\n", "RSTC\xff\xff\xff\xff", "\x16\x03\x01\xff\xff"}) {
      const auto socket = connect_plainly(address);
      os::write_all(socket.get(), rubbish);
      pollfd hung_up{.fd = socket.get(), .events = POLLRDHUP, .revents = 0};
      EXPECT_EQ(::poll(&hung_up, 1, 60'000), 1);
    }
    EXPECT_LT(memory_figure(pid, "VmHWM") - before, 32_MiB);
    EXPECT_LT(entries_of("/proc/" + std::to_string(pid) + "/fd").size(), 600);
  }

  EXPECT_EQ(value_of(lab.connect().options({.workers = {"b"}}).submit(where)), "b/0");
  EXPECT_EQ(value_of(lab.on("b").submit(seed_of, object)), 7);
  open_gate(lab / "gate");
  EXPECT_EQ(value_of(running), "a/0");
  EXPECT_EQ(runs(lab / "runs"), 1);
}

TEST(Commands, StatusShowsHostsTasksAndErrorsAndExplainTheirHistory) {
  cluster lab;
  EXPECT_THAT(lab.roost("status"), FieldsAre(0, HasSubstr("No nannies are connected"), ""));
  auto& a = lab.add("a", {.flags = {"--host-memory", "2GiB", "--resources", "licence=2"}});
  const auto& client = lab.user();
  const auto failed = client.options({.retries = 1}).submit(refuse);
  error_of<task_failed>(failed);
  const auto running = client.submit(held, lab / "runs", lab / "gate");
  await_run(lab / "runs");
  const auto queued = client.submit(make, 1UL, 8UL);
  const auto waiting = client.submit(seed_of, queued);
  ASSERT_TRUE(eventually([&] { return a.status().workers == 1; }));

  EXPECT_THAT(lab.roost("status").out,
              AllOf(ContainsRegex("\na +" + a.host_name() + " +1/1 .* of 2 GiB .*licence=2\n"),
                    HasSubstr("1 running, 1 queued, 1 waiting for inputs, 0 finished, 1 failed"),
                    HasSubstr(to_string(running.id())), HasSubstr("out of worms")));
  const auto json = nlohmann::json::parse(lab.roost("status", {"--json"}).out);
  EXPECT_EQ(json.at("hosts").at(0).at("name").dump(), R"("a")");
  EXPECT_EQ(json.at("hosts").at(0).at("memory_bytes").dump(), std::to_string(2_GiB));
  EXPECT_EQ(json.at("tasks").dump(),
            R"({"failed":1,"finished":0,"queued":1,"running":1,"waiting":1})");
  EXPECT_EQ(json.at("recent_errors").at(0).at("kind").dump(), R"("task_failed")");

  EXPECT_THAT(lab.roost("explain", {to_string(waiting.id())}).out,
              AllOf(HasSubstr("(seed_of): waiting"), HasSubstr(to_string(queued.id()))));
  EXPECT_THAT(lab.roost("explain", {to_string(failed.id())}).out,
              AllOf(HasSubstr("out of worms"), HasSubstr("attempt 1 on a/0: task_failed"),
                    HasSubstr("attempt 2 on a/0: task_failed")));
  EXPECT_THAT(lab.roost("explain", {"abc-1"}), FieldsAre(2, "", HasSubstr("no such task")));
  EXPECT_THAT(lab.roost("explain", {"nonsense"}), FieldsAre(2, "", HasSubstr("not a task id")));
}

TEST(Commands, NannyRefusesFlagsThatCannotWorkWithoutWaitingForAScheduler) {
  const cluster lab{{.start_scheduler = false}};
  EXPECT_THAT(lab.roost("nanny", {"--listen", "8790"}), FieldsAre(2, "", HasSubstr("HOST:PORT")));
  EXPECT_THAT(lab.roost("nanny", {"--name", "a/b"}), FieldsAre(2, "", HasSubstr("'/'")));
  EXPECT_THAT(lab.roost("nanny", {"--memory", "2GiB", "--host-memory", "1GiB"}),
              FieldsAre(2, "", HasSubstr("one worker 2 GiB, and this host offers 1 GiB")));
}

TEST(Commands, DownEndsTheSchedulerItsNanniesAndTheWork) {
  cluster lab;
  auto& a = lab.add("a");
  const auto task = lab.user().submit(held, lab / "runs", lab / "gate");
  const auto worker = await_run(lab / "runs");

  EXPECT_THAT(lab.roost("down"), FieldsAre(0, "", ""));

  EXPECT_EQ(lab.scheduler().await_exit().exit_code, 0);
  EXPECT_EQ(a.nanny().await_exit().exit_code, 0);
  EXPECT_FALSE(is_running(worker));
  EXPECT_THAT(error_of<cancelled>(task).reason, HasSubstr("shut down"));
  EXPECT_EQ(lab.roost("status", {"--connect-timeout", "200ms"}).status, 3);
}

TEST(Commands, RunSendsCommandsToTheClustersHosts) {
  cluster lab;
  auto& a = lab.add("a", {.workers = 2});
  for (const auto* line : {"0", "5", "0"})
    append_line(lab / "input", line);
  const auto ran = lab.roost("run", {"--each", lab / "input", "--", "sh", "-c",
                                     R"sh(echo "$1 $(uname -n)"; exit "$1")sh", "sh", "{}"});
  const auto on = ' ' + a.host_name() + '\n';
  EXPECT_THAT(ran, FieldsAre(1, '0' + on + '5' + on + '0' + on, HasSubstr("status 5")));
  EXPECT_THAT(
      run_program({"env", "ROOST_CLUSTER=" + lab.file(), ROOST_PROGRAM, "run", "--", "true"}),
      FieldsAre(0, "", ""));
  EXPECT_EQ(lab.status().finished, 3);
}

} // namespace
} // namespace roost::scenario
