#pragma once

#include "actors/base/time.hpp"
#include "actors/os/descriptor.hpp"
#include "messages/wire/protocol.hpp"

#include <roost/error.hpp>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace roost {

/// Never 0 and never reused.
using channel_id = std::uint64_t;

/// Names one incarnation of a process.
using peer_id = std::uint64_t;

enum class peer_kind : std::uint8_t { client, scheduler, nanny, worker, link, node };

template <class... Kinds>
bool is_one_of(const wire::message& message) {
  return (std::holds_alternative<Kinds>(message) || ...);
}

/// What each side says of itself in the handshake.
struct peer_info {
  peer_kind kind = peer_kind::client;
  peer_id id = 0;
  std::string name{};
  std::string key_name{}; ///< Which key of the listener's ring TLS has proved it to hold.
};

/// Gives the 32 bytes that go by a name, or nothing. The broker's thread calls it. If it cannot
/// tell yet, it throws, and the peer dials again.
using key_ring = std::function<std::optional<std::string>(const std::string& key_name)>;

/// Bytes that travel beside a message. They stay valid while `owner` lives.
struct bulk {
  std::shared_ptr<const void> owner{};
  std::span<const std::byte> bytes{};
};

inline constexpr std::size_t bulk_bytes_max = 1 << 20;

/// How to reach a peer over TCP.
struct route {
  std::vector<std::string> addresses{}; ///< `HOST:PORT` or `[V6]:PORT`, each tried.
  std::string key{};      ///< The 32 bytes that both sides hold, or a `channel::pinned_key`.
  peer_id expected = 0;   ///< Any other peer is the wrong one; 0 accepts any.
  std::string key_name{}; ///< For a listener that has a ring of keys.
  std::string proxy{};    ///< `HOST:PORT` of an HTTP proxy to dial through.
  std::string proxy_credentials{}; ///< `USER:PASSWORD`
};

struct dial_options {
  /// Asked before each round of attempts, off the broker's thread, since a cluster file may appear
  /// or change. It throws roost::error to say why there is no route yet. The end of the channel
  /// waits for a call that is under way.
  std::function<route()> find{};
  /// How long the first connection may take; without it, as long as it takes.
  std::optional<std::chrono::nanoseconds> patience{};
};

/// The actors that do a process's blocking work. Each has one job and a thread to itself, so one
/// that is stuck holds up no other.
enum class helper : std::uint8_t {
  disk_writer,    ///< Moves a store's objects to and from disk, and frees their memory.
  launcher,       ///< Finds what a nanny starts its workers from.
  printer,        ///< Hands a client what its tasks print.
  journal_writer, ///< Appends to a scheduler's journal.
  output_writer,  ///< Keeps the output of detached tasks.
  log_reader,     ///< Reads the logs of batch jobs.
  aggregator,     ///< Checks and combines a federated link's updates.
  app_runner,     ///< Runs a federated node's app.
  stack_reader,   ///< Reads the stacks of a nanny's workers.
  gpu_reader,     ///< Measures a nanny's GPUs.
};

/// What the broker does for the role that it runs. Only the broker's thread calls it, and no call
/// calls back into the role before it returns.
class hub {
public:
  virtual ~hub() = default;

  /// A channel over a connected Unix socket. It ends with the socket, and has no heartbeats.
  virtual channel_id adopt(os::descriptor socket) = 0;
  /// Accepts channels over TCP and TLS. Returns the addresses that others can dial; throws
  /// roost::error if it cannot listen.
  virtual std::vector<std::string> listen(const std::string& address, const std::string& key) = 0;
  /// Likewise, for peers that each have a key of their own.
  virtual std::vector<std::string> listen_with(const std::string& /*address*/,
                                               const key_ring& /*keys*/) {
    return {};
  }
  /// A channel over TCP and TLS that reconnects and resumes until the peer has been silent for the
  /// liveness timeout.
  virtual channel_id dial(dial_options options) = 0;
  /// The host part of our end's address, for a TCP channel that has opened.
  [[nodiscard]] virtual std::optional<std::string> local_address(channel_id /*channel*/) const {
    return std::nullopt;
  }

