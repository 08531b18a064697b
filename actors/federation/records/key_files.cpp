#include "actors/federation/records/key_files.hpp"

#include <roost/fl/run.hpp>

#include <openssl/pem.h>

namespace roost::fl {

namespace {

using bio_pointer = std::unique_ptr<BIO, decltype(&BIO_free)>;

template <class Result>
Result* read_pem(const path& file, Result* (*read)(BIO*, Result**, pem_password_cb*, void*)) {
  const bio_pointer in{BIO_new_file(file.c_str(), "r"), BIO_free};
  if (!in)
    refuse("cannot read the key file {}", file.string());
  // Without a callback, OpenSSL would ask for a passphrase on the terminal.
  return read(in.get(), nullptr, [](char*, int, int, void*) { return -1; }, nullptr);
}

template <class Writer>
void write_pem(const path& file, const Writer& write) {
  const bio_pointer out{BIO_new(BIO_s_mem()), BIO_free};
  BUF_MEM* text = nullptr;
  if (!out || write(out.get()) != 1 || BIO_ctrl(out.get(), BIO_C_GET_BUF_MEM_PTR, 0, &text) != 1)
    throw error{storage_failed{{}, "cannot write " + file.string()}};
  write_durably(file, {text->data, text->length});
}

channel::key_pointer usable(EVP_PKEY* found, const path& file) {
  channel::key_pointer key{found, EVP_PKEY_free};
  if (EVP_PKEY_can_sign(found) != 1 || EVP_PKEY_get_security_bits(found) < 112)
    refuse("the key in {} cannot sign, or is weaker than RSA with 2048 bits", file.string());
  return key;
}

} // namespace

channel::key_pointer read_public_key(const path& file) {
  if (contents_of(file).value_or("").find("PRIVATE KEY") != std::string::npos)
    refuse("{} holds a private key, which should never leave its node; give the public key or the "
           "certificate",
           file.string());
  const std::unique_ptr<X509, decltype(&X509_free)> certificate{read_pem(file, PEM_read_bio_X509),
                                                                X509_free};
  if (certificate && (X509_cmp_current_time(X509_get0_notBefore(certificate.get())) >= 0 ||
                      X509_cmp_current_time(X509_get0_notAfter(certificate.get())) <= 0))
    refuse("the certificate in {} has expired, or is not valid yet", file.string());
  auto* key =
      certificate ? X509_get_pubkey(certificate.get()) : read_pem(file, PEM_read_bio_PUBKEY);
  if (key == nullptr)
    refuse("{} holds no public key or certificate in PEM form", file.string());
  return usable(key, file);
}

channel::key_pointer read_private_key(const path& file) {
  auto* key = read_pem(file, PEM_read_bio_PrivateKey);
  if (key == nullptr)
    refuse("{} holds no private key in PEM form without a passphrase", file.string());
  return usable(key, file);
}

void make_key(const std::string& file) {
  for (const auto& each : {file, file + ".pub"})
    if (file.empty() || contents_of(each))
      refuse("'{}' cannot take a new key; name a file that does not exist", each);
  const auto key = channel::make_key_pair();
  write_pem(file, [&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
  write_pem(file + ".pub", [&](BIO* out) { return PEM_write_bio_PUBKEY(out, key.get()); });
}

} // namespace roost::fl
