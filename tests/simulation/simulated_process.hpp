#pragma once

#include "tests/simulation/timeline.hpp"

namespace roost::simulation {

/// A broker for a real role. Its channels deliver late, and at a death lose what they choose.
class simulated_process : public hub {
public:
  /// `listener` gives the process that a dial reaches, if there is one.
  simulated_process(timeline& time, peer_info self, std::function<simulated_process*()> listener)
      : time_{time}, self_{std::move(self)}, listener_{std::move(listener)} {}

  void run(role& logic);
  /// Has the role settle after the event, unless the process has died.
  void act(const std::function<void()>& event);
  /// Without a word. Its peers notice a while later.
  void die();
  [[nodiscard]] bool alive() const { return role_ != nullptr; }

  std::function<void()> settled = [] {};
  std::function<void()> ended = [] {};
  std::function<void(const wire::message&)> sent = [](const wire::message&) {};

  channel_id dial(dial_options options) override;
  void send(channel_id to, wire::message message) override;
  void close(channel_id channel, const error& reason) override;
  [[nodiscard]] time_point now() const override { return time_.now(); }
  void quit() override { quitting_ = true; }

private:
  struct channel_end {
    explicit channel_end(timeline& time) : link{time} {}
    ordered_link link;
    simulated_process* peer = nullptr;
    channel_id there = 0;
    std::vector<wire::message> early;
    bool closed = false;
  };

  channel_id add_channel();
  void connect(channel_id channel);
  void tell_peer(channel_id channel, std::function<void(role&, channel_id)> event);
  [[noreturn]] static void unsupported() { throw std::logic_error{"no simulated role does that"}; }

  channel_id adopt(os::descriptor /*socket*/) override { unsupported(); }
  std::vector<std::string> listen(const std::string& /*address*/,
                                  const std::string& /*key*/) override {
    unsupported();
  }
  void send_bulk(channel_id /*to*/, wire::message /*message*/, bulk /*payload*/) override {
    unsupported();
  }
  void watch(int /*descriptor*/, std::function<void()> /*readable*/) override { unsupported(); }
  void unwatch(int /*descriptor*/) override { unsupported(); }
  void offload(std::function<void()> /*work*/,
               std::function<void(const error&)> /*done*/) override {
    unsupported();
  }

  timeline& time_;
  peer_info self_;
  std::function<simulated_process*()> listener_;
  role* role_ = nullptr;
  alarm alarm_{time_, [this] { act([] {}); }};
  std::map<channel_id, channel_end> channels_;
  time_point heard_until_ = time_point::max(); ///< What it sent and arrives later is lost.
  bool quitting_ = false;
};

} // namespace roost::simulation
