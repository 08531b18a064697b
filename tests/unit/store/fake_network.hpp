#pragma once

#include "actors/store/object_store.hpp"

#include <deque>
#include <filesystem>
#include <map>
#include <set>

namespace roost::test {

inline constexpr std::uint64_t kib = 1 << 10;
inline constexpr std::uint64_t mib = 1 << 20;

inline object_id id_of(std::uint64_t number) {
  return {.origin = 7, .number = number};
}

/// Each object has contents of its own, in which no two words are equal.
void write_contents(const wire::location& place, object_id id);
[[nodiscard]] bool has_contents(const wire::location& place, object_id id);
[[nodiscard]] bool are_contents(std::span<const std::byte> bytes, object_id id,
                                std::uint64_t offset);
[[nodiscard]] bool is_in_memory(const wire::location& place);
/// What the file of a location takes up.
[[nodiscard]] std::uint64_t allocated_bytes(const wire::location& place);
[[nodiscard]] std::size_t open_descriptors();

class network;

/// A store with its hub and its listener. Nothing moves until the test says so.
class node : public hub, public store_listener {
public:
  struct packet {
    channel_id channel;
    wire::message message;
    bulk payload;
  };

  node(network& net, store_options options);

  /// Reserves, writes and commits. Returns why there was no room.
  error put(std::uint64_t number, std::uint64_t size);
  /// Adopts a new memory file.
  void give(std::uint64_t number, std::uint64_t size);
  ticket ask_pin(std::vector<wire::source> sources);
  /// Pins what is here, and returns its place.
  wire::location pin_here(std::uint64_t number);
  /// Whether the ticket has been answered with the object.
  [[nodiscard]] bool got(ticket request, std::uint64_t number) const;
  [[nodiscard]] wire::holder holder() const { return {id, addresses}; }

  /// Each does one thing, and is false if there was nothing to do.
  bool send_one();
  bool offload_one();

  channel_id dial(dial_options options) override;
  void send(channel_id to, wire::message&& message) override;
  void send_bulk(channel_id to, wire::message message, bulk payload) override;
  void close(channel_id channel, const error& reason) override;
  void offload(helper who, std::function<void()> work,
               std::function<void(const error&)> done) override;
  [[nodiscard]] time_point now() const override;
  channel_id adopt(os::descriptor socket) override;
  std::vector<std::string> listen(const std::string& address, const std::string& key) override;
  void watch(int descriptor, std::function<void()> readable) override;
  void unwatch(int descriptor) override;
  void quit() override;

  void reserved(ticket request, result<wire::location> place) override;
  void pinned(ticket request, std::vector<wire::location> where) override;
  void pin_failed(ticket request, const pin_failure& why) override;
  void fetched(object_id object) override;

  peer_id id;
  channel_id relay;
  std::vector<std::string> addresses;
  bool reachable = true;
  bool stalled = false; ///< What it sends stays in the outbox.
  bool gone = false;
  int dials = 0;
  ticket last_ticket = 0;
  std::map<ticket, result<wire::location>> rooms;
  std::map<ticket, std::vector<wire::location>> places;
  std::map<ticket, pin_failure> failures;
  std::vector<object_id> arrivals;
  std::deque<packet> outbox;
  std::deque<std::pair<std::function<void()>, std::function<void(const error&)>>> offloads;
  object_store store;

private:
  network& net_;
};

/// Joins nodes by direct channels and through a scheduler.
class network {
public:
  network();
  network(const network&) = delete;
  network& operator=(const network&) = delete;
  ~network();

  /// With a key, the node listens and dials.
  node& add(store_options options = {});
  /// Until nothing moves.
  void run();
  void run_until(const std::function<bool()>& condition);
  bool step();
  /// Closes every direct channel, and loses what is on it.
  void cut_direct();
  /// The scheduler forgets the node, and tells the others.
  void lose(node& lost);

  std::filesystem::path directory;
  time_point clock{};
  std::uint64_t relayed_bytes = 0;
  /// Sees, and may change, each message on its way.
  std::function<void(node::packet&)> tamper;

private:
  friend node;
  struct link {
    node* dialler;
    node* listener;
    bool open = false;
  };

  void carry(node& sender, node::packet packet);
  void relay(node& sender, const node::packet& packet);
  void cut(channel_id channel);

  std::map<peer_id, std::unique_ptr<node>> nodes_;
  std::map<channel_id, link> links_;
  channel_id last_channel_ = 0;
};

} // namespace roost::test
