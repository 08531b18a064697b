#include "actors/federation/node/disclosure.hpp"

#include "actors/base/log.hpp"
#include "actors/channel/session/reasons.hpp"
#include "actors/federation/checks.hpp"
#include "actors/os/files.hpp"
#include "actors/os/process.hpp"

#include <fmt/chrono.h>

#include <fcntl.h>

namespace roost::fl {

namespace {

// The allow-list: each overload copies only the fields that may leave the node. `note` says where
// the full error is.

task_failed allowed(const task_failed& full, const std::string& /*note*/) {
  return {{}, full.exception_type, {}, {}, full.exit_code};
}

memory_budget_exceeded allowed(const memory_budget_exceeded& full, const std::string& /*note*/) {
  return {{}, full.budget_bytes, full.peak_bytes, full.allocation_refused};
}

gpu_memory_exceeded allowed(const gpu_memory_exceeded& full, const std::string& /*note*/) {
  return {{}, full.budget_bytes, full.peak_bytes};
}

time_limit_exceeded allowed(const time_limit_exceeded& full, const std::string& /*note*/) {
  return {{}, full.limit};
}

worker_crashed allowed(const worker_crashed& full, const std::string& /*note*/) {
  return {{}, full.signal, full.exit_code};
}

limit_exceeded allowed(const limit_exceeded& full, const std::string& /*note*/) {
  return {{}, "a size or a count", full.limit, full.figure};
}

/// For any other kind of error, no field leaves. The note goes in a field that its message shows.
template <error_kind Kind>
Kind allowed(const Kind& /*full*/, const std::string& note) {
  Kind bare;
  if constexpr (requires { bare.reason; })
    bare.reason = note;
  else if constexpr (requires { bare.found; })
    bare.found = note;
  else if constexpr (requires { bare.peer; })
    bare.peer = note;
  else if constexpr (requires { bare.missing; })
    bare.missing = {{.reason = note}};
  else if constexpr (requires { bare.members; })
    bare.members = {note};
  return bare;
}

/// Builds a new error instead of editing a copy, so that a field or a kind that is added later
/// stays on the node.
template <class... Kinds>
error redacted(detail::kind_list<Kinds...> /*kinds*/, const error& full, const std::string& note) {
  error bare = task_failed{};
  ((bare = full.is<Kinds>() ? error{allowed(*full.get_if<Kinds>(), note)} : bare), ...);
  if (bare.message().find(note) != std::string::npos)
    return bare;
  return bare.with_context({.function = fmt::format("the app ({})", note)});
}

} // namespace

void disclosure::record(const wire::fl_task& task, const error& failure) {
  if (task == task_ && failure == failure_)
    return;
  task_ = task;
  failure_ = failure;
  // Random, since a hash of the error would let the link test guesses at its text.
  id_ = fmt::format("{:016x}", os::random_number());
  const auto what = task.is_message ? fmt::format("answer message {}", task.round)
                                    : fmt::format("{} in round {}",
                                                  task.evaluate ? "evaluate" : "train", task.round);
  const auto entry = fmt::format("{}: node {} failed to {}: {}: {}", id_, node_, what,
                                 failure.kind(), failure.message());
  log::warn("node", "{}", entry);
  write_([this, entry] {
    if (const auto fault = channel::thrown_by([&] { append(entry); }))
      log::error("node", "cannot write {}: {}", log_.string(), channel::gist(fault));
  });
}

error disclosure::for_link(const wire::fl_task& task, const error& failure) {
  record(task, failure);
  if (share_errors_)
    return without_objects(failure);
  return redacted(error_kinds{}, failure.root_cause(),
                  fmt::format("see {} in the node's {}", id_, error_log_name));
}

void disclosure::append(const std::string& entry) const {
  namespace fs = std::filesystem;
  if (fs::exists(log_) && fs::file_size(log_) >= log_bytes_max)
    fs::rename(log_, log_.string() + ".1");
  const auto text = fmt::format("{:%FT%TZ} {}\n\n", fmt::gmtime(std::time(nullptr)), entry);
  const auto file = os::open_file(log_, O_WRONLY | O_CREAT);
  os::write_at(file.get(), fs::file_size(log_), std::as_bytes(std::span{text}));
}

} // namespace roost::fl
