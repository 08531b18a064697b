#pragma once

#include <csignal>
#include <string_view>

namespace roost {

/// Such as "SIGSEGV". Empty for a signal that has only a number.
constexpr std::string_view signal_constant(int signal) {
#define ROOST_SIGNAL(name)                                                                         \
  case name:                                                                                       \
    return #name;
  switch (signal) {
    ROOST_SIGNAL(SIGHUP)
    ROOST_SIGNAL(SIGINT)
    ROOST_SIGNAL(SIGQUIT)
    ROOST_SIGNAL(SIGILL)
    ROOST_SIGNAL(SIGTRAP)
    ROOST_SIGNAL(SIGABRT)
    ROOST_SIGNAL(SIGBUS)
    ROOST_SIGNAL(SIGFPE)
    ROOST_SIGNAL(SIGKILL)
    ROOST_SIGNAL(SIGUSR1)
    ROOST_SIGNAL(SIGSEGV)
    ROOST_SIGNAL(SIGUSR2)
    ROOST_SIGNAL(SIGPIPE)
    ROOST_SIGNAL(SIGALRM)
    ROOST_SIGNAL(SIGTERM)
    ROOST_SIGNAL(SIGSTKFLT)
    ROOST_SIGNAL(SIGCHLD)
    ROOST_SIGNAL(SIGCONT)
    ROOST_SIGNAL(SIGSTOP)
    ROOST_SIGNAL(SIGTSTP)
    ROOST_SIGNAL(SIGTTIN)
    ROOST_SIGNAL(SIGTTOU)
    ROOST_SIGNAL(SIGURG)
    ROOST_SIGNAL(SIGXCPU)
    ROOST_SIGNAL(SIGXFSZ)
    ROOST_SIGNAL(SIGVTALRM)
    ROOST_SIGNAL(SIGPROF)
    ROOST_SIGNAL(SIGWINCH)
    ROOST_SIGNAL(SIGPOLL)
    ROOST_SIGNAL(SIGPWR)
    ROOST_SIGNAL(SIGSYS)
  default:
    return {};
  }
#undef ROOST_SIGNAL
}

} // namespace roost
