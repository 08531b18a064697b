#pragma once

#include "actors/nanny/environments/program_cache.hpp"
#include "actors/nanny/workers/environment_builds.hpp"
#include "actors/nanny/workers/templates.hpp"

namespace roost::nanny {

/// Finds what a worker is to be started from: the nanny's own program, a Python interpreter, a
/// program in the cache, or one that must first be fetched from a client, and for Python built.
class launcher {
public:
  launcher(hub& host, core& decisions, worker_processes& workers, templates& forks,
           object_store& store, worker_program own, const std::string& local_directory);

  void launch(const spawn_worker& order);
  /// Cancels the launch of a worker that has not been started yet.
  void withdraw(worker_id worker);
  void stop_builds() { builds_.stop(); }

  [[nodiscard]] bool fetches(object_id id) const;
  // The store's answers. False if the ticket is not the launcher's.
  bool pinned(store_ticket ticket, const wire::location& place);
  bool pin_failed(store_ticket ticket, const pin_failure& why);

private:
  /// With an `archive`, it goes on to build the environment in that.
  void look_for_interpreter(const wire::environment& wanted, const std::string& archive);
  void look_up(const wire::environment& wanted, std::function<void()> before, bool may_fetch);
  void fetch(const wire::environment& wanted);
  void conclude(const wire::environment& wanted, const result<worker_program>& program);

  hub& hub_;
  core& core_;
  worker_processes& workers_;
  templates& templates_;
  object_store& store_;
  worker_program own_;
  program_cache cache_;
  environment_builds builds_;
  std::map<wire::environment, std::vector<spawn_worker>> waiting_;
  std::map<store_ticket, wire::environment> fetches_;
  /// Counts down, so that these tickets never collide with the core's, which count up.
  store_ticket last_ticket_ = std::numeric_limits<store_ticket>::max();
};

} // namespace roost::nanny
