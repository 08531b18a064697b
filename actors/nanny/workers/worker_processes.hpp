#pragma once

#include "actors/nanny/core/core.hpp"
#include "actors/nanny/workers/worker_process.hpp"
#include "actors/os/memory/shm_watch.hpp"

#include <map>

namespace roost::nanny {

/// A nanny's worker processes. It carries out the core's orders on them, and tells it what they do.
class worker_processes {
public:
  worker_processes(hub& host, core& decisions, bool has_gpus);

  void spawn(const spawn_worker& order, const worker_program& program);
  void send(worker_id worker, wire::message&& message);
  void kill(const kill_worker& order);
  void measure(const measure_worker& order, const store_pressure& store);

  void opened(channel_id channel);
  void closed(channel_id channel);
  /// Reads the rings if a worker has rung or it is time, and clears up after the dead. Returns when
  /// to be called again for that.
  std::optional<time_point> poll();
  /// Has the next `poll` read the rings.
  void hasten() { rings_due_ = {}; }
  /// Holds back workers whose output is not being taken, and lets the others go on.
  void pace_output();

  [[nodiscard]] bool empty() const { return workers_.empty(); }

private:
  std::optional<time_point> read_rings();
  std::optional<time_point> clear_up();
  void read_ring(worker_id id, worker_process& worker);
  bool read_output(worker_id id, worker_process& worker, bool is_stderr);
  void drain_output(worker_id id, worker_process& worker);
  void watch_output(worker_id id, worker_process& worker, bool is_stderr, bool wanted);
  void bury(worker_id id, worker_process& worker);

  hub& hub_;
  core& core_;
  bool has_gpus_;
  os::shm_watch segments_;
  time_point rings_due_{};
  std::map<worker_id, worker_process> workers_;
};

} // namespace roost::nanny
