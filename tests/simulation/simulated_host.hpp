#pragma once

#include "actors/journal/resumer.hpp"
#include "actors/nanny/nanny_role.hpp"
#include "tests/simulation/simulated_workers.hpp"

namespace roost::simulation {

/// One life of a nanny: the real role, core, object store and resumer, with make-believe workers.
class simulated_host {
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
  void cut_off(nanoseconds span);
  void kill_some_worker();
  [[nodiscard]] const wire::offer& offer() const { return settings_.offer; }
  [[nodiscard]] bool welcomed() const { return welcomed_; }
  [[nodiscard]] bool draining() const { return draining_; }
  [[nodiscard]] bool is_cut_off() const { return is_cut_off_; }
  [[nodiscard]] bool holds(object_id id) const;
  [[nodiscard]] bool holds_nothing() const;

  simulated_process process;

private:
  nanny_settings settings_for(wire::offer offered);
  std::shared_ptr<simulated_workers> make_workers(nanny::core& decisions);

  surroundings around_;
  nanny_settings settings_;
  std::unique_ptr<nanny::nanny_role> nanny_;
  journal::resumer resumer_{*nanny_, peer_kind::nanny,
                            [this](auto& state) { nanny_->describe(state); }};
  std::shared_ptr<simulated_workers> workers_; ///< Once it has joined.
  ordered_link calls_{around_.time};
  ordered_link answers_{around_.time};
  channel_id caller_ = 0;
  bool welcomed_ = false;
  bool draining_ = false;
  bool is_cut_off_ = false;
};

} // namespace roost::simulation
