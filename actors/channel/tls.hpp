#pragma once

#include "actors/channel/event_loop.hpp"

namespace roost::channel {

inline constexpr std::size_t key_bytes = 32;

enum class tls_side : std::uint8_t { client, server };

/// TLS 1.3 over a connected socket, in which each side proves that it holds `key`. The reader gets
/// `secured` before any bytes, and nothing may be written until then. A peer with another key, or
/// with a certificate instead, ends it with `access_denied`.
std::shared_ptr<connection> secure(event_loop& loop, os::descriptor socket, tls_side side,
                                   const std::string& key, connection::reader& reader);

} // namespace roost::channel
