#pragma once

#include "actors/channel/loop/event_loop.hpp"

namespace roost::channel {

inline constexpr std::size_t key_bytes = 32;

enum class tls_side : std::uint8_t { client, server };

/// A client offers the key called `name`; a server accepts any key of the ring. A cluster's key has
/// an empty name.
struct tls_keys {
  /// A server's ring throws if it cannot tell yet. The dialler is then not refused, and redials.
  key_ring ring{};
  std::string name{};
};

/// A key ring that holds just this key.
key_ring ring_of(std::string key, std::string name = {});

/// TLS 1.3 over a connected socket, in which each side proves that it holds a key. The reader gets
/// `secured` before any bytes, and nothing may be written until then. A key is shared, or is a
/// `pinned_key`. A peer with any other key or certificate ends it with `access_denied`.
std::shared_ptr<connection> secure(event_loop& loop, os::descriptor socket, tls_side side,
                                   tls_keys keys, connection::reader& reader);

/// The same protocol for a caller that moves the bytes itself. Throws roost::error.
class tls_stream {
public:
  tls_stream(tls_side side, std::string key);
  tls_stream(const tls_stream&) = delete;
  tls_stream& operator=(const tls_stream&) = delete;
  ~tls_stream();

  [[nodiscard]] bool is_secure() const { return is_secure_; }
  /// Takes bytes from the peer, and appends what they carry to `plain`.
  void decrypt(std::string_view arrived, std::string& plain);
  void encrypt(std::string_view plain);

  std::string outgoing; ///< To be sent to the peer.

private:
  struct parts;
  void collect();

  std::unique_ptr<parts> parts_;
  bool is_secure_ = false;
};

} // namespace roost::channel
