#pragma once

#include "messages/wire/protocol.hpp"

#include <atomic>
#include <functional>
#include <mutex>

namespace roost {

/// Whether the running task is about to be stopped. The nanny says so, and so does a batch system,
/// by a signal to every process of the batch job. A process has one of these.
///
/// Such a signal ends the worker, as it does any program, unless the nanny's notice comes within a
/// second. The nanny has then had the signal too, and sees to the task's grace.
class stop_notice {
public:
  /// Takes over those of a batch system's signals that have their default action.
  stop_notice();
  stop_notice(const stop_notice&) = delete;
  stop_notice& operator=(const stop_notice&) = delete;

  /// On the broker's thread.
  void receive(const wire::stop_notice& notice);

  void begin_task(task_id task);
  /// Whether the task knew of its stop, so that its outcome may be unfinished work.
  bool end_task();

  /// The task's own question. Once the answer has been true, the task counts as stopped.
  bool should_stop();
  /// Has `signal` called once when the task's grace begins, unless a batch system has signalled
  /// the command already. It returns whether the command was still running. Empty to withdraw it.
  void on_grace(std::function<bool()> signal);
  [[nodiscard]] bool is_stopped() const;
  /// Gives a batch system's signal, which has ended the task's command, a moment to arrive here.
  void await_signal() const;

private:
  void pass_on();

  std::mutex mutex_;
  task_id running_{};
  wire::stop_notice latest_{}; ///< It may come just before its task begins.
  std::function<bool()> signal_;
  std::atomic<bool> is_known_ = false;
};

} // namespace roost
