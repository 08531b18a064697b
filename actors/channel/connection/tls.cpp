#include "actors/channel/connection/tls.hpp"

#include "actors/channel/connection/key_pair.hpp"
#include "actors/channel/session/reasons.hpp"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>

#include <sys/socket.h>

namespace roost::channel {

namespace {

/// A key's identity in the TLS handshake is this prefix followed by its name.
constexpr std::string_view identity_prefix = "roost";
constexpr std::size_t record_bytes_max = SSL3_RT_MAX_PLAIN_LENGTH;

/// Buffers that are filled and emptied within one call, so all connections of a thread share them.
struct scratch_space {
  std::string gathered; ///< Small pieces, on their way into one record.
  std::string encrypted;
  std::vector<char> decrypted = std::vector<char>(record_bytes_max);
};

scratch_space& scratch() {
  thread_local scratch_space space;
  return space;
}

/// What OpenSSL's callbacks need of a connection.
struct tls_state {
  key_ring ring;
  std::string identity; ///< On a server, the identity of the key that is being verified.
  std::string_view unread{};
  bool key_unknown = false;
  bool ring_failed = false;
  std::string expected_fingerprint{}; ///< Empty with a shared key.
  bool fingerprint_matches = false;

  [[nodiscard]] std::string key_name() const { return identity.substr(identity_prefix.size()); }
};

std::string describe_openssl(unsigned long code) {
  const char* text = ERR_reason_error_string(code);
  return text != nullptr ? text : "the peer ended the session";
}

template <class T>
T* required(T* made) {
  if (made == nullptr)
    throw std::runtime_error{"cannot set up TLS: " + describe_openssl(ERR_get_error())};
  return made;
}

tls_state& state_of(SSL* ssl) {
  return *static_cast<tls_state*>(SSL_get_app_data(ssl));
}

/// Empty if the ring has none.
std::string key_of(SSL* ssl, std::string_view identity) {
  if (!identity.starts_with(identity_prefix))
    return {};
  std::string key;
  // Nothing may be thrown through OpenSSL.
  if (thrown_by([&] {
        key = state_of(ssl).ring(std::string{identity.substr(identity_prefix.size())}).value_or("");
      }))
    state_of(ssl).ring_failed = true;
  return key;
}

SSL_SESSION* session_from_key(SSL* ssl, std::string_view identity) {
  constexpr std::array<unsigned char, 2> aes_128_gcm_sha256{0x13, 0x01};
  const auto key = key_of(ssl, identity);
  if (key.size() != key_bytes)
    return nullptr;
  const auto* cipher = SSL_CIPHER_find(ssl, aes_128_gcm_sha256.data());
  auto* session = SSL_SESSION_new();
  if (session != nullptr && cipher != nullptr &&
      SSL_SESSION_set1_master_key(session, reinterpret_cast<const unsigned char*>(key.data()),
                                  key.size()) == 1 &&
      SSL_SESSION_set_cipher(session, cipher) == 1 &&
      SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) == 1)
    return session;
  SSL_SESSION_free(session);
  return nullptr;
}

int offer_key(SSL* ssl, const EVP_MD* /*digest*/, const unsigned char** id, std::size_t* id_bytes,
              SSL_SESSION** session) {
  const auto& identity = state_of(ssl).identity;
  *id = reinterpret_cast<const unsigned char*>(identity.data());
  *id_bytes = identity.size();
  *session = session_from_key(ssl, identity);
  return *session != nullptr || !state_of(ssl).expected_fingerprint.empty() ? 1 : 0;
}

int find_key(SSL* ssl, const unsigned char* id, std::size_t id_bytes, SSL_SESSION** session) {
  const std::string_view identity{reinterpret_cast<const char*>(id), id_bytes};
  *session = session_from_key(ssl, identity);
  // OpenSSL then sends the alert `internal_error`, after which a dialler tries again.
  if (state_of(ssl).ring_failed)
    return 0;
  // Of several that are offered, OpenSSL goes on with the first that is known.
  if (*session != nullptr)
    state_of(ssl).identity = identity;
  state_of(ssl).key_unknown = *session == nullptr && identity.starts_with(identity_prefix);
  return 1;
}

bool pin(SSL* ssl, const std::string& key) {
  if (key.size() <= key_bytes || !present_key(ssl, key))
    return false;
  state_of(ssl).expected_fingerprint = key.substr(0, key_bytes);
  SSL_set_verify(ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  return true;
}

/// A client with a key pair sends its key's identity as the name of the server.
int find_key_pair(SSL* ssl, int* alert, void* /*unused*/) {
  const char* identity = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
  if (SSL_is_server(ssl) == 0 || identity == nullptr || SSL_session_reused(ssl) == 1)
    return SSL_TLSEXT_ERR_OK;
  auto& state = state_of(ssl);
  if (pin(ssl, key_of(ssl, identity))) {
    state.identity = identity;
    return SSL_TLSEXT_ERR_OK;
  }
  state.key_unknown = std::string_view{identity}.starts_with(identity_prefix);
  *alert = state.ring_failed ? SSL_AD_INTERNAL_ERROR : SSL_AD_UNRECOGNIZED_NAME;
  return SSL_TLSEXT_ERR_ALERT_FATAL;
}

/// Takes the place of OpenSSL's check of a chain: only the pinned key is accepted.
int check_fingerprint(X509_STORE_CTX* check, void* /*unused*/) {
  auto& state = state_of(
      static_cast<SSL*>(X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx())));
  std::string found;
  if (const auto* key = X509_get0_pubkey(X509_STORE_CTX_get0_cert(check));
      key != nullptr && !thrown_by([&] { found = fingerprint(*key); }))
    state.fingerprint_matches = found == state.expected_fingerprint;
  if (!state.fingerprint_matches)
    X509_STORE_CTX_set_error(check, X509_V_ERR_CERT_REJECTED);
  return state.fingerprint_matches ? 1 : 0;
}

/// Made at the first use of TCP, and kept until the process ends.
SSL_CTX* context() {
  static auto* const instance = [] {
    // A broker's thread may outlive the program's exit handlers.
    OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
    auto* made = required(SSL_CTX_new(TLS_method()));
    SSL_CTX_set_min_proto_version(made, TLS1_3_VERSION);
    SSL_CTX_set_ciphersuites(made, "TLS_AES_128_GCM_SHA256");
    SSL_CTX_set_num_tickets(made, 0);
    SSL_CTX_set_session_cache_mode(made, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_psk_use_session_callback(made, offer_key);
    SSL_CTX_set_psk_find_session_callback(made, find_key);
    SSL_CTX_callback_ctrl(made, SSL_CTRL_SET_TLSEXT_SERVERNAME_CB,
                          reinterpret_cast<void (*)()>(find_key_pair));
    SSL_CTX_set_cert_verify_callback(made, check_fingerprint, nullptr);
    return made;
  }();
  return instance;
}

int read_memory(BIO* bio, char* to, std::size_t bytes_max, std::size_t* count) {
  auto& unread = static_cast<tls_state*>(BIO_get_data(bio))->unread;
  *count = unread.copy(to, bytes_max);
  unread.remove_prefix(*count);
  BIO_clear_retry_flags(bio);
  if (*count == 0)
    BIO_set_retry_read(bio);
  return *count > 0 ? 1 : 0;
}

int write_memory(BIO* /*bio*/, const char* from, std::size_t bytes, std::size_t* count) {
  scratch().encrypted.append(from, bytes);
  *count = bytes;
  return 1;
}

/// A memory BIO over the broker's own buffers. OpenSSL's would cost one more copy each way.
const BIO_METHOD* memory_method() {
  static const auto* const instance = [] {
    auto* made = required(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "roost"));
    BIO_meth_set_read_ex(made, read_memory);
    BIO_meth_set_write_ex(made, write_memory);
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH ? 1 : 0;
    });
    return made;
  }();
  return instance;
}

