// The worker's main thread: it claims a task, runs it and commits its outcome.

#include "actors/base/blocked_signals.hpp"
#include "actors/os/cuda.hpp"
#include "actors/os/memory/allocator.hpp"
#include "actors/os/memory/memory_probe.hpp"
#include "actors/os/process.hpp"
#include "actors/os/process_tree.hpp"
#include "actors/worker/calls/call_loop.hpp"
#include "actors/worker/check_schedule.hpp"
#include "actors/worker/folder_watch.hpp"
#include "actors/worker/kept_state.hpp"
#include "actors/worker/openmp.hpp"
#include "actors/worker/task_inputs.hpp"
#include "actors/worker/tasks/side_thread.hpp"
#include "actors/worker/tasks/stop_notice.hpp"
#include "actors/worker/worker_actor.hpp"
#include "messages/wire/limits.hpp"

#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <iostream>
#include <malloc.h>
#include <sys/resource.h>
#include <thread>
#include <unistd.h>

namespace roost {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

namespace {

/// Leftover memory is measured at most this often. No task can leave much behind in less time.
constexpr auto leftover_interval = 1ms;
/// Memory that short tasks free is noticed within this time.
constexpr auto shrinkage_interval = 20ms;
/// Smaller leftovers are not measured again just to see whether they have shrunk.
constexpr std::uint64_t negligible_bytes = 1 << 20;
/// Beside a budget of this size, the 64 MiB that `malloc` may keep do not matter.
constexpr std::uint64_t ample_budget_bytes = std::uint64_t{2} << 30;
/// No task can start a process or a thread in less than this.
constexpr auto spawn_time_min = 20us;

/// How often the whole state of the process is checked.
struct check_pace {
  std::chrono::microseconds long_task; ///< Always after a task that takes this long.
  std::chrono::microseconds delay_max; ///< Within this time after a shorter one.
};
constexpr check_pace unwatched_pace{50us, 10ms};
/// For an executor that notes changes, so that few are left for the check to find.
constexpr check_pace watched_pace{500us, 10ms};
/// How long an actor that ends waits for its outgoing calls. Not for ever: they may be to itself.
constexpr auto last_calls_patience = 5s;

/// A child that has ended is left unreaped, since a later task may ask for its exit status. Nothing
/// tells such a child from an orphan that the worker has inherited, so past this many zombies the
/// worker retires.
constexpr std::size_t zombies_max = 256;
constexpr auto zombie_count_interval = 100ms;

task_services* the_worker = nullptr;
bool is_exiting_in_order = false;

long page_faults() {
  rusage used{};
  ::getrusage(RUSAGE_SELF, &used);
  return used.ru_minflt + used.ru_majflt;
}

[[noreturn]] void flush_and_exit(int status) {
  std::cout.flush();
  static_cast<void>(std::fflush(nullptr));
  ::_exit(status);
}

void end_at_exit(int status, void* /*argument*/) {
  if (!is_exiting_in_order)
    stacks::report_exit(true);
  flush_and_exit(status);
}

class task_loop : public task_services {
public:
  explicit task_loop(executor& tasks)
      : executor_{tasks}, uplink_{os::descriptor{worker_board}, os::descriptor{worker_bell}},
        actor_{std::make_shared<worker_actor>(os::descriptor{worker_channel}, uplink_)},
        session_{std::make_shared<client_session>(new_identity(), actor_)} {}

