#pragma once

#include <csignal>
#include <initializer_list>

namespace roost {

/// Blocks, on this thread and for as long as it lives, every signal that is not a fault. Threads
/// that start meanwhile inherit that, and so never take a signal that is meant for the program.
class blocked_signals {
public:
  blocked_signals() {
    sigset_t most;
    sigfillset(&most);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF})
      sigdelset(&most, fault);
    pthread_sigmask(SIG_BLOCK, &most, &before_);
  }
  blocked_signals(const blocked_signals&) = delete;
  blocked_signals& operator=(const blocked_signals&) = delete;
  ~blocked_signals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
  sigset_t before_{};
};

} // namespace roost
