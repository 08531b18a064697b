#include "apps/roost/commands/observing.hpp"
#include "apps/roost/commands/run/command_window.hpp"
#include "apps/roost/commands/run/earlier_jobs.hpp"
#include "apps/roost/input/resume_file.hpp"
#include "apps/roost/output/interruption.hpp"
#include "apps/roost/output/report.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"
#include "runtime/hosting/allocation_cluster.hpp"
#include "runtime/hosting/hosting.hpp"

#include <fmt/format.h>

#include <csignal>

namespace roost::cli {
namespace {

using namespace std::chrono_literals;

/// How often the progress line and the reader of our output are looked at while nothing finishes.
constexpr auto idle_interval = 100ms;
/// A wait for tasks cannot also watch a pipe, so this is how late a line may be noticed.
constexpr auto input_interval = 10ms;
constexpr auto look_interval = 5s;

bool is_local(const run_request& request) {
  return request.remote.file.empty() && (request.cluster.host_memory > 0 || !has_further_nodes());
}

client make_client(const prepared_run& run) {
  auto host = run.request.cluster;
  const auto& task = run.tasks.common();
  if (host.workers == 0 && task.gang.first > 0)
    host.workers =
        std::max(static_cast<int>(own_cores()),
                 std::min(task.gang.first, 4096) * std::clamp(task.options.cpus, 1, 4096));
  return with_dashboard(start_or_join(run.request.remote, host, true),
                        run.request.remote.dashboard);
}

std::size_t slots_of(const cluster_status& seen) {
  std::size_t slots = 0;
  for (const auto& host : seen.hosts)
    slots += host.slots;
  return slots;
}

/// Enough submitted tasks that no worker runs dry while results are printed.
std::size_t window_size(const prepared_run& run, std::size_t slots) {
  const auto& request = run.request;
  if (!is_local(request) && request.cluster.workers > 0)
    return static_cast<std::size_t>(request.cluster.workers);
  // A task that was submitted ahead would take a failed one's place before the failure is seen.
  if (request.halt && request.remote.file.empty())
    return std::max<std::size_t>(slots / std::max(run.tasks.common().options.cpus, 1), 1);
  return std::max<std::size_t>(256, 8 * slots);
}

/// Moves lines into the window of submitted commands, and results out of it into the report.
class run_loop {
public:
  run_loop(const prepared_run& run, resume_file* record, const client& cluster)
      : run_{run}, resume_{record}, outputs_{spool_directory()},
        report_{terminal_, outputs_, spool_directory(), run.recorded_work(), request_.json},
        window_{cluster, outputs_}, cluster_{cluster},
        window_size_{window_size(run, request_.halt ? slots_of(cluster.status()) : 0)} {}

  int run() {
    if (lines_ == nullptr)
      start_only_command();
    else if (shows_progress())
      progress_.total = lines_->count();
    while (reading_ || window_.size() > 0) {
      start_commands();
      look_at_cluster();
      show_progress();
      collect();
    }
    return conclude();
  }

private:
  void start_only_command() {
    if (skips(std::nullopt))
      return;
    const auto& only = run_.tasks.common();
    const auto& task = only.options;
    const bool runs_once = task.retries == 0 && task.memory_max == 0 && task.memory != auto_memory;
    const bool live = !request_.json && resume_ == nullptr && (runs_once || only.gang.first > 0);
    window_.start(only, {}, live ? &terminal_ : nullptr);
  }

  /// Whether the input has succeeded in an earlier run.
  bool skips(const std::optional<std::string>& input) {
    if (resume_ == nullptr || !resume_->take_success(input))
      return false;
    ++skipped_;
    if (progress_.total)
      --*progress_.total;
    return true;
  }

  [[nodiscard]] bool wants_lines() const {
    return reading_ && window_.size() < window_size_ && report_.has_room();
  }

  void start_commands() {
    try {
      while (wants_lines()) {
        auto line = lines_->next();
        if (!line) {
          reading_ = !lines_->ended();
          break;
        }
        const auto task = run_.tasks.plan(*lines_, *line);
        if (!skips(line))
          window_.start(task,
                        {.input = std::move(line), .row = lines_->row(), .skipped = skipped_});
      }
    } catch (const usage_error& failure) {
      input_failure_ = failure.what();
      reading_ = false;
    }
    if (!reading_)
      progress_.total = window_.started();
  }

