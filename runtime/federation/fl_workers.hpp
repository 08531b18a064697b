#pragma once

#include <roost/client.hpp>

#include <mutex>
#include <stop_token>

namespace roost::fl::detail {

/// A local cluster that is started again if it is lost, so that its node stays.
class workers {
public:
  workers(int count, const task_options& limits)
      : host_{.workers = count > 0 ? std::max(count, limits.cpus) : 0}, limits_{limits},
        client_{start()} {}

  /// Waits for the task. `life` is what `current` gave for the task's client.
  template <class Future>
  auto outcome_of(const Future& task, int life) {
    auto outcome = task.result();
    if (const auto& failure = outcome.error();
        failure.template is<scheduler_lost>() || failure.template is<host_lost>()) {
      const std::lock_guard held{mutex_};
      lost_ = lost_ || life == life_;
    }
    return std::move(outcome).value();
  }

  std::pair<client, int> current() {
    const std::lock_guard held{mutex_};
    if (lost_) {
      client_ = start();
      lost_ = false;
      ++life_;
    }
    return {client_, life_};
  }

private:
  [[nodiscard]] client start() const { return client::local(host_).options(limits_); }

  local_options host_;
  task_options limits_;
  std::mutex mutex_;
  client client_;
  int life_ = 0;
  bool lost_ = false;
};

} // namespace roost::fl::detail