  /// For how long nothing has come from the peer, if its heartbeats are overdue. Otherwise 0.
  [[nodiscard]] virtual std::chrono::nanoseconds silence_of(channel_id /*channel*/) const {
    return {};
  }

  /// Queues a message, also before the channel has opened; one for a closed channel is dropped.
  /// All that is queued leaves in batches after the role has settled.
  virtual void send(channel_id to, wire::message&& message) = 0;
  /// Bulk messages keep their order among themselves, and let the others pass.
  virtual void send_bulk(channel_id to, wire::message message, bulk payload) = 0;
  /// Ends a channel after what is queued. The peer's `closed` gets the reason; ours is not called.
  virtual void close(channel_id channel, const error& reason) = 0;

  /// Calls back while the descriptor is readable or at its end. Unwatch it before closing it, which
  /// is allowed from inside any callback; after that the callback is never called again.
  virtual void watch(int descriptor, std::function<void()> readable) = 0;
  virtual void unwatch(int descriptor) = 0;

  /// Runs blocking work on that helper, behind its earlier work, and then `done` here, with what it
  /// threw. A roost::error or std::system_error is an outcome. Anything else is a fault, for which
  /// the helper is restarted; past ten in a minute, the broker throws.
  virtual void offload(helper who, std::function<void()> work,
                       std::function<void(const error&)> done) = 0;
  /// The state of each helper that has been given any work, for `roost status`.
  [[nodiscard]] virtual std::vector<wire::helper_status> helpers() const { return {}; }

  /// The time of the event being handled.
  [[nodiscard]] virtual time_point now() const = 0;
  /// Ends the broker, after a short, bounded effort to deliver what is queued. The role gets no
  /// more events. Offloaded work still runs, but without its `done`.
  virtual void quit() = 0;
};

/// What makes a broker a scheduler, a nanny, a worker or a client.
class role {
public:
  virtual ~role() = default;

  virtual void start(hub& host) = 0;
  virtual void opened(channel_id channel, const peer_info& peer) = 0;
  /// `payload` is empty unless it was sent as bulk, and valid during the call.
  virtual void received(channel_id channel, wire::message&& message,
                        std::span<const std::byte> payload) = 0;
  /// Once a channel, also for an adopted or dialled one that never opened. The reason is the peer's
  /// own, `access_denied`, `version_mismatch`, or `host_lost` with what was observed.
  virtual void closed(channel_id channel, const error& reason) = 0;
  /// Called after each run of events, and at the time that it last returned.
  virtual std::optional<time_point> settle() = 0;
};

/// The versions of the protocol that one side speaks.
struct version_range {
  std::uint32_t oldest = 2;
  std::uint32_t newest = 2;
};

/// What a process of one kind may say to one of the other; null if the two never talk.
const wire::conversation* conversation_between(peer_kind from, peer_kind to);

struct broker_options {
  peer_info self{};
  /// A TCP peer from which no byte has come for this long is lost. A dialler takes the listener's.
  std::chrono::nanoseconds liveness = std::chrono::seconds{30};
  version_range versions{};
  /// A channel that holds more than this for its peer, unsent or unacknowledged, is closed with
  /// `limit_exceeded`.
  std::uint64_t backlog_bytes_max = std::uint64_t{4} << 30;
  /// A message from outside a channel's conversation breaks the protocol, and closes the channel.
  const wire::conversation* (*conversation)(peer_kind from, peer_kind to) = conversation_between;
};

/// Runs an actor system with one broker for the role on the calling thread, until the role quits.
/// What the role throws ends it and is thrown from here.
void run_broker(role& logic, const broker_options& options);

} // namespace roost
