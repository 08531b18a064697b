// The words of each kind of error: what happened, the figures, what to do. The first line stands
// alone, and output that came with the error follows it, indented.

#include "messages/values/signal_names.hpp"

#include <roost/error.hpp>
#include <roost/units.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>
#include <cstring>

namespace roost {
namespace {

/// `score (task 3f9c2e1a77b0-17)`, or as much of that as is known.
std::string subject(const error_context& whom, std::string_view noun = "task") {
  if (!whom.task)
    return whom.function.empty() ? fmt::format("the {}", noun) : whom.function;
  if (whom.function.empty())
    return fmt::format("{} {}", noun, to_string(whom.task));
  return fmt::format("{} ({} {})", whom.function, noun, to_string(whom.task));
}

/// The text after a prefix, or nothing if there is no text.
std::string after(std::string_view prefix, std::string_view text) {
  return text.empty() ? std::string{} : fmt::format("{}{}", prefix, text);
}

std::string place(const error_context& whom) {
  auto text = whom.worker.empty() ? after(" on ", whom.host) : " on worker " + whom.worker;
  if (whom.attempts > 1)
    text += fmt::format(" in the last of {} attempts", whom.attempts);
  return text;
}

/// Output under a heading, or nothing if there is none.
std::string quoted(std::string_view heading, std::string_view output) {
  output = output.substr(0, output.find_last_not_of(" \t\r\n") + 1);
  if (output.empty())
    return {};
  auto text = fmt::format("\n{}:\n  ", heading);
  for (const char each : output) {
    text += each;
    if (each == '\n')
      text += "  ";
  }
  return text;
}

std::string signal_name(int signal) {
  const auto name = signal_constant(signal);
  if (name.empty())
    return fmt::format("signal {}", signal);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): for a signal with a name it gives a constant.
  return fmt::format("signal {} ({}, {})", signal, name, ::strsignal(signal));
}

std::string because_of(const error& cause) {
  return cause ? ": " + cause.message() : std::string{};
}

/// `, in fit (train.py:17)`, or nothing if the stack is unknown.
std::string within(const std::vector<stack_frame>& stack) {
  const auto* frame = users_frame(stack);
  return frame != nullptr ? ", in " + to_string(*frame) : "";
}

/// It comes last in a message, since Python cuts it off there and shows a traceback instead.
std::string listed(const std::vector<stack_frame>& stack) {
  auto text = after("\nIts stack, innermost last:\n", format_stack(stack));
  return text.substr(0, text.find_last_not_of('\n') + 1);
}

std::string listed(const std::vector<memory_holder>& holders) {
  std::string text;
  for (const auto& each : holders)
    text += fmt::format("\n  {:>10}  {}{}", format_size(each.bytes), to_string(each),
                        after(": ", each.source));
  return after("\nThe lines that held the most:", text);
}

/// The members' stacks, with those that are the same shown once.
std::string listed(const std::vector<member_state>& members) {
  constexpr std::size_t stacks_max = 8;
  std::vector<std::pair<const std::vector<stack_frame>*, std::vector<std::uint32_t>>> groups;
  for (const auto& each : members) {
    const auto same =
        std::ranges::find_if(groups, [&](const auto& x) { return *x.first == each.stack; });
    if (same != groups.end())
      same->second.push_back(each.rank);
    else if (!each.stack.empty() && groups.size() < stacks_max)
      groups.push_back({&each.stack, {each.rank}});
  }
  std::string text;
  for (const auto& [stack, ranks] : groups) {
    text += fmt::format("\nThe stack of rank{} {}, innermost last:\n{}",
                        ranks.size() > 1 ? "s" : "", fmt::join(ranks, ", "), format_stack(*stack));
    text.pop_back();
  }
  return text;
}

} // namespace

std::string task_failed::message() const {
  std::string event = "failed";
  if (exit_code && !text.empty())
    event = "could not start";
  else if (exit_code)
    event = fmt::format("exited with status {}", *exit_code);
  else if (!exception_type.empty())
    event = "threw " + exception_type;
  return fmt::format("{} {}{}{}{}", subject(*this), event, place(*this), after(": ", text),
                     quoted("Traceback", traceback));
}