  /// Keeps up with hosts that join, and says why nothing runs, if nothing does.
  void look_at_cluster() {
    if (clock::now() < next_look_)
      return;
    next_look_ = clock::now() + look_interval;
    try {
      const auto seen = cluster_.status();
      window_size_ = window_size(run_, slots_of(seen));
      if (const auto oldest = window_.oldest(); oldest && !is_local(request_))
        if (auto task = cluster_.explain(*oldest);
            task.state == "queued" && last_result_ + 1s < clock::now() &&
            (said_why_.empty() || (seen.running == 0 && task.reason != said_why_)))
          terminal_.say("waiting: " + printable(said_why_ = std::move(task.reason), 1000));
    } catch (const error&) {
      return; // The cluster is lost, which each command's own outcome says.
    }
  }

  void collect() {
    if (window_.size() == 0) {
      if (reading_ && !lines_->wait(idle_interval))
        console::check_reader();
      return;
    }
    auto patience = idle_interval;
    if (wants_lines())
      patience = lines_->wait(0ms) ? 0ms : input_interval;
    auto result = window_.next(patience);
    if (!result && clock::now() - last_result_ >= idle_interval)
      console::check_reader();
    for (; result; result = window_.next(0ms))
      record(std::move(*result));
  }

  void record(task_result result) {
    ++progress_.done;
    progress_.failed += result.ok() ? 0U : 1U;
    if (result.error_kind == "scheduler_lost") {
      cluster_lost_ = true;
      reading_ = false;
    }
    if (const auto& halt = request_.halt;
        halt && !result.ok() && progress_.failed == halt->failures) {
      is_halted_ = true;
      reading_ = false;
      if (!cluster_lost_)
        window_.cancel(halt->stops_running);
    }
    if (resume_ != nullptr)
      resume_->append(result, outputs_);
    report_.add(std::move(result));
    last_result_ = clock::now();
  }

  [[nodiscard]] bool shows_progress() const {
    return lines_ != nullptr && terminal_.can_show_progress() && !lines_->is_terminal();
  }

  void show_progress() {
    if (!shows_progress())
      return;
    progress_.elapsed = clock::now() - start_;
    terminal_.show(progress_);
  }

  int conclude() {
    if (skipped_ > 0)
      terminal_.say(fmt::format("skipped {} of {} inputs, which have succeeded according to {}",
                                skipped_, skipped_ + window_.started(), resume_->name()));
    report_.finish();
    if (is_halted_ && lines_ != nullptr)
      terminal_.say(
          fmt::format("--halt: no input after the first {} was run", window_.started() + skipped_));
    if (!input_failure_.empty()) {
      terminal_.say(input_failure_ +
                    (window_.started() > 0 ? ". Only the lines before it were run." : ""));
      return exit_wrong_usage;
    }
    if (cluster_lost_) {
      if (lines_ != nullptr && !lines_->ended())
        terminal_.say(
            fmt::format("the cluster is gone, so {} was not read to its end", lines_->name()));
      return exit_no_cluster;
    }
    if (window_.started() + skipped_ == 0)
      terminal_.say(fmt::format("nothing to run: {} {}", lines_->name(),
                                request_.failed  ? "are none"
                                : request_.table ? "has no rows"
                                                 : "is empty or blank"));
    return progress_.failed > 0 ? exit_work_failed : exit_success;
  }

  using clock = std::chrono::steady_clock;

  const prepared_run& run_;
  const run_request& request_ = run_.request;
  input_source* lines_ = run_.inputs;
  resume_file* resume_; ///< Null without `--resume`.
  std::uint64_t skipped_ = 0;
  console& terminal_ = run_.terminal;
  output_store outputs_;
  report report_;
  command_window window_;
  const client& cluster_;
  std::size_t window_size_;
  clock::time_point next_look_ = clock::now() + 1s;
  std::string said_why_;
  bool reading_ = lines_ != nullptr;
  bool cluster_lost_ = false;
  bool is_halted_ = false;
  std::string input_failure_;
  progress progress_;
  clock::time_point start_ = clock::now();
  clock::time_point last_result_ = start_;
};

} // namespace

int run_attached(const prepared_run& run, resume_file* record) {
  const auto cluster = make_client(run);
  run.check_pool(cluster);
  if (!await_jobs(cluster, run.request.after, run.terminal))
    return exit_work_failed;
  // It outlives all that follows, because closing the client ends the calls of output handlers.
  run_loop loop{run, record, cluster};
  const interruption stop{run.terminal, [&] { cluster.close(); }};
  try {
    const int status = loop.run();
    let_page_catch_up(cluster, run.request.remote);
    return status;
  } catch (const console_error& failure) {
    if (failure.reader_left())
      stop.end_by(SIGPIPE);
    run.terminal.say(failure.what());
    return exit_work_failed;
  }
}

} // namespace roost::cli
