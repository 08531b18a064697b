#pragma once

#include "actors/base/overloaded.hpp"
#include "actors/nanny/workers/gpu_watch.hpp"
#include "actors/nanny/workers/launcher.hpp"
#include "actors/nanny/workers/stack_requests.hpp"

namespace roost::nanny {

/// Workers that are child processes of the nanny: new ones, or forks of a template.
class spawned_workers final : public worker_source {
public:
  spawned_workers(hub& host, core& decisions, object_store& store, worker_program own,
                  const std::string& local_directory, bool has_gpus, host_gpus gpus)
      : processes_{host, decisions, has_gpus}, templates_{host, processes_},
        launcher_{host, decisions, processes_, templates_, store, std::move(own), local_directory},
        stacks_{host, decisions, processes_}, gpus_{host, decisions, processes_, std::move(gpus)} {}

  void spawn(const spawn_worker& order) override { launcher_.launch(order); }
  void send(worker_id worker, wire::message&& message) override {
    processes_.send(worker, std::move(message));
  }
  void kill(const kill_worker& order) override {
    launcher_.withdraw(order.worker);
    templates_.withdraw(order.worker);
    processes_.kill(order);
  }
  void measure(const measure_worker& order, const shared_usage& others) override {
    processes_.measure(order, others);
  }

  void preload(preload_modules&& order) override { templates_.preload(std::move(order)); }
  void client_gone(peer_id client) override { templates_.client_gone(client); }
  void drop_templates() override {
    templates_.drop_all();
    launcher_.stop_builds();
  }
  bool drop_idle_templates() override { return templates_.drop_idle(); }
  [[nodiscard]] std::uint64_t template_bytes() const override { return templates_.memory_bytes(); }

  std::optional<time_point> poll(bool at_once) override {
    if (at_once)
      processes_.hasten();
    templates_.poll();
    return processes_.poll();
  }
  [[nodiscard]] std::optional<time_point> due() const override {
    return earliest(templates_.due(), processes_.sweep_due());
  }
  void pace_output() override { processes_.pace_output(); }
  [[nodiscard]] bool empty() const override { return processes_.empty(); }

  void answer(const wire::question& question, const reply& send) override {
    stacks_.answer(question, send);
  }
  std::optional<time_point> sample_stacks() override { return stacks_.sample(); }

  std::optional<time_point> watch_gpus() override { return gpus_.settle(); }
  [[nodiscard]] std::vector<wire::gpu_amount> gpu_load() const override { return gpus_.latest(); }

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
  templates templates_;
  launcher launcher_;
  stack_requests stacks_;
  gpu_watch gpus_;
};

} // namespace roost::nanny
