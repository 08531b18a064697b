// The worker's main thread: it claims a task, runs it and commits its outcome.

#include "actors/channel/blocked_signals.hpp"
#include "actors/os/memory_probe.hpp"
#include "actors/os/process.hpp"
#include "actors/worker/executor.hpp"
#include "actors/worker/task_inputs.hpp"
#include "actors/worker/worker_actor.hpp"
#include "messages/wire/limits.hpp"

#include <cstdio>
#include <cstdlib>
#include <cxxabi.h>
#include <fcntl.h>
#include <iostream>
#include <malloc.h>
#include <pthread.h>
#include <thread>
#include <unistd.h>

namespace roost {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

namespace {

/// No task can leave much behind in less time, so short tasks are not each measured.
constexpr auto leftover_interval = 1ms;
constexpr auto bell_interval = 1ms;

task_services* the_worker = nullptr;
bool is_forked_copy = false;

std::string type_of_current_exception() {
  const auto* type = abi::__cxa_current_exception_type();
  if (type == nullptr)
    return "unknown";
  const std::unique_ptr<char, decltype(&std::free)> name{
      abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr), &std::free};
  return name ? name.get() : type->name();
}

error current_exception_as_error(const running_task& task) {
  try {
    throw;
  } catch (const error& failure) {
    // Another task's error, let through by `get`, must not pass for this one's.
    if (const auto other = failure.context().task; other && other != task.id)
      return dependency_failed{{},
                               failure.is<dependency_failed>() ? failure.root_cause() : failure};
    return failure ? failure : task_failed{{}, "roost::error", "an empty error"};
  } catch (const std::bad_alloc&) {
    return memory_budget_exceeded{{}, task.budget_bytes, os::own_memory_bytes(), true};
  } catch (const std::exception& failure) {
    constexpr std::size_t text_bytes_max = 16 << 10;
    return task_failed{{},
                       type_of_current_exception(),
                       std::string{std::string_view{failure.what()}.substr(0, text_bytes_max)}};
  } catch (...) {
    return task_failed{{}, type_of_current_exception()};
  }
}

class task_loop : public task_services {
public:
  explicit task_loop(executor& tasks)
      : executor_{tasks}, uplink_{os::descriptor{worker_board}, os::descriptor{worker_bell}},
        actor_{std::make_shared<worker_actor>(os::descriptor{worker_channel}, uplink_)},
        session_{std::make_shared<client_session>(new_identity(), actor_)} {}

  [[noreturn]] void run() {
    start_broker();
    while (true) {
      if (actor_->queued_tasks() == 0 && std::exchange(unannounced_, 0) > 0)
        uplink_.ring();
      auto batch = actor_->next_batch();
      describe(batch.lease);
      for (std::size_t i = 0; i < batch.tasks.size(); ++i)
        if (claim(batch.tasks[i]))
          announce(run_one(batch, batch.tasks[i]),
                   batch.tasks.size() - i - 1 + actor_->queued_tasks());
    }
  }

  [[nodiscard]] running_task current() const override {
    const std::lock_guard held{mutex_};
    return current_;
  }
  [[nodiscard]] std::shared_ptr<client_session> session() const override { return session_; }
  void print(bool is_stderr, std::string_view bytes) override {
    uplink_.send(wire::output{.id = current_.id,
                              .attempt = current_.attempt,
                              .is_stderr = is_stderr,
                              .bytes = std::string{bytes}});
  }
  void report_peak(std::uint64_t bytes) override { peak_bytes_ = bytes; }

private:
  /// Signals that a task sets up for itself must not land on the broker's threads.
  void start_broker() {
    const channel::blocked_signals for_the_new_thread;
    std::thread{[this] { actor_->run(*session_); }}.detach();
  }

  void describe(const wire::lease& lease) {
    const std::lock_guard held{mutex_};
    current_.worker = actor_->nanny().name + '/' + std::to_string(lease.slot);
    current_.cpus = lease.cpus;
    current_.budget_bytes = lease.memory;
  }

  void set_current(task_id id, std::uint32_t attempt) {
    const std::lock_guard held{mutex_};
    current_.id = id;
    current_.attempt = attempt;
  }

