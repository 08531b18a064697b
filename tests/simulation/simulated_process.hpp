#pragma once

#include "tests/simulation/simulated_channel.hpp"

#include <set>

namespace roost::simulation {

/// A broker for a real role, with real channels, and the faults that can strike a process.
class simulated_process : public hub {
public:
  /// Gives the process that a dial of that peer reaches, if any. The scheduler is dialled as 0.
  using directory = std::function<simulated_process*(peer_id)>;

  simulated_process(timeline& time, peer_info self, directory listeners)
      : time_{time}, options_{.self = std::move(self)}, listeners_{std::move(listeners)} {}

  void run(role& logic);
  /// Has the role settle after the event. It waits for the end of a pause, and a death drops it.
  void act(std::function<void()> event);
  void later(nanoseconds delay, std::function<void()> event);
  [[nodiscard]] peer_id id() const { return options_.self.id; }
  [[nodiscard]] bool alive() const { return role_ != nullptr; }
  [[nodiscard]] bool has_quit() const { return quitting_; }
  /// Whether the role has settled since the last event. Only then do its invariants hold.
  [[nodiscard]] bool is_at_rest() const { return alive() && at_rest_; }

  /// Without a word. What it has sent may yet arrive, and its peers notice a while later.
  void die();
  void pause(nanoseconds span);
  void reset_some_channel();
  void stall_some_channel(nanoseconds span);
  /// For longer than the liveness timeout, so that both ends give up every channel. It runs on.
  void cut_off(nanoseconds span);

  std::function<void()> settled = [] {};
  std::function<void()> ended = [] {};
  std::function<void(const wire::message&)> sent = [](const wire::message&) {};
  std::function<void(const wire::message&)> heard = [](const wire::message&) {};

  /// A channel that no fault strikes: what the role sends on it goes straight to `receive`.
  channel_id add_outlet(std::function<void(wire::message&&)> receive);

  channel_id dial(dial_options options) override;
  void send(channel_id to, wire::message&& message) override;
  void send_bulk(channel_id to, wire::message message, bulk payload) override;
  void close(channel_id channel, const error& reason) override;
  void offload(helper who, std::function<void()> work,
               std::function<void(const error&)> done) override;
  [[nodiscard]] time_point now() const override { return time_.now(); }
  void quit() override { quitting_ = true; }

private:
  struct channel_end final : channel::session::events {
    channel_end(simulated_process& owner, channel_id number) : process{owner}, id{number} {}

    simulated_channel::party as_party();
    void opened(const peer_info& who) override;
    void received(wire::message&& message, std::span<const std::byte> payload) override;
    /// Tells the role, unless it knows.
    void end(const error& reason);
    /// A dialler whose channel has never opened begins afresh instead.
    void give_up_later();

    simulated_process& process;
    channel_id id;
    std::shared_ptr<simulated_channel> way{};
    channel::session* session = nullptr;
    channel_end* other = nullptr;
    std::vector<wire::message> early{};
    std::function<void(wire::message&&)> outlet{};
    bool dialled = false;
    peer_id sought = 0;
    time_point until = time_point::max();
    bool is_open = false;
    bool closed = false;
  };

  channel_end& add_channel();
  void connect(channel_end& ours);
  void touch(const channel_end& end);
  channel_end* some_channel();
  [[nodiscard]] bool is_reachable() const { return alive() && now() >= cut_off_until_; }

  [[noreturn]] static void unsupported() { throw std::logic_error{"no simulated role does that"}; }
  channel_id adopt(os::descriptor /*socket*/) override { unsupported(); }
  std::vector<std::string> listen(const std::string& /*address*/,
                                  const std::string& /*key*/) override {
    unsupported();
  }
  void watch(int /*descriptor*/, std::function<void()> /*readable*/) override { unsupported(); }
  void unwatch(int /*descriptor*/) override { unsupported(); }

  timeline& time_;
  broker_options options_;
  directory listeners_;
  role* role_ = nullptr;
  alarm alarm_{time_, [this] { act([] {}); }};
  std::map<helper, ordered_link> helpers_;
  std::map<channel_id, channel_end> channels_;
  std::set<channel_id> touched_;
  /// The events that wait, while it is paused.
  std::optional<std::vector<std::function<void()>>> backlog_;
  time_point cut_off_until_{};
  bool acting_ = false;
  bool at_rest_ = false;
  bool quitting_ = false;
};

} // namespace roost::simulation
