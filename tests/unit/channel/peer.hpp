#pragma once

#include "actors/channel/hub.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace roost::testing {

/// These tests send one kind of message between any two kinds of process.
broker_options taking_anything(broker_options options = {});

/// A message that carries a number, and bytes of any length.
wire::message numbered(std::uint64_t number, std::size_t bytes = 0);
std::uint64_t number_of(const wire::message& message);
/// Bytes that depend on the seed and on their place.
std::string pattern(std::uint64_t seed, std::size_t bytes);
bulk bulk_of(std::string bytes);
std::string text_of(std::span<const std::byte> payload);
/// 0, 1, 2 and so on.
std::vector<std::uint64_t> sequence(std::size_t count);

/// What a peer's role has been told.
struct history {
  std::vector<std::pair<channel_id, peer_info>> opened;
  std::vector<std::uint64_t> numbers;
  std::vector<std::uint64_t> bulk_numbers;
  std::size_t damaged_payloads = 0; ///< Those that are not the `pattern` of their number.
  std::vector<error> closed;
};

/// A real broker on its own thread, whose role records everything.
class peer final : role {
public:
  explicit peer(broker_options options);
  ~peer() override { quit(); }

  /// Runs an action on the broker's thread, waits for it, and throws what it threw.
  void run(std::function<void(hub&)> action);
  /// The history as soon as it satisfies the condition. Throws if that takes a minute.
  history await(const std::function<bool(const history&)>& condition);
  channel_id await_opened() {
    return await([](const auto& h) { return !h.opened.empty(); }).opened[0].first;
  }
  error await_closed() {
    return await([](const auto& h) { return !h.closed.empty(); }).closed[0];
  }
  history await_numbers(std::size_t count) {
    return await([&](const auto& h) { return h.numbers.size() >= count; });
  }
  history so_far() {
    return await([](const auto&) { return true; });
  }
  /// Returns when the broker has ended.
  void quit();

private:
  void start(hub& host) override;
  void opened(channel_id channel, const peer_info& other) override;
  void received(channel_id channel, wire::message&& message,
                std::span<const std::byte> payload) override;
  void closed(channel_id channel, const error& reason) override;
  std::optional<time_point> settle() override;

  os::descriptor wake_ = os::make_event();
  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void(hub&)> action_;
  history history_;
  std::thread thread_;
};

} // namespace roost::testing