error certificate_refused() {
  return access_denied{{}, "the peer has a certificate instead of the cluster's key"};
}

error handshake_failure(const tls_state& state) {
  const auto code = ERR_peek_last_error();
  const auto reason = ERR_GET_REASON(code);
  if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED)
    return state.expected_fingerprint.empty()
               ? certificate_refused()
               : access_denied{{}, "the peer's public key is not the one of the invitation"};
  const bool alerted = ERR_GET_LIB(code) == ERR_LIB_SSL && reason > SSL_AD_REASON_OFFSET &&
                       reason <= SSL_AD_REASON_OFFSET + UINT8_MAX &&
                       reason != SSL_R_TLSV1_ALERT_INTERNAL_ERROR &&
                       reason != SSL_R_SSLV3_ALERT_UNEXPECTED_MESSAGE;
  if (state.ring_failed)
    return host_lost{{}, "the peer's key cannot be looked up yet"};
  if (state.key_unknown)
    return access_denied{{}, "the peer's key was never issued here, or has been revoked"};
  if (reason == SSL_R_BINDER_DOES_NOT_VERIFY || alerted)
    return access_denied{
        {},
        state.key_name().empty()
            ? "the two sides do not hold the same key; give both the same, current cluster file"
            : "the key is not accepted: it has been revoked, or was issued elsewhere; ask for a "
              "new invitation"};
  return host_lost{{},
                   fmt::format("the peer does not speak TLS 1.3 with a shared key ({})",
                               describe_openssl(code))};
}

