#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>

// TLS between two sides that each keep a private key, and know the other's public one.

namespace roost::channel {

using key_pointer = std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)>;

/// A new P-256 key.
key_pointer make_key_pair();
/// The 32 bytes of SHA-256 over the public key.
std::string fingerprint(const EVP_PKEY& key);

/// Stands in place of a shared key, and is longer than one: the peer's fingerprint, and then our
/// own private key.
std::string pinned_key(const std::string& peers_fingerprint, const EVP_PKEY& own);
/// Has the connection present the private key of a `pinned_key`. False if it has none.
bool present_key(SSL* ssl, std::string_view pinned);

} // namespace roost::channel
