#include "actors/worker/membership.hpp"

#include "actors/os/network/sockets.hpp"

#include <algorithm>
#include <fcntl.h>

namespace roost {

namespace {

std::string host_of(const std::string& address) {
  return os::split_address(address).host;
}

} // namespace

membership::membership() {
  const auto task = this_worker() != nullptr ? this_worker()->current() : running_task{};
  if (task.interface.empty())
    throw error{invalid_request{{}, "a function that takes a gang's member runs by client.gang"}};
  id_ = task.id;
  os::descriptor for_collectives;
  try {
    const auto where = os::resolve({task.interface, 0}).front();
    listener_ = os::listen_on(where);
    for_collectives = os::listen_on(where);
  } catch (const std::exception& failure) {
    throw error{environment_failed{
        {}, "a gang's member cannot listen on " + task.interface + ": " + failure.what()}};
  }
  ::fcntl(listener_.get(), F_SETFL, 0);
  spare_ = os::lock_spare_port();
  const auto address_of = [&](const os::descriptor& socket) {
    return os::join_address({task.interface, os::local_endpoint(socket.get()).numeric().port});
  };
  roster_ = this_worker()->session()->ask<wire::joined>(
      wire::join{.member = id_,
                 .address = address_of(listener_),
                 .collective = address_of(for_collectives),
                 .spare_port = spare_.number,
                 .nanny = task.nanny},
      {});
  if (roster_.error)
    throw error{roster_.error};
  all_.emplace(roster_.rank, roster_.collective, roster_.token, std::move(for_collectives));
}

std::vector<std::string> membership::spare_addresses() const {
  std::vector<std::string> out;
  for (const auto port : roster_.spare_ports) {
    const auto host = host_of(roster_.addresses[out.size()]);
    if (port == 0)
      throw error{environment_failed{{},
                                     host + " has no free port outside its ephemeral range; narrow "
                                            "net.ipv4.ip_local_port_range"}};
    out.push_back(os::join_address({host, static_cast<std::uint16_t>(port)}));
  }
  return out;
}

std::size_t membership::local_rank() const {
  return std::ranges::count(std::span{roster_.nannies}.first(roster_.rank),
                            roster_.nannies.at(roster_.rank));
}

std::vector<std::pair<std::string, std::string>> membership::variables() const {
  using std::to_string;
  const auto own = roster_.nannies.at(roster_.rank);
  auto hosts = roster_.nannies;
  hosts.erase(std::ranges::unique(hosts).begin(), hosts.end());
  const auto rank = to_string(roster_.rank);
  const auto size = to_string(roster_.addresses.size());
  std::vector<std::pair<std::string, std::string>> all{
      {"RANK", rank},
      {"WORLD_SIZE", size},
      {"LOCAL_RANK", to_string(local_rank())},
      {"LOCAL_WORLD_SIZE", to_string(std::ranges::count(roster_.nannies, own))},
      {"GROUP_RANK", to_string(std::ranges::find(hosts, own) - hosts.begin())},
      {"GROUP_WORLD_SIZE", to_string(hosts.size())},
      {"ROLE_NAME", "default"},
      {"ROLE_RANK", rank},
      {"ROLE_WORLD_SIZE", size},
      {"MASTER_ADDR", host_of(roster_.addresses.front())},
      // This one makes Lightning trust the other variables instead of a batch system's.
      {"TORCHELASTIC_RUN_ID", roost::to_string(roster_.gang)},
      {"TORCHELASTIC_RESTART_COUNT", to_string(roster_.restarts)},
      {"TORCHELASTIC_MAX_RESTARTS", to_string(roster_.retries)},
      // Rank 0 serves torch.distributed's store, since there is no torchrun to do it.
      {"TORCHELASTIC_USE_AGENT_STORE", "False"}};
  if (const auto port = roster_.spare_ports.front(); port != 0)
    all.emplace_back("MASTER_PORT", to_string(port));
  return all;
}

void membership::regroup() const {
  this_worker()->session()->send(wire::regroup{id_});
}

} // namespace roost
