#include "actors/channel/connection/proxy_tunnel.hpp"

#include "actors/os/network/sockets.hpp"

#include <roost/error.hpp>

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>

namespace roost::channel {

namespace {

constexpr std::size_t answer_bytes_max = 16 << 10;

std::string base64(const std::string& text) {
  std::string encoded(text.size() / 3 * 4 + 5, '\0');
  encoded.resize(static_cast<std::size_t>(EVP_EncodeBlock(
      reinterpret_cast<unsigned char*>(encoded.data()),
      reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()))));
  return encoded;
}

} // namespace

void proxy_tunnel::request(int socket) const {
  const auto text = fmt::format(
      "CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", target_,
      credentials_.empty() ? "" : "Proxy-Authorization: Basic " + base64(credentials_) + "\r\n");
  // A new socket has room for this much.
  if (const std::string_view piece = text; os::send_some(socket, {&piece, 1}) != text.size())
    throw error{host_lost{{}, "the proxy took no request"}};
}

bool proxy_tunnel::read_answer(int socket) {
  // In TLS the client speaks first, so nothing follows the answer.
  std::array<char, 4096> piece{};
  const auto count = ::recv(socket, piece.data(), piece.size(), 0);
  if (count < 0 && (errno == EAGAIN || errno == EINTR))
    return false;
  if (count <= 0)
    throw error{host_lost{{}, "the proxy closed the connection without an answer"}};
  answer_.append(piece.data(), static_cast<std::size_t>(count));
  if (answer_.find("\r\n\r\n") == std::string::npos && answer_.size() < answer_bytes_max)
    return false;
  auto line = answer_.substr(0, std::min<std::size_t>(answer_.find('\r'), 200));
  const auto status = line.starts_with("HTTP/1.") ? line.substr(line.find(' ') + 1, 3) : "";
  if (status.starts_with('2') && answer_.size() < answer_bytes_max)
    return true;
  std::ranges::replace_if(line, [](char each) { return each < ' ' || each > '~'; }, '?');
  const auto words = fmt::format("the proxy answers '{}' for {}", line, target_);
  throw status == "403" || status == "407" ? error{access_denied{{}, words}}
                                           : error{host_lost{{}, words}};
}

} // namespace roost::channel
