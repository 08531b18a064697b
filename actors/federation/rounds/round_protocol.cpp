#include "actors/federation/rounds/round_protocol.hpp"

#include "actors/federation/rounds/options.hpp"
#include "actors/os/network/sockets.hpp"
#include "actors/os/process.hpp"

namespace roost::fl {

round_protocol::round_protocol(link_options options)
    : options_{checked(std::move(options))}, folder_{options_.directory},
      lock_{lock_folder(options_.directory, "link")}, audit_{folder_.root()},
      run_{folder_.read_run().value_or(wire::fl_run{.id = os::random_number() | 1})} {
  folder_.prepare();
}

std::string round_protocol::listen_address() const {
  if (options_.listen.empty())
    return run_.listen.empty() ? "127.0.0.1:0" : run_.listen;
  const auto wanted = os::split_address(options_.listen);
  const bool as_before = wanted.port == 0 && !run_.listen.empty() &&
                         os::split_address(run_.listen).host == wanted.host;
  return as_before ? run_.listen : options_.listen;
}

void round_protocol::remember(const std::vector<std::string>& addresses) {
  run_.listen = os::join_address(
      {os::split_address(listen_address()).host, os::split_address(addresses.at(0)).port});
  run_.addresses = addresses;
  folder_.write_run(run_);
}

} // namespace roost::fl
