#include "tools/benchmarks/tls_stream.hpp"

#include "actors/os/descriptor.hpp"

#include <openssl/ssl.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <memory>
#include <netinet/in.h>
#include <stdexcept>
#include <sys/socket.h>

namespace roost::bench {

namespace {

constexpr std::size_t piece_bytes = 256 << 10;
constexpr unsigned key_bytes = 32;

void require(bool holds) {
  if (!holds)
    throw std::runtime_error{"the plain TLS stream failed"};
}

std::pair<os::descriptor, os::descriptor> loopback_pair() {
  const os::descriptor listener{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  os::descriptor dialler{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  require(::bind(listener.get(), generic, size) == 0 && ::listen(listener.get(), 1) == 0 &&
          ::getsockname(listener.get(), generic, &size) == 0 &&
          ::connect(dialler.get(), generic, size) == 0);
  return {std::move(dialler), os::descriptor{::accept(listener.get(), nullptr, nullptr)}};
}

std::shared_ptr<SSL> secure(int socket, bool is_server) {
  const std::shared_ptr<SSL_CTX> context{SSL_CTX_new(TLS_method()), SSL_CTX_free};
  SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION);
  SSL_CTX_set_ciphersuites(context.get(), "TLS_AES_128_GCM_SHA256");
  SSL_CTX_set_psk_server_callback(context.get(),
                                  [](SSL*, const char*, unsigned char* key, unsigned) {
                                    std::fill_n(key, key_bytes, 1);
                                    return key_bytes;
                                  });
  SSL_CTX_set_psk_client_callback(
      context.get(), [](SSL*, const char*, char* name, unsigned, unsigned char* key, unsigned) {
        std::copy_n("b", 2, name);
        std::fill_n(key, key_bytes, 1);
        return key_bytes;
      });
  std::shared_ptr<SSL> stream{SSL_new(context.get()), SSL_free};
  SSL_set_fd(stream.get(), socket);
  require((is_server ? SSL_accept(stream.get()) : SSL_connect(stream.get())) == 1);
  return stream;
}

} // namespace

double time_tls_stream(std::span<const char> bytes, bool keep) {
  const auto sockets = loopback_pair();
  auto sending = std::async(std::launch::async, [&] {
    const auto stream = secure(sockets.first.get(), false);
    for (std::size_t at = 0, sent = 0; at < bytes.size(); at += sent)
      require(SSL_write_ex(stream.get(), &bytes[at], std::min(piece_bytes, bytes.size() - at),
                           &sent) == 1);
  });
  const auto stream = secure(sockets.second.get(), true);
  const auto start = std::chrono::steady_clock::now();
  const auto arrived = std::make_unique_for_overwrite<char[]>(keep ? bytes.size() : piece_bytes);
  for (std::size_t at = 0, got = 0; at < bytes.size(); at += got)
    require(SSL_read_ex(stream.get(), &arrived[keep ? at : 0],
                        std::min(piece_bytes, bytes.size() - at), &got) == 1);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  sending.get();
  return elapsed.count();
}

} // namespace roost::bench
