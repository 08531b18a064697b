#pragma once

#include "actors/os/process.hpp"

#include <roost/error.hpp>
#include <roost/options.hpp>

#include <array>
#include <chrono>

namespace roost {

/// The scheduler and the nanny of one client. They are joined by socket pairs, so there is no
/// socket file for others to open or for a killed client to leave, and they end when the client
/// does.
class local_cluster {
public:
  /// Starts both processes. Throws roost::error.
  local_cluster(const local_options& options, std::uint64_t site);
  local_cluster(const local_cluster&) = delete;
  local_cluster& operator=(const local_cluster&) = delete;
  /// Waits until the processes are gone. Close the socket from `take_socket` first.
  ~local_cluster();

  os::descriptor take_socket() { return std::move(socket_); }
  os::descriptor take_nanny_socket() { return std::move(nanny_socket_); }
  /// The error for a cluster that did not start: `environment_failed`, with how the processes ended
  /// and what they printed.
  error failure_to_start();

  /// Has the scheduler of the local cluster `site` listen on loopback, and write a cluster file.
  /// Throws roost::error.
  static void open_to_others(std::uint64_t site, const std::string& cluster_file);

private:
  struct member {
    os::child process{};
    os::descriptor early_stderr{};
    std::optional<os::exit_status> status{};
  };

  static void start(member& who, const char* role, std::vector<std::pair<int, int>> descriptors);
  static void await_end(member& who, std::chrono::milliseconds patience);

  std::uint64_t site_;
  os::descriptor socket_;
  os::descriptor nanny_socket_;
  std::array<member, 2> members_;
};

} // namespace roost
