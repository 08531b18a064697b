#include "apps/roost/commands/work/run.hpp"

#include "actors/os/memory/host_limits.hpp"
#include "apps/roost/commands/observing.hpp"
#include "apps/roost/commands/work/command_window.hpp"
#include "apps/roost/input/line_source.hpp"
#include "apps/roost/input/resume_file.hpp"
#include "apps/roost/output/interruption.hpp"
#include "apps/roost/output/report.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"

#include <fmt/format.h>

#include <csignal>
#include <filesystem>

namespace roost::cli {
namespace {

using namespace std::chrono_literals;

/// How often the progress line and the reader of our output are looked at while nothing finishes.
constexpr auto idle_interval = 100ms;
/// A wait for tasks cannot also watch a pipe, so this is how late a line may be noticed.
constexpr auto input_interval = 10ms;
constexpr auto look_interval = 5s;

client make_client(const run_request& request) {
  auto host = request.cluster;
  if (host.workers == 0 && request.gang.first > 0)
    host.workers =
        std::max(static_cast<int>(os::host_cpus()),
                 std::min(request.gang.first, 4096) * std::clamp(request.task.cpus, 1, 4096));
  return with_dashboard(request.remote.file.empty() ? client::local(host) : connect(request.remote),
                        request.remote.dashboard)
      .options(request.task);
}

void check_detached(const run_request& request) {
  if (request.remote.file.empty())
    throw usage_error{"--detach needs a cluster that outlives this command; give --cluster FILE, "
                      "or keep this command running and use --resume FILE"};
  if (request.cluster.workers > 0)
    throw usage_error{"--workers cannot hold back a detached job, which is submitted whole"};
  if (request.resume)
    throw usage_error{"give --detach or --resume, not both; 'roost results --json' prints a file "
                      "that --resume reads"};
}

void check(const run_request& request) {
  if (request.command.empty())
    throw usage_error{"no command to run; give it after --, as in: roost run --each files.txt -- "
                      "gzip {}"};
  if (request.detach)
    check_detached(request);
  if (request.task.stall_limit && request.gang.first == 0)
    throw usage_error{"--stall-limit needs --gang; for one command, give --time-limit"};
  if (request.each && request.table)
    throw usage_error{"give --each or --table, not both"};
  if (!request.table && request.rows != table_options{})
    throw usage_error{"--commas, --skip-line, --all-rows and --allow-empty need --table"};
  if (!request.resume && request.allow_changed_command)
    throw usage_error{"--allow-changed-command needs --resume"};
  if (!request.remote.file.empty() && request.cluster.host_memory != 0)
    throw usage_error{
        "--host-memory is for a local cluster; with --cluster, give it to roost nanny"};
  if (request.task.memory_max != 0 && request.task.memory_max < request.task.memory &&
      request.task.memory != auto_memory)
    throw usage_error{fmt::format("--memory-max ({}) is less than --memory ({}), the budget that "
                                  "it lets grow",
                                  format_size(request.task.memory_max),
                                  format_size(request.task.memory))};
}

std::unique_ptr<input_source> open_input(const run_request& request) {
  if (!request.table)
    return request.each ? std::make_unique<line_source>(*request.each) : nullptr;
  return std::make_unique<table>(read_text_file(*request.table), request.command, request.rows);
}

work work_of(const run_request& request) {
  return {command_line_of(request.command), working_directory(),
          static_cast<std::uint32_t>(request.gang.first), request.rows.commas};
}

/// Empty without a table, or without rows.
std::string first_row_json(const input_source* lines) {
  const auto* rows = dynamic_cast<const table*>(lines);
  return rows != nullptr && !rows->ended() ? rows->row_json(0) : "";
}

/// Enough submitted tasks that no worker runs dry while results are printed.
std::size_t window_size(const run_request& request, std::size_t slots) {
  if (!request.remote.file.empty() && request.cluster.workers > 0)
    return static_cast<std::size_t>(request.cluster.workers);
  return std::max<std::size_t>(256, 8 * slots);
}

/// Moves lines into the window of submitted commands, and results out of it into the report.
class run_loop {
public:
  run_loop(const run_request& request, input_source* lines, resume_file* record,
           const client& cluster, console& terminal)
      : request_{request}, lines_{lines}, resume_{record}, terminal_{terminal},
        outputs_{spool_directory()},
        report_{terminal, outputs_, spool_directory(), work_of(request), request.json},
        window_{cluster, outputs_, {.size = request.gang.first, .size_max = request.gang.second}},
        cluster_{cluster},
        window_size_{window_size(request, static_cast<std::size_t>(request.cluster.workers))} {}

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
    const auto& task = request_.task;
    const bool runs_once = task.retries == 0 && task.memory_max == 0 && task.memory != auto_memory;
    const bool live =
        !request_.json && resume_ == nullptr && (runs_once || request_.gang.first > 0);
    window_.start({.arguments = request_.command, .directory = directory_}, {},
                  live ? &terminal_ : nullptr);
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
        if (skips(line))
          continue;
        const auto* rows = dynamic_cast<const table*>(lines_);
        const command what{.arguments = lines_->arguments(request_.command, *line),
                           .directory = directory_};
        window_.start(what,
                      {.input = std::move(line),
                       .row = rows != nullptr ? rows->row_json(window_.started() + skipped_) : "",
                       .skipped = skipped_});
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
      std::size_t slots = 0;
      for (const auto& host : seen.hosts)
        slots += host.slots;
      window_size_ = window_size(request_, slots);
      if (const auto oldest = window_.oldest(); oldest && !request_.remote.file.empty())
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
                                request_.table ? "has no rows" : "is empty or blank"));
    return progress_.failed > 0 ? exit_work_failed : exit_success;
  }

  using clock = std::chrono::steady_clock;

  const run_request& request_;
  input_source* lines_; ///< Null without `--each` or `--table`.
  resume_file* resume_; ///< Null without `--resume`.
  std::uint64_t skipped_ = 0;
  console& terminal_;
  output_store outputs_;
  report report_;
  command_window window_;
  const client& cluster_;
  std::size_t window_size_;
  clock::time_point next_look_ = clock::now() + 1s;
  std::string said_why_;
  std::string directory_ = working_directory();
  bool reading_ = lines_ != nullptr;
  bool cluster_lost_ = false;
  std::string input_failure_;
  progress progress_;
  clock::time_point start_ = clock::now();
  clock::time_point last_result_ = start_;
};

} // namespace

std::string working_directory() {
  std::error_code deleted;
  return std::filesystem::current_path(deleted);
}

int execute(const run_request& request) {
  check(request);
  console terminal;
  const auto lines = open_input(request);
  if (request.detach)
    return detach(request, lines.get(), terminal);
  std::optional<resume_file> record;
  if (request.resume)
    record.emplace(*request.resume, work_of(request));
  if (record && !request.allow_changed_command)
    record->require_same_work(first_row_json(lines.get()));
  std::optional<client> cluster;
  try {
    cluster = make_client(request);
  } catch (const error& failure) {
    terminal.say(fmt::format("{}: {}", failure.kind(), failure.message()));
    return status_for(failure);
  }

  // It outlives all that follows, because closing the client ends the calls of output handlers.
  run_loop loop{request, lines.get(), record ? &*record : nullptr, *cluster, terminal};
  const interruption stop{terminal, [&] { cluster->close(); }};
  try {
    const int status = loop.run();
    let_page_catch_up(*cluster, request.remote);
    return status;
  } catch (const console_error& failure) {
    if (failure.reader_left())
      stop.end_by(SIGPIPE);
    terminal.say(failure.what());
    return exit_work_failed;
  }
}

} // namespace roost::cli
