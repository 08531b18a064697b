#include "runtime/hosting/local_listening.hpp"

#include "runtime/config/cluster_file.hpp"

#include <cerrno>
#include <map>
#include <poll.h>
#include <sys/socket.h>

namespace roost {

namespace {

constexpr std::size_t text_bytes_max = 32 << 10;

/// One side speaks at a time, and a text fits the socket's buffer, so it is sent and read whole.
void say(int control, const std::string& text) {
  const auto marked = '>' + text.substr(0, text_bytes_max - 1);
  ::send(control, marked.data(), marked.size(), MSG_NOSIGNAL);
}

std::optional<std::string> hear(int control) {
  pollfd watched{control, POLLIN, 0};
  while (::poll(&watched, 1, -1) < 0 && errno == EINTR) {
  }
  std::string text(text_bytes_max, '\0');
  const auto size = ::recv(control, text.data(), text.size(), 0);
  return size > 0 ? std::optional{text.substr(1, static_cast<std::size_t>(size) - 1)}
                  : std::nullopt;
}

struct opening {
  route cluster{};
  std::map<std::string, os::descriptor> files{};
};

void write_file(hub& host, opening& state, const std::string& path) {
  state.files.erase(path);
  // This also refuses a file of another kind, or of another scheduler.
  const auto key = key_for(path);
  if (state.cluster.addresses.empty())
    state.cluster = {.addresses = host.listen("127.0.0.1:0", key), .key = key};
  state.files[path] = write_cluster_file(path, state.cluster);
}

} // namespace

void listen_on_request(hub& host, int control) {
  host.watch(control, [&host, control, state = std::make_shared<opening>()] {
    const auto path = hear(control);
    if (!path)
      return host.unwatch(control);
    try {
      write_file(host, *state, *path);
      say(control, "");
    } catch (const error& failure) {
      say(control, encode_error(failure));
    }
  });
}

void ask_to_listen(int control, const std::string& cluster_file) {
  say(control, cluster_file);
  const auto answer = hear(control);
  if (!answer)
    throw error{scheduler_lost{{}, "it has ended"}};
  if (!answer->empty())
    throw decode_error(*answer);
}

} // namespace roost
