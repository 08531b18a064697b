#pragma once

#include "actors/channel/hub.hpp"

#include <string_view>

namespace roost::channel {

/// A stream of bytes to a peer. Destroying it closes it, which is allowed inside its own callbacks.
class connection {
public:
  class reader {
  public:
    virtual void arrived(std::string_view bytes) = 0;
    /// The connection has ended, after everything that the peer sent. The cause is set if there is
    /// more to say than that it was closed.
    virtual void ended(const error& cause) = 0;
    /// The connection is no longer congested.
    virtual void drained() {}
    /// The peer has proved that it holds the key.
    virtual void secured() {}
    /// Bytes have arrived, though perhaps too few to decrypt.
    virtual void heard() {}
    /// The buffer that the reader would copy the next bytes to. Reading straight into it saves a
    /// copy.
    virtual std::span<char> room() { return {}; }

  protected:
    ~reader() = default;
  };

  virtual ~connection() = default;

  /// Sends what the socket takes at once, and keeps a copy of the rest.
  virtual void write(std::span<const std::string_view> pieces) = 0;
  /// Whether some of what was written still waits for the socket.
  [[nodiscard]] virtual bool congested() const = 0;
  [[nodiscard]] virtual int descriptor() const = 0;
  /// Once it is secured: the name of the key that both sides hold.
  [[nodiscard]] virtual std::string key_name() const { return {}; }

  void hand_to(reader& next) { reader_ = &next; }

protected:
  explicit connection(reader& first) : reader_{&first} {}
  [[nodiscard]] reader& current_reader() const { return *reader_; }

private:
  reader* reader_;
};

enum class readiness : std::uint8_t { readable, writable };

/// The broker's interface to the rest of the channel code, which keeps CAF's headers out of that.
class event_loop {
public:
  [[nodiscard]] virtual std::unique_ptr<connection> attach(os::descriptor socket,
                                                           connection::reader& reader) = 0;
  virtual void watch(int descriptor, readiness wanted, std::function<void()> ready) = 0;
  virtual void unwatch(int descriptor) = 0;
  virtual void offload(helper who, std::function<void()> work,
                       std::function<void(const error&)> done) = 0;
  [[nodiscard]] virtual std::vector<wire::helper_status> helpers() const = 0;
  [[nodiscard]] virtual time_point now() const = 0;

protected:
  ~event_loop() = default;
};

/// What an event loop runs.
class loop_client {
public:
  virtual ~loop_client() = default;

  /// Called first, after each round of events, and at the time that it last returned.
  virtual std::optional<time_point> settle() = 0;
  [[nodiscard]] virtual bool finished() const = 0;
};

using client_factory = std::function<std::unique_ptr<loop_client>(event_loop&)>;

/// Runs the CAF broker of that kind of process on this thread, until its client has finished or
/// thrown.
void run_event_loop(peer_kind kind, const client_factory& make_client);

} // namespace roost::channel