/// A client's handshake ends before the server has checked its key pair, so a refusal comes later.
error read_failure() {
  const auto code = ERR_peek_last_error();
  if (ERR_GET_REASON(code) == SSL_R_SSLV3_ALERT_BAD_CERTIFICATE)
    return access_denied{{}, "the peer expects another public key than ours"};
  return host_lost{{}, "TLS failed: " + describe_openssl(code)};
}

using ssl_pointer = std::unique_ptr<SSL, decltype(&SSL_free)>;

ssl_pointer make_ssl(tls_state& state, tls_side side) {
  ssl_pointer ssl{required(SSL_new(context())), SSL_free};
  auto* bio = required(BIO_new(memory_method()));
  BIO_set_data(bio, &state);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl.get(), bio, bio);
  SSL_set_app_data(ssl.get(), &state);
  if (side == tls_side::server) {
    SSL_set_accept_state(ssl.get());
  } else {
    // No certificate is trusted. By default a client would accept any in place of the key.
    SSL_set_verify(ssl.get(), SSL_VERIFY_PEER, nullptr);
    if (pin(ssl.get(), key_of(ssl.get(), state.identity)))
      SSL_ctrl(ssl.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
               state.identity.data());
    SSL_set_connect_state(ssl.get());
  }
  return ssl;
}

