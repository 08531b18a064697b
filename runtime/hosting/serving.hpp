#pragma once

#include "actors/pool/backends/request.hpp"

#include <roost/options.hpp>

#include <functional>
#include <optional>

// A scheduler and a nanny that are reached over the network. Both run on the calling thread, which
// must be the only one, return when they are told to end, and throw roost::error otherwise.

namespace roost {

struct scheduler_options {
  std::string cluster_file{};
  std::string listen = "127.0.0.1:0";
  seconds liveness{30};
  std::uint64_t lineage_bytes = std::uint64_t{1} << 30;
  std::string dashboard{}; ///< Where to serve the dashboard from the start. Its link is printed.
  std::string state_directory{};
  std::vector<pool::request> pools{};
  std::optional<int> owner{};        ///< The scheduler ends when this process does.
  std::function<void()> listening{}; ///< Called once the cluster file is written.
  std::string contact_address{};     ///< The first address in that file, if it is not `listen`.
};

struct nanny_options {
  std::string cluster_file{};
  local_options host{};
  std::string name{};        ///< By default, the host's name and the process id.
  std::string listen{};      ///< By default, any port of the interface that reaches the scheduler.
  bool relay_only = false;   ///< It does not listen, so its objects leave through the scheduler.
  std::optional<int> gpus{}; ///< By default, those that are detected.
  std::optional<seconds>
      death_timeout{}; ///< How long it waits for a scheduler; by default, for ever.
  seconds drain_grace{10};
  std::optional<int> granted_gpus{}; ///< Like `gpus`, but fails if fewer are detected.
  std::string interface{};
  std::optional<seconds> lifetime{};
  std::optional<seconds> drain_at{}; ///< When to start draining, in seconds since 1970.
  std::string job{};                 ///< The batch job that it runs in, as `POOL/NAME[/ID]`.
  bool outlives_input = false;       ///< With `--cluster -`: only a further line ends it.
};

void serve_scheduler(const scheduler_options& options);
void serve_nanny(const nanny_options& options);

} // namespace roost
