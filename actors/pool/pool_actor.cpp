#include "actors/pool/pool_actor.hpp"

#include "actors/base/log.hpp"
#include "actors/base/overloaded.hpp"
#include "actors/os/files.hpp"
#include "actors/os/network/sockets.hpp"
#include "actors/pool/launch/batch_script.hpp"

#include <algorithm>
#include <fstream>

namespace roost::pool {

namespace {

/// How long a nanny gets to clean up once its input is closed.
constexpr std::chrono::seconds shutdown_patience{8};
constexpr std::streamoff tail_bytes = 2000;
/// After one query, so that the end of many batch jobs does not flood the batch system.
constexpr std::size_t inquiries_max = 8;

std::string tail_of(const std::string& path) {
  std::ifstream file{path, std::ios::ate};
  if (!file)
    return {};
  const auto start = std::max<std::streamoff>(0, file.tellg() - tail_bytes);
  std::string text(tail_bytes, '\0');
  text.resize(static_cast<std::size_t>(file.seekg(start).read(text.data(), tail_bytes).gcount()));
  text.erase(text.find_last_not_of(" \r\n") + 1);
  std::erase(text, '\r');
  return start > 0 ? text.substr(text.find('\n') + 1) : text;
}

} // namespace

std::optional<time_point> pool_actor::settle() {
  children_.enforce();
  for (;;) {
    const auto next = pool_.settle(hub_.now());
    auto& todo = pool_.out;
    for (const auto& note : std::exchange(todo.notes, {}))
      if (note.is_warning)
        log::warn("pool", "{} pool={}", note.text, pool_.wanted().name);
      else
        log::info("pool", "{} pool={}", note.text, pool_.wanted().name);
    if (todo.submissions.empty() && !todo.query && todo.cancels.empty() && todo.logs.empty() &&
        next != hub_.now())
      return earliest(next, children_.enforce());
    for (const auto& each : std::exchange(todo.submissions, {}))
      pool_.wanted().system != nullptr ? submit(each) : attach(each);
    // Batch jobs are given up one by one, and cancelled together.
    if (next != hub_.now())
      cancel(std::exchange(todo.cancels, {}));
    if (std::exchange(todo.query, false))
      query();
    for (const auto& name : std::exchange(todo.logs, {}))
      read_log(name);
  }
}

void pool_actor::submit(const batch_job_label& label) {
  const auto& wanted = pool_.wanted();
  children_.run(wanted.system->submit(wanted, label, batch_script(wanted, label), cluster_line_),
                wanted.waits.command, [this, name = label.name](const command_result& result) {
                  const auto answer = pool_.wanted().system->read_receipt(result);
                  pool_.submitted(name, answer, hub_.now());
                  if (answer.outcome == receipt::verdict::refused ||
                      answer.outcome == receipt::verdict::deferred)
                    remove(name); // A part of it may have been taken.
                });
}

bool pool_actor::is_tidying() const {
  const auto* system = pool_.wanted().system;
  return system != nullptr && system->keeps_ended() && children_.runs_a_command();
}

void pool_actor::remove(const std::string& name) {
  if (const auto& wanted = pool_.wanted(); wanted.system->keeps_ended())
    children_.run(wanted.system->cancel(wanted, {{name}}), wanted.waits.command,
                  [](const command_result&) {});
}

void pool_actor::attach(const batch_job_label& label) {
  const auto& wanted = pool_.wanted();
  const auto command = attached_command(wanted, label);
  const auto ended = [this, label](std::optional<os::exit_status> status) {
    constexpr int ssh_failure = 255;
    attached_.erase(label.name);
    auto reason = status ? "it ended with " + os::describe(*status) : "it had to be killed";
    if (pool_.wanted().kind == "ssh" && status && status->exit_code == ssh_failure)
      reason = "ssh could not reach " + label.host + ", was not let in, or lost the connection";
    pool_.observe({.name = label.name, .state = batch_job_state::ended, .reason = reason},
                  hub_.now());
  };
  try {
    auto [ours, theirs] = os::socket_pair();
    // A script is limited to what the socket holds, so this does not wait.
    os::write_all(ours.get(), batch_script(wanted, label) + '\0' + cluster_line_ + '\n');
    const auto log = os::open_file(log_path(wanted, label.name), O_WRONLY | O_CREAT | O_APPEND);
    const auto process =
        children_.start({.program = command.front(),
                         .arguments = command,
                         .environment = os::current_environment(),
                         .descriptors = {{0, theirs.get()}, {1, log.get()}, {2, log.get()}}},
                        ended);
    if (wanted.outlives_scheduler)
      children_.spare(process);
    attached_[label.name] = {process, std::move(ours)};
    pool_.submitted(label.name, {receipt::verdict::accepted}, hub_.now());
  } catch (const std::system_error& failure) {
    pool_.submitted(label.name, {receipt::verdict::refused, {}, failure.what()}, hub_.now());
  }
}

void pool_actor::query() {
  const auto& wanted = pool_.wanted();
  children_.run(wanted.system->query(wanted, pool_.live_batch_jobs()), wanted.waits.command,
                [this](const command_result& result) {
                  auto listing = pool_.wanted().system->read_listing(result);
                  if (!listing)
                    return pool_.query_failed(result.complaint(), hub_.now());
                  auto unclear = pool_.live_batch_jobs();
                  std::erase_if(unclear, [&](const named_batch_job& x) {
                    const auto found = std::ranges::find(*listing, x.name, &listed_batch_job::name);
                    return x.id.number.empty() ||
                           (found != listing->end() && found->state != batch_job_state::stuck);
                  });
                  unclear.resize(std::min(unclear.size(), inquiries_max));
                  inquire(std::move(*listing), std::move(unclear));
                });
}

void pool_actor::inquire(std::vector<listed_batch_job> listing,
                         std::vector<named_batch_job> unclear) {
  const auto& wanted = pool_.wanted();
  while (!unclear.empty()) {
    const auto job = std::move(unclear.back());
    unclear.pop_back();
    const bool is_listed = std::ranges::count(listing, job.name, &listed_batch_job::name) > 0;
    if (const auto line = wanted.system->inquire(wanted, job.id, is_listed))
      return children_.run(*line, wanted.waits.command, [=, this](const command_result& result) {
        auto completed = listing;
        if (const auto news = pool_.wanted().system->read_inquiry(result, is_listed);
            news && (news->name.empty() || news->name == job.name)) {
          std::erase_if(completed, [&](const auto& x) { return x.id.number == job.id.number; });
          completed.push_back({job.name, job.id, news->state, news->reason});
        }
        inquire(std::move(completed), unclear);
      });
  }
  pool_.listed(listing, hub_.now());
}

void pool_actor::cancel(const std::vector<named_batch_job>& batch_jobs) {
  const auto& wanted = pool_.wanted();
  std::map<std::string, std::vector<named_batch_job>> groups;
  for (const auto& each : batch_jobs)
    if (wanted.system != nullptr) {
      groups[each.id.number.empty() ? each.name : each.id.site].push_back(each);
    } else if (const auto found = attached_.find(each.name); found != attached_.end()) {
      if (const auto input = std::move(found->second.input); input && wanted.outlives_scheduler)
        os::send_some(input.get(), std::array{std::string_view{"\n"}});
      children_.set_deadline(found->second.process, hub_.now() + shutdown_patience);
    } else {
      pool_.observe(
          {.name = each.name, .state = batch_job_state::ended, .reason = "it was dismissed"},
          hub_.now());
    }
  for (const auto& each : groups)
    children_.run(wanted.system->cancel(wanted, each.second), wanted.waits.command,
                  [this, group = each.second](const command_result& result) {
                    pool_.cancel_answered(group, result.exit_code == 0 ? "" : result.complaint(),
                                          hub_.now());
                  });
}

void pool_actor::read_log(const std::string& name) {
  if (const auto& wanted = pool_.wanted();
      wanted.system != nullptr && !wanted.system->shares_files())
    return children_.run(wanted.system->read_log(wanted, name), wanted.waits.command,
                         [this, name](const command_result& result) {
                           const auto& text = result.out;
                           const auto size = std::min<std::size_t>(text.size(), tail_bytes);
                           pool_.log_read(name,
                                          text.substr(text.size() - size, size > 0 ? size - 1 : 0));
                           if (pool_.has_ended(name))
                             remove(name);
                         });
  const auto tail = std::make_shared<std::string>();
  hub_.offload(
      helper::log_reader,
      [tail, path = log_path(pool_.wanted(), name), kind = pool_.wanted().kind] {
        *tail = tail_of(path);
        if (tail->empty())
          *tail = tail_of(path + '.' + kind);
        if (std::error_code unknown; tail->empty() && !std::filesystem::exists(path, unknown))
          *tail = "(there is no " + path + ": the job did not run, or cannot reach that folder)";
      },
      [this, name, tail](const error&) { pool_.log_read(name, std::move(*tail)); });
}

} // namespace roost::pool
