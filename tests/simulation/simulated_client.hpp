#pragma once

#include "actors/journal/resumer.hpp"
#include "tests/simulation/simulated_process.hpp"

namespace roost::simulation {

/// The process of a workload, behind the real resumer. No fault may cost it its scheduler.
class simulated_client : role {
public:
  simulated_client(timeline& time, peer_id id, simulated_process::directory listeners,
                   std::function<void(wire::message&&)> receive)
      : process{time, {peer_kind::client, id}, std::move(listeners)}, receive_{std::move(receive)} {
    process.run(resumer_);
  }

  void send(wire::message message) { hub_->send(scheduler_, std::move(message)); }
  /// Until then it has not connected, as far as its program knows.
  [[nodiscard]] bool welcomed() const { return welcomed_; }

  simulated_process process;

private:
  void start(hub& host) override {
    hub_ = &host;
    scheduler_ = host.dial({});
  }
  void opened(channel_id /*channel*/, const peer_info& /*peer*/) override {}
  void received(channel_id /*channel*/, wire::message&& message,
                std::span<const std::byte> /*payload*/) override {
    welcomed_ = welcomed_ || std::holds_alternative<wire::welcome>(message);
    receive_(std::move(message));
  }
  void closed(channel_id /*channel*/, const error& reason) override {
    require(false, "a client was given up: " + reason.message());
  }
  std::optional<time_point> settle() override { return {}; }

  std::function<void(wire::message&&)> receive_;
  journal::resumer resumer_{*this, peer_kind::client};
  hub* hub_ = nullptr;
  channel_id scheduler_ = 0;
  bool welcomed_ = false;
};

} // namespace roost::simulation
