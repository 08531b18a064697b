#pragma once

#include <string>

namespace roost::channel {

/// The client's side of HTTP CONNECT, on a socket that is connected to the proxy.
class proxy_tunnel {
public:
  /// `target` is `HOST:PORT`, and `credentials` is `USER:PASSWORD` or empty.
  proxy_tunnel(std::string target, std::string credentials)
      : target_{std::move(target)}, credentials_{std::move(credentials)} {}

  /// These throw roost::error with the proxy's words.
  void request(int socket) const;
  /// Reads what has come of the answer. True once the tunnel is open.
  bool read_answer(int socket);

private:
  std::string target_;
  std::string credentials_;
  std::string answer_;
};

} // namespace roost::channel
