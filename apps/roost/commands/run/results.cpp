#include "apps/roost/commands/cluster_access.hpp"
#include "apps/roost/commands/run/command_window.hpp"
#include "apps/roost/commands/run/earlier_jobs.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/output/interruption.hpp"
#include "apps/roost/output/report.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "runtime/executors/recorded_command.hpp"
#include "runtime/jobs/detached_job.hpp"

#include <fmt/format.h>

#include <csignal>

namespace roost::cli {
namespace {

using namespace std::chrono_literals;

/// The most tasks awaited at once. The progress line cannot count those beyond them.
constexpr std::size_t awaited_max = 1 << 16;
constexpr auto result_patience = 100ms;
constexpr auto silence_max = 1s;

struct results_request {
  cluster_access cluster{};
  std::string job{};
  bool json = false;
  bool status = false;
  bool cancel = false;
  bool forget = false;
};

work work_of(const job_description& job) {
  return {command_line_of(job.pattern.arguments), job.pattern.directory, job.gang_size};
}

/// Prints a job's outcomes as `roost run` would have.
class results_loop {
public:
  results_loop(const client& cluster, job_reader& job, console& terminal, bool json)
      : cluster_{cluster}, job_{job}, terminal_{terminal}, outputs_{spool_directory()},
        report_{terminal, outputs_, spool_directory(), work_of(job.description()), json},
        progress_{.total = job.size()} {}

  int run() {
    for (take_entries(); !pending_.empty(); take_entries()) {
      if (const auto done = finished_.next(result_patience))
        record(*done);
      else
        idle();
      progress_.elapsed = clock::now() - start_;
      if (terminal_.can_show_progress())
        terminal_.show(progress_);
    }
    report_.finish();
    return progress_.failed > 0 ? exit_work_failed : exit_success;
  }

private:
  using clock = std::chrono::steady_clock;

  void take_entries() {
    // One at a time past those that are done, whose output would pile up here.
    for (bool more = true; more && pending_.size() < awaited_max && report_.has_room();) {
      auto entry = job_.next();
      if (!entry)
        return;
      pending_.emplace(entry->task.id(), task_result{.index = taken_++,
                                                     .input = std::move(entry->input.text),
                                                     .row = std::move(entry->input.row_json)});
      finished_.add(future<void>{entry->task.state()});
      more = !entry->task.done();
    }
  }

  void record(const any_future& done) {
    auto result = std::move(pending_.extract(done.id()).mapped());
    const auto failure =
        read_recorded(done, job_.description().gang_size, [&](bool is_stderr, auto bytes) {
          outputs_.append(is_stderr ? result.err : result.out, bytes);
        });
    note_outcome(result, done.usage(), failure);
    ++progress_.done;
    progress_.failed += result.ok() ? 0U : 1U;
    report_.add(std::move(result));
    last_result_ = clock::now();
  }

  void idle() {
    console::check_reader();
    if (clock::now() - last_result_ < silence_max || std::exchange(said_why_, true))
      return;
    if (const auto task = cluster_.explain(pending_.begin()->first); task.state == "queued")
      terminal_.say("waiting: " + printable(task.reason, 1000));
  }

  const client& cluster_;
  job_reader& job_;
  console& terminal_;
  output_store outputs_;
  report report_;
  progress progress_;
  completion_queue<void> finished_;
  std::map<task_id, task_result> pending_;
  std::uint64_t taken_ = 0;
  bool said_why_ = false;
  clock::time_point start_ = clock::now();
  clock::time_point last_result_ = start_;
};

/// `--status`, `--cancel` and `--forget`, which wait for no task.
int manage(const results_request& request, job_reader& job, console& terminal) {
  const auto [succeeded, failed, unfinished] = job.count_rest();
  if (request.forget && !request.cancel && !unfinished.empty())
    throw usage_error{fmt::format("{} of this job's {} tasks are unfinished; wait for them, or add "
                                  "--cancel to end them",
                                  unfinished.size(), job.size())};
  if (request.cancel)
    job.cancel(unfinished);
  if (request.forget)
    job.forget();
  const auto* rest = request.cancel ? "cancelled" : "unfinished";
  terminal.write(stream::out,
                 request.json ? fmt::format(R"({{"tasks":{},"succeeded":{},"failed":{},"{}":{}}})"
                                            "\n",
                                            job.size(), succeeded, failed, rest, unfinished.size())
                              : fmt::format("{} succeeded, {} failed, {} {}{}\n", succeeded, failed,
                                            unfinished.size(), rest,
                                            request.forget ? "; the job is forgotten" : ""));
  return exit_success;
}

int execute(const results_request& request) {
  require_cluster(request.cluster.file);
  const auto id = read_job_id(request.job);
  return reporting_failure([&] {
    const auto cluster = connect(request.cluster);
    console terminal;
    const interruption stop{terminal, [&] { cluster.close(); }};
    try {
      job_reader job{cluster, id};
      return request.status || request.cancel || request.forget
                 ? manage(request, job, terminal)
                 : results_loop{cluster, job, terminal, request.json}.run();
    } catch (const console_error& failure) {
      if (failure.reader_left())
        stop.end_by(SIGPIPE);
      throw;
    }
  });
}

constexpr const char* results_footer =
    R"(Without --status, --cancel or --forget it waits, and prints and exits as
'roost run' does. Ctrl-C ends only the wait. The cluster keeps a job's outcomes
until --forget.

Example:
  job=$(roost run --detach --each models.txt -- ./fit {})
  roost results "$job" --json > outcomes.jsonl
  roost results "$job" --forget)";

} // namespace

subcommand results_subcommand() {
  const auto request = std::make_shared<results_request>();
  subcommand it{"results", "Fetch the outcomes of a job that 'run --detach' started",
                "--cluster FILE [OPTIONS] JOB", results_footer};
  add_access(it, request->cluster);
  it.add_switch("--json", request->json, "Print lines of JSON");
  it.add_switch("--status", request->status, "Only count its tasks, without waiting");
  it.add_switch("--cancel", request->cancel, "End its unfinished tasks");
  it.add_switch("--forget", request->forget, "Drop the job with its outcomes");
  it.flags.push_back({"JOB", "", "Its id, as 'roost run --detach' and 'roost jobs' print it",
                      [&job = request->job](const std::string& text) { job = text; }});
  it.run = [request] { return execute(*request); };
  return it;
}

} // namespace roost::cli