std::string memory_budget_exceeded::message() const {
  if (allocation_refused) {
    return fmt::format("{} ran out of memory{}{}: it asked for more at once than the system would "
                       "grant (std::bad_alloc or MemoryError), with a budget of {}{}; check the "
                       "size that it asks for, or work on smaller pieces{}",
                       subject(*this), place(*this), within(stack), format_size(budget_bytes),
                       peak_bytes ? " and " + format_size(peak_bytes) + " in use" : "",
                       listed(stack));
  }
  auto budget = format_size(budget_bytes);
  auto peak = format_size(peak_bytes);
  if (peak == budget && peak_bytes > budget_bytes)
    peak = format_size(peak_bytes - budget_bytes) + " more";
  return fmt::format(
      "{} exceeded its memory budget of {}{} and was stopped at {}{}; give it a "
      "larger budget (memory or --memory, and any memory_max) or make it use less{}{}",
      subject(*this), budget, place(*this), peak, within(stack), listed(holders), listed(stack));
}

std::string gpu_memory_exceeded::message() const {
  if (peak_bytes == 0)
    return fmt::format("{} ran out of GPU memory{}{}{}; make it use less, or give it a larger or a "
                       "whole GPU{}{}",
                       subject(*this), place(*this), within(stack),
                       budget_bytes > 0 ? ", with a budget of " + format_size(budget_bytes) : "",
                       quoted("Its library says", refusal), listed(stack));
  return fmt::format(
      "{} exceeded its budget of {} of GPU memory{} and was stopped at {}{}; give it "
      "a larger budget (the gpu_memory option, or --gpu-memory) or make it use less{}",
      subject(*this), format_size(budget_bytes), place(*this), format_size(peak_bytes),
      within(stack), listed(stack));
}

std::string stalled::message() const {
  return fmt::format("no progress was reported for the stall limit of {}{}{}", format_time(limit),
                     after(": ", reason), listed(members));
}

std::string time_limit_exceeded::message() const {
  return fmt::format("{} exceeded its time limit of {}{} and was stopped{}; give it longer (the "
                     "time_limit option, or --time-limit) or split the work{}",
                     subject(*this), format_time(limit), place(*this), within(stack),
                     listed(stack));
}

std::string worker_crashed::message() const {
  std::string event = "ended";
  std::string_view advice;
  if (signal) {
    event = "died of " + signal_name(*signal);
    const bool own_fault = *signal == SIGSEGV || *signal == SIGBUS || *signal == SIGABRT ||
                           *signal == SIGFPE || *signal == SIGILL;
    if (own_fault && stack.empty())
      advice = "run it alone under a debugger or a sanitizer to find the fault";
    else if (*signal == SIGKILL)
      advice = "look for the sender in the host's logs, such as the kernel's out-of-memory killer";
  } else if (exit_code) {
    event = fmt::format("exited with status {} before the task was done", *exit_code);
    advice = "a task should return or throw, not call exit";
  }
  return fmt::format("{} crashed{}: its process {}{}{}{}{}{}", subject(*this), place(*this), event,
                     within(stack), after(": ", reason), after("; ", advice),
                     quoted("The end of its stderr", stderr_tail), listed(stack));
}

std::string environment_failed::message() const {
  return fmt::format("{} could not be started{}{}{}", subject(*this), after(" on ", host),
                     after(": ", reason), quoted("The end of its stderr", stderr_tail));
}

std::string serialization_failed::message() const {
  if (expected.empty()) // Its writer gave up, or a reader that says why in words of its own.
    return fmt::format("cannot transfer {}{}: {}", where.empty() ? "a value" : where,
                       task || !function.empty() ? " of " + subject(*this) : "", found);
  return fmt::format("cannot decode {}{}: expected {}, found {}; check that the writer and the "
                     "reader use the same types",
                     where.empty() ? "a value" : where,
                     task || !function.empty() ? " of " + subject(*this) : "", expected, found);
}

std::string dependency_failed::message() const {
  return fmt::format("{} {}{}", subject(*this),
                     attempts == 0 ? "did not run, because an input failed"
                                   : "failed, because work that it waited for did",
                     because_of(cause));
}

