#include "actors/worker/membership.hpp"

#include "actors/os/sockets.hpp"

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
                 .spare_port = spare_.number},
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

std::vector<std::pair<std::string, std::string>> membership::variables() const {
  const auto& addresses = roster_.addresses;
  const auto own = host_of(addresses[roster_.rank]);
  const auto here = [&](std::size_t ranks) {
    return std::to_string(std::ranges::count(std::span{addresses}.first(ranks), own, host_of));
  };
  const auto master = os::split_address(spare_addresses().front());
  return {{"RANK", std::to_string(roster_.rank)}, {"WORLD_SIZE", std::to_string(addresses.size())},
          {"LOCAL_RANK", here(roster_.rank)},     {"LOCAL_WORLD_SIZE", here(addresses.size())},
          {"MASTER_ADDR", master.host},           {"MASTER_PORT", std::to_string(master.port)}};
}

void membership::regroup() const {
  this_worker()->session()->send(wire::regroup{id_});
}

} // namespace roost
