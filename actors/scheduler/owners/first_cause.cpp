#include "actors/scheduler/owners/first_cause.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <csignal>

namespace roost::scheduler {

namespace {

bool speaks_of_a_connection(std::string text) {
  static constexpr std::array phrases{"connection", "socket",  "broken pipe", "brokenpipe",
                                      "eoferror",   "by peer", "recv"};
  std::ranges::transform(text, text.begin(), [](unsigned char x) { return std::tolower(x); });
  return std::ranges::any_of(phrases, [&](auto x) { return text.find(x) != std::string::npos; });
}

} // namespace

standing standing_of(const error& failure) {
  if (failure.is<cancelled>())
    return standing::stopped;
  if (const auto* thrown = failure.get_if<task_failed>())
    return speaks_of_a_connection(thrown->exit_code ? thrown->traceback
                                                    : thrown->exception_type + ' ' + thrown->text)
               ? standing::consequence
               : standing::possible;
  const auto* crash = failure.get_if<worker_crashed>();
  if (crash == nullptr || crash->signal == SIGKILL || crash->signal == SIGTERM)
    return standing::certain;
  return crash->signal == SIGPIPE ||
                 (crash->signal != SIGSEGV && speaks_of_a_connection(crash->stderr_tail))
             ? standing::consequence
             : standing::possible;
}

} // namespace roost::scheduler