std::string unschedulable::message() const {
  if (!holders.empty()) {
    return fmt::format("{} can never start: it needs {}{}, but that is held by work that is itself "
                       "waiting ({}); let the holders ask for less, or add capacity",
                       subject(*this), needs, after(" of the ", offered), fmt::join(holders, "; "));
  }
  return fmt::format("{} can never start: it needs {}{}; ask for less, or start a cluster or a "
                     "nanny that offers more",
                     subject(*this), needs,
                     after(", and the most that any host offers is ", offered));
}

std::string deadlock::message() const {
  return fmt::format("this wait could never end, because of a circle; change one of its members so "
                     "that it does not wait:\n  {}",
                     fmt::join(members, "\n  "));
}

std::string workers_unavailable::message() const {
  auto text = fmt::format("{} has no worker to run on, and none is coming; check the pool's "
                          "settings and its jobs",
                          subject(*this));
  for (const auto& job : jobs) {
    text += fmt::format("\nJob {}{}{}{}", job.id, after(" is ", job.state), after(": ", job.reason),
                        quoted("The end of its log", job.log_tail));
  }
  return text;
}

std::string gang_failed::message() const {
  return fmt::format("{} was stopped, because its member of rank {} failed{}",
                     subject(*this, "gang"), rank, because_of(cause));
}

std::string actor_died::message() const {
  const auto history =
      restarts == 0 ? "" : fmt::format(" after {} restart{}", restarts, restarts == 1 ? "" : "s");
  return fmt::format("{} died{}{}", subject(*this, "actor"), history, because_of(cause));
}

std::string state_lost::message() const {
  return fmt::format("{} was not made, because its actor has restarted without its state; later "
                     "calls go to the new life, and save and restore hooks would keep the state{}",
                     subject(*this, "call"), cause ? ". Before that, " + cause.message() : "");
}

std::string quorum_not_met::message() const {
  auto text = fmt::format("the round has too few nodes, with {} missing; bring them back, or lower "
                          "the quorum",
                          missing.size());
  for (const auto& each : missing)
    text += fmt::format("\n  {}{}", each.node, after(": ", each.reason));
  return text;
}

std::string version_mismatch::message() const {
  return fmt::format("{} has version {} and this process has version {}, which do not work "
                     "together; use the same release of Roost on both sides",
                     peer.empty() ? "the other side" : peer, theirs, ours);
}

std::string limit_exceeded::message() const {
  return fmt::format("{}{} is {}, and the limit is {}; use less, or split the work",
                     task || !function.empty() ? subject(*this) + ": " : "", what, figure, limit);
}

std::string wait_timed_out::message() const {
  return fmt::format("{} was not done after a wait of {}{}; the work goes on, so wait again or "
                     "cancel it",
                     subject(*this), format_time(waited), after(": ", reason));
}

std::string cancelled::message() const {
  return fmt::format("{} was cancelled{}", subject(*this), after(": ", reason));
}

std::string host_lost::message() const {
  return fmt::format("{} lost its host{}{}{}; check the host and its network, then submit it again",
                     subject(*this), after(" ", host),
                     attempts > 1 ? fmt::format(" in the last of {} attempts", attempts) : "",
                     after(": ", reason));
}

std::string data_lost::message() const {
  return fmt::format("the value of {} is lost{}; compute it or put it again",
                     subject(*this, "object"), after(": ", reason));
}

std::string scheduler_lost::message() const {
  if (!task && !function.empty()) // A federation's node, to which its link is the scheduler.
    return fmt::format("{} found no link{}; check that the link is running, at the address in the "
                       "node's invitation",
                       function, after(": ", reason));
  return fmt::format(
      "the scheduler cannot be reached{}; check that it is running, and read its log",
      after(": ", reason));
}

std::string access_denied::message() const {
  return fmt::format("access was denied{}", after(": ", reason));
}

std::string invalid_request::message() const {
  return reason.empty() ? "the request is invalid" : reason;
}

std::string storage_failed::message() const {
  return fmt::format("storage failed{}{}{}; check the free space and the permissions there",
                     task || !function.empty() ? " for " + subject(*this) : "", after(" on ", host),
                     after(": ", reason));
}

} // namespace roost
