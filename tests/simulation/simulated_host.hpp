#pragma once

#include "actors/journal/resumer.hpp"
#include "actors/store/object_store.hpp"
#include "tests/simulation/simulated_workers.hpp"

namespace roost::simulation {

/// One life of a nanny: the real core, object store and resumer, with make-believe workers.
class simulated_host : role, store_listener {
public:
  struct surroundings {
    timeline& time;
    simulated_process::directory listeners;
    workloads work;
    std::function<void(wire::message)> to_caller;
    /// Its scheduler has closed the channel for good, and it ends.
    std::function<void(const error&)> given_up;
  };

  /// `offer` has its name, and its job if a pool has started it.
  simulated_host(peer_id id, wire::offer offer, surroundings around);

  /// Calls come by a direct route, which a partition from the scheduler need not touch.
  void invoke(const wire::invoke& calls);
  void drain();
  [[nodiscard]] const wire::offer& offer() const { return offer_; }
  [[nodiscard]] bool welcomed() const { return welcomed_; }
  [[nodiscard]] bool draining() const { return draining_; }
  [[nodiscard]] bool holds(object_id id) const { return process.alive() && store_->holds(id); }
  [[nodiscard]] bool holds_nothing() const;

  simulated_process process;

private:
  nanny::core core_;

public:
  simulated_workers workers;

private:
  void start(hub& host) override;
  void opened(channel_id channel, const peer_info& peer) override;
  void received(channel_id channel, wire::message&& message,
                std::span<const std::byte> payload) override;
  void closed(channel_id channel, const error& reason) override;
  std::optional<time_point> settle() override;

  void reserved(ticket request, result<wire::location> place) override;
  void pinned(ticket request, std::vector<wire::location> places) override;
  void pin_failed(ticket request, const pin_failure& why) override;
  void fetched(object_id id) override;

  void describe(wire::resume& state);
  void carry_out();

  peer_id id_;
  wire::offer offer_;
  surroundings around_;
  journal::resumer resumer_{*this, peer_kind::nanny, [this](auto& state) { describe(state); }};
  hub* hub_ = nullptr;
  channel_id scheduler_ = 0;
  std::unique_ptr<object_store> store_;
  ordered_link calls_{around_.time};
  ordered_link answers_{around_.time};
  std::uint64_t objects_reported_ = 0;
  bool welcomed_ = false;
  bool draining_ = false;
};

} // namespace roost::simulation
