#include "apps/roost/output/interruption.hpp"

#include <cerrno>
#include <csignal>
#include <future>
#include <semaphore.h>
#include <unistd.h>

namespace roost::cli {
namespace {

/// Cleaning up waits for output, which a stalled reader can hold up for ever. A local cluster ends
/// with its client in any case.
constexpr std::chrono::seconds clean_up_limit{2};
/// It also waits while commands save their progress. A batch job would end with this process.
constexpr std::chrono::seconds grace_limit{12};

// Posting to a POSIX semaphore is one of the few things that a signal handler may do.
sem_t wake_watcher;
std::atomic<int> arrived = 0;

void on_signal(int signal) {
  int none = 0;
  arrived.compare_exchange_strong(none, signal);
  ::sem_post(&wake_watcher);
}

/// A signal that the caller has chosen to ignore, as `nohup` does, stays ignored.
void catch_once(int signal) {
  struct sigaction action{};
  if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler == SIG_IGN)
    return;
  action.sa_handler = on_signal;
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  ::sigaction(signal, &action, nullptr);
}

[[noreturn]] void die_of(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  ::_exit(128 + signal); // The first process of a container is immune to its own signals.
}

} // namespace

interruption::interruption(console& terminal, std::function<void()> clean_up)
    : terminal_{terminal}, clean_up_{std::move(clean_up)} {
  ::sem_init(&wake_watcher, 0, 0);
  watcher_ = std::thread{[this] { watch(); }};
  for (const int signal : {SIGINT, SIGTERM, SIGHUP})
    catch_once(signal);
  for (const int signal : {SIGPIPE, SIGXFSZ})
    std::signal(signal, SIG_IGN);
}

interruption::~interruption() {
  ::sem_post(&wake_watcher);
  watcher_.join();
  clean_up_();
  if (arrived != 0)
    die_of(arrived);
}

void interruption::end_by(int signal) const {
  terminal_.mute();
  const auto cleaning = std::async(std::launch::async, [this, signal] {
    clean_up_();
    terminal_.sign_off(signal == SIGINT ? "interrupted" : "");
  });
  if (cleaning.wait_for(clean_up_limit) == std::future_status::timeout && !terminal_.is_writing())
    cleaning.wait_for(grace_limit - clean_up_limit);
  die_of(signal);
}

void interruption::watch() const {
  TEMP_FAILURE_RETRY(::sem_wait(&wake_watcher));
  if (arrived != 0)
    end_by(arrived);
}

} // namespace roost::cli