  void measure_leftovers() {
    const auto left = [&] {
      const auto bytes = os::own_memory_bytes();
      if (!baseline_bytes_)
        baseline_bytes_ = bytes;
      return bytes - std::min(bytes, *baseline_bytes_);
    };
    left_bytes_ = left();
    // What the allocator merely keeps is given back, and not held against anybody.
    if (left_bytes_ > trimmed_to_bytes_ + current_.budget_bytes / 20) {
      malloc_trim(0);
      left_bytes_ = left();
      trimmed_to_bytes_ = left_bytes_;
    }
    trimmed_to_bytes_ = std::min(trimmed_to_bytes_, left_bytes_);
  }

  bool claim(const wire::assignment& task) {
    started_ = steady_clock::now();
    if (started_ - measured_ > leftover_interval) {
      measure_leftovers();
      measured_ = started_ = steady_clock::now();
    }
    return uplink_.shared().claim(task.ticket, {started_, left_bytes_});
  }

  time_point run_one(const wire::assign& batch, wire::assignment& task) {
    set_current(task.id, task.attempt);
    actor_->work_for(batch.lease, task.id);
    peak_bytes_ = 0;
    wire::done done{.ticket = task.ticket};
    // The result's own futures are gone by the time that it is committed.
    std::vector<future_handle> referred;
    try {
      task_inputs inputs{*session_, task.inputs};
      value_decoder arguments{std::as_bytes(std::span{task.arguments}), &inputs, "arguments"};
      executor_.run(batch.function, arguments.root(), [&](value_encoder& value) {
        end_if_forked();
        for (const auto id : value.references())
          referred.push_back(session_->adopt(id));
        keep(value, done);
      });
    } catch (...) {
      end_if_forked();
      if (done.reservation != 0)
        uplink_.commit(wire::keep{.request = done.reservation});
      done.outcome = {.error = current_exception_as_error(current_)};
    }
    std::cout.flush();
    static_cast<void>(std::fflush(stdout));
    const auto ended = steady_clock::now();
    done.duration_ns = (ended - started_).count();
    done.peak_bytes = std::max(peak_bytes_, left_bytes_ + baseline_bytes_.value_or(0));
    set_current({}, 0);
    uplink_.commit(std::move(done));
    return ended;
  }

  void keep(value_encoder& value, wire::done& done) {
    if (value.size() <= wire::inline_bytes_max) {
      done.outcome.value = value.flatten();
    } else {
      done.reservation = actor_->write_to_store(value.pieces());
      done.outcome.stored_bytes = value.size();
    }
    done.outcome.references = value.references();
  }

  /// A child that a task forked must not go on to serve the nanny as well.
  static void end_if_forked() {
    if (is_forked_copy)
      ::_exit(0);
  }

  /// One wake-up of the nanny serves many short tasks, yet comes in time to refill the queue.
  void announce(time_point now, std::size_t still_queued) {
    if (++unannounced_ < still_queued && now - rung_ < bell_interval)
      return;
    uplink_.ring();
    unannounced_ = 0;
    rung_ = now;
  }

  executor& executor_;
  uplink uplink_;
  std::shared_ptr<worker_actor> actor_;
  std::shared_ptr<client_session> session_;

  mutable std::mutex mutex_; ///< For the task's other threads, which may ask what runs.
  running_task current_;

  time_point started_{};
  time_point measured_{};
  time_point rung_{};
  std::size_t unannounced_ = 0;
  std::optional<std::uint64_t> baseline_bytes_;
  std::uint64_t left_bytes_ = 0;
  std::uint64_t trimmed_to_bytes_ = 0;
  std::uint64_t peak_bytes_ = 0;
};

} // namespace

task_services* this_worker() {
  return the_worker;
}

void run_worker(executor& tasks) {
  os::become_subreaper();
  for (const int inherited : {worker_channel, worker_board, worker_bell})
    ::fcntl(inherited, F_SETFD, FD_CLOEXEC);
  // A task's `exit` must give its own status, not a crash of static destructors under the broker.
  ::on_exit(
      [](int status, void*) {
        std::cout.flush();
        static_cast<void>(std::fflush(nullptr));
        ::_exit(status);
      },
      nullptr);
  pthread_atfork(nullptr, nullptr, [] { is_forked_copy = true; });
  static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ));
  task_loop loop{tasks};
  the_worker = &loop;
  loop.run();
}

} // namespace roost
