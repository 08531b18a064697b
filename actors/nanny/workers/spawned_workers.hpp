#pragma once

#include "actors/nanny/workers/launcher.hpp"
#include "actors/nanny/workers/worker_source.hpp"

namespace roost::nanny {

/// Workers that are new child processes of the nanny.
class spawned_workers final : public worker_source {
public:
  spawned_workers(hub& host, core& decisions, object_store& store, worker_program own,
                  const std::string& local_directory, bool has_gpus)
      : processes_{host, decisions, has_gpus},
        launcher_{host, decisions, processes_, store, std::move(own), local_directory} {}

  void spawn(const spawn_worker& order) override { launcher_.launch(order); }
  void send(worker_id worker, wire::message&& message) override {
    processes_.send(worker, std::move(message));
  }
  void kill(const kill_worker& order) override {
    launcher_.withdraw(order.worker);
    processes_.kill(order);
  }
  void measure(const measure_worker& order, const store_pressure& store) override {
    processes_.measure(order, store);
  }

  std::optional<time_point> poll(bool at_once) override {
    if (at_once)
      processes_.hasten();
    return processes_.poll();
  }
  void pace_output() override { processes_.pace_output(); }
  [[nodiscard]] bool empty() const override { return processes_.empty(); }

  void opened(channel_id channel) override { processes_.opened(channel); }
  void closed(channel_id channel) override { processes_.closed(channel); }

  [[nodiscard]] bool fetches(object_id id) const override { return launcher_.fetches(id); }
  bool pinned(store_ticket ticket, const wire::location& place) override {
    return launcher_.pinned(ticket, place);
  }
  bool pin_failed(store_ticket ticket, const pin_failure& why) override {
    return launcher_.pin_failed(ticket, why);
  }

private:
  worker_processes processes_;
  launcher launcher_;
};

} // namespace roost::nanny
