#include "actors/worker/outcome_writer.hpp"

#include "actors/os/memory/memory_probe.hpp"
#include "messages/wire/limits.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <cxxabi.h>
#include <iostream>
#include <pthread.h>
#include <stdio_ext.h>
#include <unistd.h>

namespace roost {

namespace {

bool is_forked_copy = false;

/// A child that a task forked must not go on to serve the nanny as well.
void end_if_forked() {
  if (is_forked_copy)
    ::_exit(0);
}

std::string type_of_current_exception() {
  const auto* type = abi::__cxa_current_exception_type();
  if (type == nullptr)
    return "unknown";
  const std::unique_ptr<char, decltype(&std::free)> name{
      abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr), &std::free};
  return name ? name.get() : type->name();
}

} // namespace

error as_error(const std::exception_ptr& thrown, task_id id, std::uint64_t budget_bytes) {
  try {
    std::rethrow_exception(thrown);
  } catch (const error& failure) {
    // Whichever wait of a circle was ended, its callers get the same error.
    if (const auto* circle = failure.get_if<deadlock>())
      return deadlock{{}, circle->members};
    // Another task's error, rethrown by `get`, must not pass for this task's own.
    if (const auto other = failure.context().task; other && other != id)
      return dependency_failed{{},
                               failure.is<dependency_failed>() ? failure.root_cause() : failure};
    return failure ? failure : task_failed{{}, "roost::error", "an empty error"};
  } catch (const std::bad_alloc&) {
    return memory_budget_exceeded{{}, budget_bytes, os::own_memory_bytes(), true};
  } catch (const std::exception& failure) {
    constexpr std::size_t text_bytes_max = 16 << 10;
    return task_failed{{},
                       type_of_current_exception(),
                       std::string{std::string_view{failure.what()}.substr(0, text_bytes_max)}};
  } catch (...) {
    return task_failed{{}, type_of_current_exception()};
  }
}

outcome_writer::outcome_writer(worker_actor& actor, client_session& session, uplink& nanny)
    : actor_{actor}, session_{session}, uplink_{nanny} {
  pthread_atfork(nullptr, nullptr, [] { is_forked_copy = true; });
}

std::uint64_t outcome_writer::write(const value_encoder& value, std::uint64_t inline_bytes_max,
                                    wire::outcome& to, std::vector<future_handle>& referred) {
  end_if_forked();
  for (const auto id : value.references())
    referred.push_back(session_.adopt(id));
  to.references = value.references();
  if (value.size() <= inline_bytes_max) {
    to.value = value.flatten();
    return 0;
  }
  to.stored_bytes = value.size();
  return actor_.write_to_store(value.pieces());
}

void outcome_writer::run_catching(written_outcome& written, task_id id, std::uint64_t budget_bytes,
                                  const std::function<void(const value_sink&)>& body,
                                  const value_sink& keep) {
  try {
    body(keep);
  } catch (...) {
    end_if_forked();
    replace_with(written, as_error(std::current_exception(), id, budget_bytes));
  }
  std::cout.flush();
  if (__fpending(stdout) > 0)
    static_cast<void>(std::fflush(stdout));
}

written_outcome outcome_writer::run(task_id id, std::uint64_t budget_bytes,
                                    std::uint64_t inline_bytes_max,
                                    const std::function<void(const value_sink&)>& body) {
  written_outcome written;
  const auto keep = [&](value_encoder& value) {
    written.reservation = write(value, inline_bytes_max, written.outcome, written.referred);
  };
  run_catching(written, id, budget_bytes, body, std::ref(keep));
  return written;
}

written_outcome
outcome_writer::run_for_outputs(const wire::assignment& task, std::uint64_t inline_bytes_max,
                                const std::function<void(const value_sink&)>& body) {
  const auto& wanted = task.wanted_outputs;
  const auto miscounted = [&](const std::string& given) {
    return invalid_request{
        {}, fmt::format("it was submitted with {} outputs, and gave {}", wanted.size(), given)};
  };
  written_outcome written;
  // All outputs but the tiny ones share one result's allowance, since they travel in one message.
  auto inline_bytes_left = inline_bytes_max;
  const auto keep = [&](value_encoder& value) {
    const auto index = written.outputs.size();
    if (index == wanted.size())
      throw error{miscounted("more")};
    auto& output = written.outputs.emplace_back();
    const auto allowed = std::max<std::uint64_t>(inline_bytes_left, wire::tiny_bytes_max);
    written.output_reservations.push_back(
        wanted[index] != 0 ? write(value, allowed, output, written.referred) : 0);
    inline_bytes_left -= std::min<std::uint64_t>(inline_bytes_left, output.value.size());
  };
  run_catching(written, task.id, task.budget_bytes, body, std::ref(keep));
  end_if_forked();
  if (!written.outcome.error && written.outputs.size() < wanted.size())
    replace_with(written, miscounted(std::to_string(written.outputs.size())));
  return written;
}

void outcome_writer::replace_with(written_outcome& written, const error& failure) {
  written.output_reservations.push_back(std::exchange(written.reservation, 0));
  for (const auto reservation : std::exchange(written.output_reservations, {}))
    if (reservation != 0)
      uplink_.commit(wire::keep{.request = reservation});
  written.outputs.clear();
  written.outcome = {.error = failure};
}

} // namespace roost