class tls_connection final : public connection,
                             connection::reader,
                             public std::enable_shared_from_this<tls_connection> {
public:
  tls_connection(event_loop& loop, os::descriptor socket, tls_side side, tls_keys keys,
                 connection::reader& first)
      : connection{first}, side_{side},
        state_{.ring = std::move(keys.ring), .identity = std::string{identity_prefix} + keys.name},
        socket_{loop.attach(std::move(socket), *this)} {
    // A server sets up TLS only when bytes arrive, so a silent connection costs it no TLS state.
    if (side_ == tls_side::client) {
      set_up();
      SSL_do_handshake(ssl_.get());
      send_encrypted();
    }
  }

  void write(std::span<const std::string_view> pieces) override {
    auto& gathered = scratch().gathered;
    for (const auto piece : pieces) {
      if (gathered.size() + piece.size() > record_bytes_max) {
        encrypt(gathered);
        gathered.clear();
      }
      if (piece.size() > record_bytes_max)
        encrypt(piece);
      else
        gathered += piece;
    }
    encrypt(gathered);
    gathered.clear();
    send_encrypted();
  }

  bool congested() const override { return socket_->congested(); }
  int descriptor() const override { return socket_->descriptor(); }
  std::string key_name() const override { return state_.key_name(); }

private:
  void set_up() { ssl_ = make_ssl(state_, side_); }

  void arrived(std::string_view bytes) override {
    if (failed_)
      return;
    const auto self = shared_from_this();
    const auto wanted = [&] { return self.use_count() > 1 && !failed_; };
    if (!ssl_)
      set_up();
    ERR_clear_error();
    state_.unread = bytes;
    current_reader().heard();
    if (!secured_)
      shake_hands();
    while (secured_ && wanted() && decrypt()) {
    }
    state_.unread = {};
  }

  void ended(const error& cause) override {
    if (!failed_)
      fail(cause);
  }

  void drained() override { current_reader().drained(); }

  void shake_hands() {
    const int result = SSL_do_handshake(ssl_.get());
    send_encrypted();
    if (result != 1) {
      if (SSL_get_error(ssl_.get(), result) != SSL_ERROR_WANT_READ)
        fail(handshake_failure(state_));
    } else if (SSL_session_reused(ssl_.get()) != 1 && !state_.fingerprint_matches) {
      fail(certificate_refused());
    } else {
      secured_ = true;
      current_reader().secured();
    }
  }

  /// Decrypts and delivers the next piece. False when nothing more can be read.
  bool decrypt() {
    if (state_.unread.empty() && SSL_pending(ssl_.get()) == 0)
      return false;
    auto room = current_reader().room();
    if (room.empty())
      room = scratch().decrypted;
    std::size_t count = 0;
    const int result = SSL_read_ex(ssl_.get(), room.data(), room.size(), &count);
    send_encrypted();
    if (result == 1)
      current_reader().arrived({room.data(), count});
    else if (SSL_get_error(ssl_.get(), result) != SSL_ERROR_WANT_READ)
      fail(read_failure());
    return result == 1;
  }

  void encrypt(std::string_view bytes) {
    std::size_t count = 0;
    // After a failed write the stream has a gap, so end it. The reader hears of that from the
    // socket.
    if (!bytes.empty() && SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &count) != 1)
      ::shutdown(descriptor(), SHUT_RDWR);
  }

  void send_encrypted() {
    auto& encrypted = scratch().encrypted;
    if (encrypted.empty())
      return;
    const std::string_view piece = encrypted;
    socket_->write({&piece, 1});
    encrypted.clear();
  }

  void fail(const error& cause) {
    failed_ = true;
    current_reader().ended(cause);
  }

  tls_side side_;
  tls_state state_;
  ssl_pointer ssl_{nullptr, SSL_free};
  std::unique_ptr<connection> socket_;
  bool secured_ = false;
  bool failed_ = false;
};

} // namespace

struct tls_stream::parts {
  tls_state state;
  ssl_pointer ssl{nullptr, SSL_free};
};

tls_stream::tls_stream(tls_side side, std::string key)
    : parts_{std::make_unique<parts>(
          parts{{.ring = ring_of(std::move(key)), .identity = std::string{identity_prefix}}})} {
  parts_->ssl = make_ssl(parts_->state, side);
  std::string nothing;
  decrypt({}, nothing);
}

tls_stream::~tls_stream() = default;

void tls_stream::collect() {
  outgoing += scratch().encrypted;
  scratch().encrypted.clear();
}

void tls_stream::decrypt(std::string_view arrived, std::string& plain) {
  auto* ssl = parts_->ssl.get();
  ERR_clear_error();
  parts_->state.unread = arrived;
  int result = is_secure_ ? 1 : SSL_do_handshake(ssl);
  if (result == 1 && !std::exchange(is_secure_, true) && SSL_session_reused(ssl) != 1)
    throw certificate_refused();
  auto& piece = scratch().decrypted;
  for (std::size_t count = 0;
       result == 1 && (result = SSL_read_ex(ssl, piece.data(), piece.size(), &count)) == 1;)
    plain.append(piece.data(), count);
  collect();
  if (SSL_get_error(ssl, result) != SSL_ERROR_WANT_READ)
    throw error{host_lost{{}, "TLS failed: " + describe_openssl(ERR_peek_last_error())}};
}

void tls_stream::encrypt(std::string_view plain) {
  std::size_t count = 0;
  const int result = SSL_write_ex(parts_->ssl.get(), plain.data(), plain.size(), &count);
  collect();
  if (result != 1)
    throw error{host_lost{{}, "TLS failed: " + describe_openssl(ERR_peek_last_error())}};
}

key_ring ring_of(std::string key, std::string name) {
  return [key = std::move(key), name = std::move(name)](const std::string& wanted) {
    return wanted == name ? std::optional{key} : std::nullopt;
  };
}

std::shared_ptr<connection> secure(event_loop& loop, os::descriptor socket, tls_side side,
                                   tls_keys keys, connection::reader& reader) {
  return std::make_shared<tls_connection>(loop, std::move(socket), side, std::move(keys), reader);
}

} // namespace roost::channel
