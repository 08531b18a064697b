#include "actors/federation/privacy/primitives.hpp"

#include "actors/federation/errors.hpp"
#include "actors/federation/numbers.hpp"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <array>
#include <cmath>
#include <numbers>

namespace roost::fl {

namespace {

using key_pointer = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using cipher_pointer = std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)>;

void require(bool done, const char* what) {
  if (!done)
    refuse("OpenSSL cannot {}", what);
}

const unsigned char* in(const auto& data) {
  return reinterpret_cast<const unsigned char*>(data.data());
}

unsigned char* out(auto& data) {
  return reinterpret_cast<unsigned char*>(data.data());
}

void randomise(auto& data) {
  require(RAND_priv_bytes_ex(nullptr, out(data), std::span{data}.size_bytes(), 0) == 1,
          "give random bytes");
}

double fraction_of(std::uint64_t bits) {
  return (static_cast<double>(bits >> 12) + 0.5) * 0x1p-52;
}

key_pointer private_key(const std::string& secret) {
  key_pointer key{EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nullptr, in(secret), secret.size()),
                  EVP_PKEY_free};
  require(key != nullptr, "read a private key");
  return key;
}

cipher_pointer start_cipher(const EVP_CIPHER* kind, const std::string& key, bool encrypt) {
  constexpr std::array<unsigned char, 16> nonce{}; // No key is used twice.
  cipher_pointer cipher{EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free};
  require(cipher && key.size() == secret_bytes &&
              EVP_CipherInit_ex(cipher.get(), kind, nullptr, in(key), nonce.data(),
                                encrypt ? 1 : 0) == 1,
          "start a cipher");
  return cipher;
}

void run_cipher(const cipher_pointer& cipher, auto& data) {
  int count = 0;
  require(EVP_CipherUpdate(cipher.get(), out(data), &count, in(data),
                           static_cast<int>(std::span{data}.size_bytes())) == 1,
          "run a cipher");
}

/// In the field of 256 elements that AES uses, and in constant time.
unsigned multiply(unsigned a, unsigned b) {
  unsigned product = 0;
  for (int bit = 0; bit < 8; ++bit, b >>= 1) {
    product ^= a & -(b & 1);
    a = (a << 1) ^ (0x11b & -(a >> 7));
  }
  return product;
}

unsigned inverse(unsigned a) {
  unsigned power = 1; // a^254
  for (int bit = 0; bit < 7; ++bit) {
    a = multiply(a, a);
    power = multiply(power, a);
  }
  return power;
}

} // namespace

std::string random_secret() {
  std::string secret(secret_bytes, '\0');
  randomise(secret);
  return secret;
}

double random_fraction() {
  std::array<std::uint64_t, 1> bits{};
  randomise(bits);
  return fraction_of(bits[0]);
}

void add_noise(std::span<double> values, double deviation) {
  if (deviation == 0)
    return;
  std::vector<std::uint64_t> bits(values.size() + 1);
  randomise(bits);
  for (std::size_t i = 0; i < values.size(); i += 2) { // Box and Muller's method
    const auto radius = deviation * std::sqrt(-2 * std::log(fraction_of(bits[i])));
    const auto angle = 2 * std::numbers::pi * fraction_of(bits[i + 1]);
    values[i] += radius * std::cos(angle);
    if (i + 1 < values.size())
      values[i + 1] += radius * std::sin(angle);
  }
}

std::string public_key_of(const std::string& secret) {
  std::string key(secret_bytes, '\0');
  auto size = key.size();
  require(EVP_PKEY_get_raw_public_key(private_key(secret).get(), out(key), &size) == 1,
          "make a public key");
  return key;
}

std::string agree(const std::string& secret, const std::string& peers_key,
                  const std::string& purpose) {
  const key_pointer peer{
      EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr, in(peers_key), peers_key.size()),
      EVP_PKEY_free};
  const std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)> exchange{
      EVP_PKEY_CTX_new(private_key(secret).get(), nullptr), EVP_PKEY_CTX_free};
  std::string point(secret_bytes, '\0');
  std::string key(secret_bytes, '\0');
  auto size = point.size();
  require(peer && exchange && EVP_PKEY_derive_init(exchange.get()) == 1 &&
              EVP_PKEY_derive_set_peer(exchange.get(), peer.get()) == 1 &&
              EVP_PKEY_derive(exchange.get(), out(point), &size) == 1 &&
              HMAC(EVP_sha256(), purpose.data(), static_cast<int>(purpose.size()), in(point), size,
                   out(key), nullptr) != nullptr,
          "use a node's public key");
  return key;
}

std::string seal(const std::string& key, const std::string& plain) {
  const auto cipher = start_cipher(EVP_aes_256_gcm(), key, true);
  auto sealed = plain;
  run_cipher(cipher, sealed);
  std::string tag(seal_overhead_bytes, '\0');
  int count = 0;
  require(EVP_CipherFinal_ex(cipher.get(), out(tag), &count) == 1 &&
              EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_GCM_GET_TAG, seal_overhead_bytes,
                                  tag.data()) == 1,
          "seal a share");
  return sealed + tag;
}

std::optional<std::string> unseal(const std::string& key, const std::string& sealed) {
  if (sealed.size() < seal_overhead_bytes)
    return std::nullopt;
  auto plain = sealed.substr(0, sealed.size() - seal_overhead_bytes);
  auto tag = sealed.substr(plain.size());
  const auto cipher = start_cipher(EVP_aes_256_gcm(), key, false);
  run_cipher(cipher, plain);
  int count = 0;
  if (EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_GCM_SET_TAG, seal_overhead_bytes, tag.data()) !=
          1 ||
      EVP_CipherFinal_ex(cipher.get(), out(tag), &count) != 1)
    return std::nullopt;
  return plain;
}

void apply_mask(std::span<std::uint64_t> words, const std::string& seed, bool subtract) {
  const auto cipher = start_cipher(EVP_aes_256_ctr(), seed, true);
  std::vector<std::uint64_t> mask;
  for_each_block(words.size(), [&](std::size_t first, std::size_t count) {
    mask.assign(count, 0);
    run_cipher(cipher, mask);
    for (std::size_t i = 0; i < count; ++i)
      words[first + i] += subtract ? -mask[i] : mask[i];
  });
}

// Each byte of the secret is the value at 0 of a random polynomial. A share is a point x, and then
// each polynomial's value there.

std::vector<std::string> split_secret(const std::string& secret, std::size_t count,
                                      std::size_t threshold) {
  std::vector<std::string> shares;
  for (std::size_t x = 1; x <= count; ++x)
    shares.emplace_back(1, static_cast<char>(x));
  std::vector<std::uint8_t> coefficients(threshold); // The highest first.
  for (const char byte : secret) {
    randomise(coefficients);
    coefficients.back() = static_cast<std::uint8_t>(byte);
    for (auto& share : shares) {
      unsigned value = 0;
      for (const auto each : coefficients)
        value = multiply(value, in(share)[0]) ^ each;
      share += static_cast<char>(value);
    }
  }
  return shares;
}

std::string join_secret(const std::vector<std::string>& shares) {
  std::string secret(shares.at(0).size() - 1, '\0');
  for (const auto& share : shares) {
    unsigned weight = 1; // Lagrange's
    for (const auto& other : shares)
      if (&other != &share)
        weight = multiply(weight, multiply(in(other)[0], inverse(in(other)[0] ^ in(share)[0])));
    for (std::size_t i = 0; i < secret.size(); ++i)
      out(secret)[i] ^= static_cast<unsigned char>(multiply(weight, in(share)[i + 1]));
  }
  return secret;
}

} // namespace roost::fl
