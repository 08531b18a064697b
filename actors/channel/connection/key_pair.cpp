#include "actors/channel/connection/key_pair.hpp"

#include "actors/channel/connection/tls.hpp"

#include <openssl/ssl.h>

#include <stdexcept>

namespace roost::channel {

namespace {

std::string der_of(int (*write)(const EVP_PKEY*, unsigned char**), const EVP_PKEY& key) {
  unsigned char* bytes = nullptr;
  const int count = write(&key, &bytes);
  if (count <= 0)
    throw std::runtime_error{"OpenSSL cannot write a key"};
  std::string der{reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(count)};
  OPENSSL_clear_free(bytes, der.size());
  return der;
}

} // namespace

key_pointer make_key_pair() {
  key_pointer made{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free};
  if (!made)
    throw std::runtime_error{"OpenSSL cannot make a key"};
  return made;
}

std::string fingerprint(const EVP_PKEY& key) {
  const auto der = der_of(i2d_PUBKEY, key);
  std::string digest(key_bytes, '\0');
  if (EVP_Digest(der.data(), der.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr,
                 EVP_sha256(), nullptr) != 1)
    throw std::runtime_error{"OpenSSL cannot hash a key"};
  return digest;
}

std::string pinned_key(const std::string& peers_fingerprint, const EVP_PKEY& own) {
  return peers_fingerprint + der_of(i2d_PrivateKey, own);
}

bool present_key(SSL* ssl, std::string_view pinned) {
  const auto der = pinned.substr(key_bytes);
  const auto* bytes = reinterpret_cast<const unsigned char*>(der.data());
  const key_pointer own{d2i_AutoPrivateKey(nullptr, &bytes, std::ssize(der)), EVP_PKEY_free};
  // TLS carries a public key in a certificate. The peer looks at nothing else in it.
  const std::unique_ptr<X509, decltype(&X509_free)> wrapper{X509_new(), X509_free};
  if (!own || !wrapper)
    return false;
  const bool is_edwards =
      EVP_PKEY_is_a(own.get(), "ED25519") == 1 || EVP_PKEY_is_a(own.get(), "ED448") == 1;
  X509_gmtime_adj(X509_getm_notBefore(wrapper.get()), 0);
  X509_gmtime_adj(X509_getm_notAfter(wrapper.get()), 0);
  return X509_set_pubkey(wrapper.get(), own.get()) == 1 &&
         X509_sign(wrapper.get(), own.get(), is_edwards ? nullptr : EVP_sha256()) > 0 &&
         SSL_use_certificate(ssl, wrapper.get()) == 1 && SSL_use_PrivateKey(ssl, own.get()) == 1;
}

} // namespace roost::channel
