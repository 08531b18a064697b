#include "runtime/federation/fl_service.hpp"

#include "actors/base/blocked_signals.hpp"
#include "actors/channel/session/reasons.hpp"
#include "actors/federation/privacy/secure_sum.hpp"
#include "actors/federation/records/keys.hpp"
#include "actors/federation/rounds/run_state.hpp"
#include "actors/os/process.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

namespace roost::fl::detail {

namespace {

using namespace std::chrono_literals;

constexpr std::size_t simulated_nodes_max = 1000;

/// A shell deletes it if this process is killed: that closes the socket on which the shell waits.
class temporary_folder {
public:
  temporary_folder()
      : path_{std::filesystem::temp_directory_path() /
              fmt::format("roost-fl-{:x}", os::random_number())} {
    auto [ours, theirs] = os::socket_pair();
    cleaner_ = os::spawn(
        {.program = "/bin/sh",
         .arguments = {"sh", "-c", R"(trap '' HUP INT TERM; read -r _; rm -rf -- "$0")", path_},
         .environment = {"PATH=/usr/bin:/bin"},
         .descriptors = {{STDIN_FILENO, theirs.get()}},
         .new_session = true});
    socket_ = std::move(ours);
    make_folder(path_);
  }
  temporary_folder(const temporary_folder&) = delete;
  temporary_folder& operator=(const temporary_folder&) = delete;
  ~temporary_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
    ::shutdown(socket_.get(), SHUT_WR); // Unlike closing, it works while a forked child has a copy.
    ::waitpid(cleaner_.pid, nullptr, 0);
  }

  [[nodiscard]] const path& get() const { return path_; }

private:
  path path_;
  os::descriptor socket_;
  os::child cleaner_;
};

void serve(round_protocol& protocol, service& self) {
  os::raise_descriptor_limit();
  serve_link(protocol, self.stop_event(), [&](const auto& addresses) {
    self.addresses = addresses;
    self.ready();
  });
}

std::size_t count_nodes(const simulation_options& nodes, const link_options& options) {
  const auto count = nodes.nodes > 0 ? nodes.nodes : nodes.parts.size();
  if (count == 0 || count > simulated_nodes_max)
    refuse("a simulation has 1 to {} nodes, not {}", simulated_nodes_max, count);
  if (!nodes.parts.empty() && nodes.parts.size() != count)
    refuse("a partition of {} parts does not fit {} nodes", nodes.parts.size(), count);
  if (const auto quorum = std::max<std::size_t>(
          {options.quorum, options.buffer_size, options.secure_aggregation ? secure_nodes_min : 0});
      quorum > count)
    refuse("a quorum of {} cannot be met by {} nodes", quorum, count);
  if (const auto& method = options.strategy; method && method->updates_min() > count)
    refuse("{} needs {} updates in a round, and there are {} nodes", method->description(),
           method->updates_min(), count);
  return count;
}

void simulate_in(const path& root, link_options options, const simulation_options& nodes,
                 const task_runner& run, service& self) {
  const auto count = count_nodes(nodes, options);
  std::vector<std::string> names;
  names.reserve(count);
  for (std::size_t i = 0; i < count; ++i)
    names.push_back(fmt::format("node-{:0{}}", i, std::to_string(count - 1).size()));
  std::ranges::sort(names);
  if (const auto before = invited_nodes(root); !std::ranges::includes(names, before))
    refuse("{} belongs to other nodes than these {}; choose another directory", root.string(),
           count);

  options.directory = root;
  options.min_nodes = static_cast<std::uint32_t>(count);
  const auto server = start_link(std::move(options));
  std::vector<std::shared_ptr<service>> members;
  const auto invited = invited_nodes(root);
  for (std::size_t i = 0; i < count; ++i) {
    const auto home = root / "nodes" / names[i];
    make_folder(home);
    node_settings chosen{home / "invitation.json", home, nodes.parameters};
    if (!std::ranges::binary_search(invited, names[i]))
      invite(root, names[i], chosen.invitation);
    chosen.parameters["partition"] = static_cast<std::int64_t>(i);
    chosen.parameters["partitions"] = static_cast<std::int64_t>(count);
    if (!nodes.parts.empty())
      chosen.examples = nodes.parts[i];
    chosen.run = run;
    chosen.proxy = "none";
    chosen.share_errors = true; // Whoever simulates owns every node.
    members.push_back(start_node(std::move(chosen)));
  }
  self.ready();
  while (!server->wait(20ms)) {
    if (pollfd stop{self.stop_event(), POLLIN, 0}; ::poll(&stop, 1, 0) > 0)
      server->request_stop();
    // The link would wait for a node that has ended, and nobody is there to start it again.
    for (const auto& each : members)
      if (each->wait(0s))
        each->finish();
  }
  for (const auto& each : members)
    each->request_stop();
  server->finish();
  self.result = std::move(server->result);
  self.ending = server->ending;
}

} // namespace

service::service(body work) {
  {
    const blocked_signals blocked;
    thread_ = std::thread{[this, work = std::move(work)]() mutable {
      // What the body holds is let go before anyone learns of its end.
      auto thrown = channel::thrown_by([&] { std::exchange(work, nullptr)(*this); });
      const std::lock_guard held{mutex_};
      failure_ = std::move(thrown);
      ended_ = true;
      changed_.notify_all();
    }};
  }
  std::unique_lock held{mutex_};
  changed_.wait(held, [&] { return ready_ || ended_; });
  if (!ready_) {
    thread_.join();
    throw error{failure_};
  }
}

service::~service() {
  request_stop();
  thread_.join();
}

void service::ready() {
  const std::lock_guard held{mutex_};
  ready_ = true;
  changed_.notify_all();
}

bool service::wait(timeout limit) {
  std::unique_lock held{mutex_};
  if (limit && *limit < std::chrono::years{100})
    return changed_.wait_for(held, *limit, [&] { return ended_; });
  changed_.wait(held, [&] { return ended_; });
  return true;
}

void service::finish() {
  wait({});
  if (failure_)
    throw error{failure_};
}

std::shared_ptr<service> start_link(link_options options) {
  return std::make_shared<service>([options = std::move(options)](service& self) mutable {
    run_state state{std::move(options)};
    serve(state, self);
    self.result = state.result();
    self.ending = state.ending();
  });
}

std::shared_ptr<service> start_exchange(std::shared_ptr<round_protocol> messages) {
  return std::make_shared<service>(
      [messages = std::move(messages)](service& self) { serve(*messages, self); });
}

std::shared_ptr<service> start_node(node_settings chosen) {
  return std::make_shared<service>([chosen = std::move(chosen)](service& self) {
    serve_node(chosen, self.stop_event(), [&] { self.ready(); });
  });
}

std::shared_ptr<service> start_simulation(link_options options, simulation_options nodes,
                                          task_runner run) {
  return std::make_shared<service>([options = std::move(options), nodes = std::move(nodes),
                                    run = std::move(run)](service& self) mutable {
    std::optional<temporary_folder> temporary;
    const path root =
        options.directory.empty() ? temporary.emplace().get() : path{options.directory};
    simulate_in(root, std::move(options), nodes, run, self);
  });
}

} // namespace roost::fl::detail