  [[noreturn]] void run() {
    uplink_.shared().stack_site().python = executor_.python_layout();
    stacks::report_crashes(uplink_.shared().stack_site(), uplink_.bell());
    actor_->on_side_call = [this](wire::invocation call) {
      beside_.start(std::move(call), current().budget_bytes);
    };
    actor_->on_stop_notice = [this](const wire::stop_notice& x) { stopping_.receive(x); };
    start_broker();
    auto batch = actor_->next_tasks();
    state_.keep(); // By now the broker has all its threads.
    state_.restore();
    while (!batch.tasks.empty()) {
      describe(batch.lease);
      actor_->work_for(batch.lease);
      checks_.turn_to(batch.function);
      for (std::size_t i = 0; i < batch.tasks.size(); ++i)
        if (claim(batch.tasks[i]))
          uplink_.announce(run_one(batch, batch.tasks[i]),
                           batch.tasks.size() - i - 1 + actor_->queued());
      if (actor_->queued() == 0)
        uplink_.announce_rest();
      if (uplink_.shared().spare_bytes() > 0 && !actor_->await_work(spare_lifetime))
        executor_.drop_spare();
      batch = actor_->next_tasks();
    }
    exit_in_order();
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
  void log(std::string_view text, std::string_view record) override {
    const auto task = current();
    uplink_.send(wire::output{.id = task.id,
                              .attempt = task.attempt,
                              .is_stderr = true,
                              .bytes = std::string{text},
                              .record = std::string{record}});
  }
  void set_cleanup(std::string_view record) override {
    uplink_.send(
        wire::output{.id = current().id, .record = std::string{record}, .is_cleanup = true});
  }
  void set_steps(std::uint64_t steps) override { uplink_.shared().stack_site().steps = steps; }
  void set_coroutine(const void* object) override {
    uplink_.shared().stack_site().coroutine = reinterpret_cast<std::uint64_t>(object);
  }
  void profile_memory(const wire::memory_profile& capture) override { uplink_.send(capture); }
  void set_runs_command(bool runs) override { uplink_.shared().stack_site().runs_command = runs; }
  void report_peak(std::uint64_t bytes) override { peak_bytes_ = bytes; }
  bool keep_spare(std::uint64_t bytes) override {
    const bool fits = bytes <= uplink_.shared().spare_bytes() ||
                      bytes <= spare_bytes_allowed_.load(std::memory_order_relaxed);
    if (fits)
      uplink_.shared().set_spare_bytes(bytes);
    return fits;
  }
  void retire() override { retires_ = true; }
  kept_state& state() override { return state_; }
  void note_change() override { has_noted_change_.store(true, std::memory_order_relaxed); }

  actor_services& as_actor() override { return calls_; }
  stop_notice& stopping() override { return stopping_; }

private:
  /// Signals that a task sets up for itself must not land on the broker's threads.
  void start_broker() {
    const blocked_signals for_the_new_thread;
    std::thread{[this] { actor_->run(*session_); }}.detach();
  }

  /// The nanny kills a worker that takes too long over this.
  [[noreturn]] void exit_in_order() {
    uplink_.ring();
    beside_.turn.lock();
    is_exiting_in_order = true;
    executor_.finish();
    flush_and_exit(0);
  }

  /// Undoes what tasks have changed in the process, or else retires the worker.
  void restore() {
    using enum kept_state::restored;
    has_noted_change_ = false;
    auto found = state_.restore();
    // Cleaning up runs destructors, which may close a standard stream.
    if (executor_.clean_up()) {
      found = std::max({found, changed, state_.restore()});
      has_noted_change_ = false;
    }
    if (found == impossible)
      retire();
    checks_.checked(found != unchanged);
    checked_ = started_;
  }

  void restore_after(std::chrono::nanoseconds took) {
    const std::unique_lock turn{beside_.turn, std::try_to_lock};
    if (!turn) // The task's outcome does not wait for the side call; the next task does.
      owes_restoring_ = true;
    else if (!checks_.put_off(took < pace_.long_task) ||
             has_noted_change_.load(std::memory_order_relaxed) || !state_.has_same_variables())
      restore();
    else if (!is_watched_ && may_have_changed_folder()) {
      state_.restore_folder();
      may_have_changed_folder(); // That was such a change too.
    }
  }

  void describe(const wire::lease& lease) {
    const std::lock_guard held{mutex_};
    current_.worker = actor_->nanny().name + '/' + std::to_string(lease.slot);
    current_.nanny = actor_->nanny().id;
    current_.cpus = lease.cpus;
    current_.interface = lease.interface;
  }

  void set_current(const wire::assignment& task) {
    const std::lock_guard held{mutex_};
    current_.budget_bytes = task.budget_bytes;
    current_.id = task.id;
    current_.attempt = task.attempt;
    current_.outputs = task.wanted_outputs.size();
    current_.item = task.item;
    current_.profiles_memory = task.profiles_memory;
    current_.stop_signal = static_cast<int>(task.stop_signal);
  }

  void measure_leftovers(std::uint64_t budget_bytes) {
    const auto left = [&] {
      auto bytes = os::own_memory_bytes();
      bytes -= std::min(bytes, uplink_.shared().spare_bytes());
      if (!baseline_bytes_)
        baseline_bytes_ = bytes;
      return bytes - std::min(bytes, *baseline_bytes_);
    };
    left_bytes_ = left();
    // Return the allocator's free memory to the system, so that it is not counted as leftovers.
    // A budget that differs from the last may have been cut to fit its task.
    const bool is_new = std::exchange(measured_budget_bytes_, budget_bytes) != budget_bytes;
    if (left_bytes_ > trimmed_to_bytes_ + budget_bytes / (is_new ? 200 : 20)) {
      malloc_trim(0);
      left_bytes_ = left();
      trimmed_to_bytes_ = left_bytes_;
    }
    trimmed_to_bytes_ = std::min(trimmed_to_bytes_, left_bytes_);
  }

  /// New pages are dear, so freed ones are kept as far as the budget leaves room.
  void fit_allocators_to(std::uint64_t budget_bytes) {
    if (std::exchange(fitted_budget_bytes_, budget_bytes) == budget_bytes)
      return;
    spare_bytes_allowed_ = std::min(budget_bytes / 16, spare_bytes_max);
    if (uplink_.shared().spare_bytes() > spare_bytes_allowed_)
      executor_.drop_spare();
    if (budget_bytes >= ample_budget_bytes)
      os::tune_allocator_for_arrays();
  }

  bool claim(const wire::assignment& task) {
    fit_allocators_to(task.budget_bytes);
    const auto last_start = std::exchange(started_, steady_clock::now());
    const bool looks = started_ - looked_ > leftover_interval;
    if (std::exchange(owes_restoring_, false) ||
        (looks && checks_.is_overdue() && started_ - checked_ > pace_.delay_max)) {
      uplink_.announce_rest();
      {
        const std::lock_guard turn{beside_.turn};
        restore();
      }
      started_ = steady_clock::now();
      if (retires_)
        exit_in_order();
    }
    if (looks || last_duration_ > spawn_time_min) {
      has_children_ = os::has_living_children();
      has_leftovers_ = state_.has_other_threads(std::exchange(ran_long_, false)) ||
                       (has_children_ && state_.has_other_living_children());
    }
    if (looks) {
      // Memory grows only by page faults, which are far cheaper to count.
      const auto faults = page_faults();
      if (std::exchange(faults_, faults) != faults || has_children_ ||
          started_ - last_start > leftover_interval ||
          (left_bytes_ > negligible_bytes && started_ - measured_ > shrinkage_interval)) {
        measure_leftovers(task.budget_bytes);
        measured_ = started_;
      }
      looked_ = started_ = steady_clock::now();
    }
    return uplink_.shared().claim(task.ticket, {started_, left_bytes_, has_leftovers_});
  }

  bool has_too_many_zombies(time_point now) {
    if (now - zombies_counted_ < zombie_count_interval)
      return false;
    zombies_counted_ = now;
    return os::count_zombie_children() > zombies_max;
  }

  /// A failed kernel is its own task's error, and would fail all later tasks of this worker.
  void check_kernels(written_outcome& written) {
    // Those of a failed task may never end, as when they wait for another member of a gang.
    const auto found = written.outcome.error ? kernels_.poll() : kernels_.await();
    if (found.are_running || !found.failure.empty())
      retire();
    if (!written.outcome.error && !found.failure.empty())
      writer_.replace_with(
          written,
          task_failed{{}, "CUDA error", "a kernel that it launched failed: " + found.failure});
  }

  /// Runs a task, commits its outcome, and returns how long it took.
  std::chrono::nanoseconds run_one(const wire::assign& batch, wire::assignment& task) {
    set_current(task);
    actor_->work_on(task.id);
    stopping_.begin_task(task.id);
    peak_bytes_ = 0;
    const auto body = [&](const value_sink& finish) {
      task_inputs inputs{*session_, task.inputs, wire::packed_reader{task.packed}};
      value_decoder arguments{std::as_bytes(std::span{task.arguments}), &inputs, "arguments"};
      executor_.run(batch.function, arguments.root(), finish);
    };
    const auto inline_bytes = wire::inline_bytes(batch.prefers_store);
    auto written = task.wanted_outputs.empty()
                       ? writer_.run(task.id, task.budget_bytes, inline_bytes, std::ref(body))
                       : writer_.run_for_outputs(task, inline_bytes, std::ref(body));
    if (!batch.lease.actor)
      check_kernels(written);
    // Send the task's actor calls first: the worker may be retired once the task is over.
    try {
      session_->flush_calls(batch.lease.actor ? deadline{steady_clock::now() + last_calls_patience}
                                              : deadline{});
    } catch (const error& circle) {
      writer_.replace_with(written, circle);
    }
    const bool was_stopped = stopping_.end_task();
    const auto ended = steady_clock::now();
    set_current({.budget_bytes = task.budget_bytes});
    last_duration_ = ended - started_;
    ran_long_ |= ended - started_ > leftover_interval;
    // An actor's worker ends with it.
    if (!batch.lease.actor)
      restore_after(ended - started_);
    // A member that fails may leave a communicator of any library half open.
    const bool is_failed_member = !batch.lease.interface.empty() && written.outcome.error;
    const bool retires = retires_ || batch.lease.actor || is_failed_member ||
                         written.outcome.error.is<gpu_memory_exceeded>() ||
                         has_too_many_zombies(ended);
    uplink_.commit(
        wire::done{.ticket = task.ticket,
                   .outcome = std::move(written.outcome),
                   .reservation = written.reservation,
                   .duration_ns = (ended - started_).count(),
                   .peak_bytes = std::max(peak_bytes_, left_bytes_ + baseline_bytes_.value_or(0)),
                   .ended_ns = ended.time_since_epoch().count(),
                   .retires = retires,
                   .outputs = std::move(written.outputs),
                   .output_reservations = std::move(written.output_reservations),
                   .left_bytes = left_bytes_,
                   .was_stopped = was_stopped});
    if (retires)
      exit_in_order();
    return ended - started_;
  }

  executor& executor_;
  uplink uplink_;
  std::shared_ptr<worker_actor> actor_;
  std::shared_ptr<client_session> session_;
  outcome_writer writer_{*actor_, *session_, uplink_};
  call_loop calls_{*actor_, *session_, uplink_, writer_};
  side_thread beside_{executor_, *session_, uplink_, writer_};

  stop_notice stopping_;
  kept_state state_;
  os::cuda_kernels kernels_;
  bool owes_restoring_ = false;
  check_schedule checks_;
  bool is_watched_ = executor_.notes_changes();
  check_pace pace_ = is_watched_ ? watched_pace : unwatched_pace;
  time_point checked_{};
  std::atomic<bool> has_noted_change_ = false;

  mutable std::mutex mutex_; ///< Guards `current_`, which the task's other threads may read.
  running_task current_;

  time_point started_{};
  std::chrono::nanoseconds last_duration_{};
  time_point looked_{};
  time_point measured_{};
  time_point zombies_counted_{};
  std::uint64_t fitted_budget_bytes_ = 0;
  std::atomic<std::uint64_t> spare_bytes_allowed_ = 0;
  long faults_ = 0;
  std::optional<std::uint64_t> baseline_bytes_;
  std::uint64_t left_bytes_ = 0;
  std::uint64_t measured_budget_bytes_ = 0;
  std::uint64_t trimmed_to_bytes_ = 0;
  std::uint64_t peak_bytes_ = 0;
  bool has_children_ = false;
  bool has_leftovers_ = false;
  bool ran_long_ = false;
  std::atomic<bool> retires_ = false;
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
  ::on_exit(&end_at_exit, nullptr);
  end_openmp_pools_before_forks();
  static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ));
  task_loop loop{tasks};
  the_worker = &loop;
  loop.run();
}

} // namespace roost
