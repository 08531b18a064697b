#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

// OpenSSL's randomness and ciphers, and Shamir's secret sharing. Failures throw `invalid_request`.

namespace roost::fl {

inline constexpr std::size_t secret_bytes = 32;
inline constexpr std::size_t seal_overhead_bytes = 16;

std::string random_secret();
/// Between 0 and 1, and neither.
double random_fraction();
void add_noise(std::span<double> values, double deviation);

/// X25519, whose private key is any secret.
std::string public_key_of(const std::string& secret);
/// A secret that the owners of two keys both arrive at, and that differs for each `purpose`.
std::string agree(const std::string& secret, const std::string& peers_key,
                  const std::string& purpose);

/// AES-256-GCM. Use a key for one message only.
std::string seal(const std::string& key, const std::string& plain);
/// Nothing if it has been changed, or was sealed under another key.
std::optional<std::string> unseal(const std::string& key, const std::string& sealed);

/// Adds, or subtracts, the seed's stream of AES-256-CTR modulo 2^64.
void apply_mask(std::span<std::uint64_t> words, const std::string& seed, bool subtract);

/// Up to 255 shares, each a byte longer than the secret. Any `threshold` of them give it back, and
/// fewer say nothing about it.
std::vector<std::string> split_secret(const std::string& secret, std::size_t count,
                                      std::size_t threshold);
std::string join_secret(const std::vector<std::string>& shares);

} // namespace roost::fl
