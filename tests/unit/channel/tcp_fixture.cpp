#include "tests/unit/channel/tcp_fixture.hpp"

#include <array>

#include <poll.h>

namespace roost::testing {

namespace {

void await(int socket, short events) {
  pollfd wanted{.fd = socket, .events = events, .revents = 0};
  if (::poll(&wanted, 1, 60'000) != 1)
    throw std::runtime_error{"the socket never became ready"};
}

os::endpoint endpoint_of(const std::string& address) {
  return os::resolve(os::split_address(address)).front();
}

} // namespace

std::string listen(peer& server, const std::string& address, const std::string& key) {
  std::string bound;
  server.run([&](hub& host) { bound = host.listen(address, key).back(); });
  return bound;
}

channel_id dial(peer& client, route way, std::optional<std::chrono::nanoseconds> patience) {
  channel_id id = 0;
  client.run(
      [&](hub& host) { id = host.dial({.find = [way] { return way; }, .patience = patience}); });
  return id;
}

held_port::held_port(manner how) : socket{::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)} {
  const auto any = endpoint_of("127.0.0.1:0");
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&any.address), any.length) != 0 ||
      (how == manner::stays_silent && ::listen(socket.get(), 16) != 0))
    throw std::runtime_error{"cannot hold a port"};
  address = os::join_address(os::local_endpoint(socket.get()).numeric());
}

os::descriptor connect_plainly(const std::string& address) {
  auto socket = os::start_connect(endpoint_of(address));
  await(socket.get(), POLLOUT);
  return socket;
}

void await_readable(int socket) {
  await(socket, POLLIN);
}

std::string read_to_end(int socket) {
  std::string all;
  std::array<char, 4096> buffer{};
  for (;;) {
    await_readable(socket);
    const auto count = os::read_some(socket, buffer);
    if (count == 0)
      return all;
    all.append(buffer.data(), count.value_or(0));
  }
}

} // namespace roost::testing
