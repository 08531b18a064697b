// Writes the Trace Event Format, which Perfetto and chrome://tracing read.

#include "actors/formats/json_writer.hpp"
#include "actors/os/files.hpp"
#include "apps/roost/commands/cluster_access.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"
#include "runtime/api/observer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>
#include <unistd.h>

namespace roost::cli {
namespace {

struct recording {
  std::vector<wire::run_seen> runs{}; ///< Sorted by their start.
  wire::memory_seen memory{};
  std::uint64_t forgotten = 0;
};

recording fetch(const observer& cluster) {
  auto page = cluster.ask<wire::runs_seen>(wire::ask_runs{});
  recording all{.runs = std::move(page.running), .forgotten = page.first};
  // The cluster may be adding runs faster than they are fetched.
  for (const auto end = page.total;;) {
    const auto next = page.first + page.runs.size();
    page.runs.resize(std::min<std::uint64_t>(page.runs.size(), end - std::min(end, page.first)));
    std::ranges::move(page.runs, std::back_inserter(all.runs));
    if (next >= end)
      break;
    page = cluster.ask<wire::runs_seen>(wire::ask_runs{next});
    all.forgotten += std::min(page.first, end) - next;
  }
  std::ranges::stable_sort(all.runs, {}, &wire::run_seen::start_ns);
  all.memory = cluster.ask<wire::memory_seen>(wire::ask_memory{});
  return all;
}

/// A nanny is shown as a process, and a slot as a thread.
class trace_writer {
public:
  trace_writer(formats::json_writer& json, std::int64_t start_ns)
      : json_{json}, start_ns_{start_ns} {}

  void add(const wire::run_seen& run) {
    const auto process = process_of(run.worker);
    const auto thread = thread_of(run, process);
    begin("X", run.function, process);
    json_.integer("tid", thread);
    json_.text("cat", run.outcome);
    json_.raw("ts", microseconds(run.start_ns - start_ns_));
    json_.raw("dur", microseconds(run.duration_ns));
    json_.open("args", '{');
    json_.text("task", to_string(run.id));
    json_.text("outcome", run.outcome);
    json_.integer("attempt", run.attempt);
    json_.integer("peak_bytes", run.peak_bytes);
    json_.integer("budget_bytes", run.budget_bytes);
    end();
  }

  void add(const wire::worker_seen& worker) {
    const auto process = process_of(worker.name);
    for (const auto& point : worker.points)
      if (point.time_ns >= start_ns_) {
        begin("C", "memory of " + worker.name, process);
        json_.raw("ts", microseconds(point.time_ns - start_ns_));
        json_.open("args", '{');
        json_.integer("bytes", point.bytes);
        end();
      }
  }

private:
  struct track {
    std::size_t number;
    std::int64_t free_at_ns;
  };

  static std::string microseconds(std::int64_t nanoseconds) {
    return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
  }

  void begin(const char* phase, std::string_view name, std::size_t process) {
    json_.open("", '{');
    json_.text("ph", phase);
    json_.text("name", name);
    json_.integer("pid", process);
  }

  void end() {
    json_.close('}');
    json_.close('}');
  }

  void name(const char* what, std::size_t process, std::size_t thread, std::string_view text) {
    begin("M", what, process);
    json_.integer("tid", thread);
    json_.open("args", '{');
    json_.text("name", text);
    end();
  }

  std::size_t process_of(const std::string& worker) {
    const auto nanny = worker.substr(0, std::min(worker.find('/'), worker.rfind(" actor ")));
    const auto [found, added] = processes_.try_emplace(nanny, last_number_ + 1);
    if (added)
      name("process_name", ++last_number_, 0, nanny);
    return found->second;
  }

  /// The events of one thread must not overlap, as an actor or a task that lends its slot would.
  std::size_t thread_of(const wire::run_seen& run, std::size_t process) {
    auto& tracks = tracks_[run.worker];
    auto free =
        std::ranges::find_if(tracks, [&](const track& x) { return x.free_at_ns <= run.start_ns; });
    if (free == tracks.end()) {
      free = tracks.insert(free, {++last_number_, 0});
      name("thread_name", process, free->number, run.worker);
    }
    free->free_at_ns = run.start_ns + run.duration_ns;
    return free->number;
  }

  formats::json_writer& json_;
  std::int64_t start_ns_;
  std::map<std::string, std::size_t> processes_;
  std::map<std::string, std::vector<track>> tracks_;
  std::size_t last_number_ = 0;
};

void write_trace(const recording& all, int file) {
  const auto start_ns = all.runs.empty() ? all.memory.now_ns : all.runs.front().start_ns;
  formats::json_writer json{[file](std::string_view piece) { os::write_all(file, piece); }};
  json.open("traceEvents", '[');
  trace_writer events{json, start_ns};
  for (const auto& run : all.runs)
    events.add(run);
  for (const auto& worker : all.memory.workers)
    events.add(worker);
  json.close(']');
  json.open("otherData", '{');
  json.raw("roost_format", "1");
  json.raw("start_unix_seconds", fmt::format("{:.6f}", static_cast<double>(start_ns) / 1e9));
  json.integer("forgotten_runs", all.forgotten);
  json.close('}');
  json.finish("\n");
}

struct trace_request {
  cluster_access cluster{};
  std::string output = "-";
};

int execute(const trace_request& request) {
  const bool to_stdout = request.output == "-";
  if (to_stdout && ::isatty(STDOUT_FILENO) == 1)
    throw usage_error{"give a file for the trace with --output FILE"};
  const auto all = fetch(observer{connect(request.cluster)});
  try {
    const auto file = to_stdout ? os::descriptor{}
                                : os::open_file(request.output, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    write_trace(all, to_stdout ? STDOUT_FILENO : file.get());
  } catch (const std::system_error& fault) {
    throw usage_error{"cannot write '" + printable(request.output) +
                      "': " + fault.code().message()};
  }
  if (all.forgotten > 0)
    fmt::print(stderr, "roost: {} earlier runs are no longer kept\n", all.forgotten);
  if (!to_stdout)
    fmt::print(stderr, "roost: wrote {} run{} to {}; open it in Perfetto or chrome://tracing\n",
               all.runs.size(), all.runs.size() == 1 ? "" : "s", printable(request.output));
  return exit_success;
}

} // namespace

subcommand trace_subcommand() {
  const auto request = std::make_shared<trace_request>();
  subcommand it{"trace", "Write the latest runs as a trace for Perfetto or Chrome",
                "--cluster FILE [OPTIONS]", "The scheduler keeps the latest 100,000 runs."};
  add_access(it, request->cluster);
  it.add("-o,--output", "FILE", request->output, read_text,
         "Where to write it (default: standard output)");
  it.run = [request] { return reporting_failure([&] { return execute(*request); }); };
  return it;
}

} // namespace roost::cli
