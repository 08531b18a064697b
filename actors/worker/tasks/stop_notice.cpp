#include "actors/worker/tasks/stop_notice.hpp"

#include <cerrno>
#include <csignal>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

namespace roost {

using namespace std::chrono_literals;

namespace {

// What the signal handler may touch.
pid_t worker_process = 0;
std::atomic<bool> has_task = false;
std::atomic<bool> has_notice = false;
std::atomic<bool> is_signalled = false;

/// Has the signal sent again in a second. These are the system calls, since the C library's
/// `timer_create` is not safe in a handler.
bool repeat_soon(int signal) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = signal;
  int timer = 0;
  const itimerspec once{.it_interval = {}, .it_value = {.tv_sec = 1, .tv_nsec = 0}};
  return ::syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0 &&
         ::syscall(SYS_timer_settime, timer, 0, &once, nullptr) == 0;
}

void on_signal(int signal, siginfo_t* about, void* /*context*/) {
  const int saved = errno;
  const bool is_repeated = about->si_code == SI_TIMER;
  // A fork of the task's has this handler too, and the task may signal itself.
  const bool is_from_outside =
      ::getpid() == worker_process && (is_repeated || about->si_pid != worker_process);
  if (is_from_outside && has_task)
    is_signalled = true;
  if (!is_from_outside || !has_task || (!has_notice && (is_repeated || !repeat_soon(signal)))) {
    static_cast<void>(std::signal(signal, SIG_DFL));
    ::kill(::getpid(), signal);
  }
  errno = saved;
}

} // namespace

stop_notice::stop_notice() {
  worker_process = ::getpid();
  struct sigaction ours{};
  ours.sa_sigaction = on_signal;
  ours.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1, SIGUSR2})
    if (struct sigaction now{};
        ::sigaction(signal, nullptr, &now) == 0 && now.sa_handler == SIG_DFL)
      ::sigaction(signal, &ours, nullptr);
}

void stop_notice::receive(const wire::stop_notice& notice) {
  const std::lock_guard held{mutex_};
  latest_ = notice;
  has_notice = latest_.id == running_;
  pass_on();
}

void stop_notice::begin_task(task_id task) {
  const std::lock_guard held{mutex_};
  running_ = task;
  is_known_.store(false, std::memory_order_relaxed);
  has_notice.store(latest_.id == task, std::memory_order_relaxed);
  has_task.store(true, std::memory_order_release);
}

bool stop_notice::end_task() {
  // Whose fault the outcome is depends on whether the notice comes, or the signal again.
  for (auto left = 2000; is_signalled && !has_notice && left > 0; --left)
    std::this_thread::sleep_for(1ms);
  const std::lock_guard held{mutex_};
  has_task.store(false, std::memory_order_release);
  if (latest_.id == running_)
    latest_ = {}; // The task may run here again.
  running_ = {};
  return (is_signalled && is_signalled.exchange(false)) || is_known_;
}

bool stop_notice::should_stop() {
  if (has_task && has_notice)
    is_known_ = true;
  return is_stopped();
}

bool stop_notice::is_stopped() const {
  return is_known_ || is_signalled;
}

void stop_notice::on_grace(std::function<bool()> signal) {
  const std::lock_guard held{mutex_};
  signal_ = std::move(signal);
  pass_on();
}

void stop_notice::pass_on() {
  if (signal_ && latest_.grace_begins && latest_.id == running_ && !is_signalled &&
      std::exchange(signal_, {})())
    is_known_ = true;
}

void stop_notice::await_signal() const {
  for (auto left = 100; !is_stopped() && left > 0; --left)
    std::this_thread::sleep_for(1ms);
}

} // namespace roost
