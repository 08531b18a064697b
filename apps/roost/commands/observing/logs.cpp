#include "actors/formats/json_writer.hpp"
#include "apps/roost/commands/cluster_access.hpp"
#include "apps/roost/commands/observing.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/local_time.hpp"
#include "apps/roost/text/text.hpp"
#include "runtime/api/observer.hpp"

#include <fmt/chrono.h>

#include <poll.h>
#include <unistd.h>

namespace roost::cli {
namespace {

constexpr int poll_interval_ms = 200;
constexpr std::size_t line_bytes_max = 64 << 10;

struct logs_request {
  cluster_access cluster{};
  std::string task{};
  std::string host{};
  bool follow = false;
  bool json = false;
};

/// Prints pieces as whole lines, each of which names its source.
class line_printer {
public:
  explicit line_printer(bool json) : json_{json} {}

  void add(const wire::log_piece& piece) {
    const std::tuple key{piece.source, piece.stream, piece.task};
    for (std::string_view rest = piece.bytes; !rest.empty();) {
      auto& line = open_
                       .try_emplace(key, wire::log_piece{piece.time_ns, piece.source, piece.stream,
                                                         piece.task})
                       .first->second;
      const auto end = rest.find('\n');
      line.bytes += rest.substr(0, end);
      rest.remove_prefix(end == std::string_view::npos ? rest.size() : end + 1);
      if (end != std::string_view::npos || line.bytes.size() >= line_bytes_max)
        print(open_.extract(key).mapped());
    }
  }

  /// Prints the lines that have not ended.
  void flush() {
    for (const auto& [key, line] : std::exchange(open_, {}))
      print(line);
  }

private:
  void print(const wire::log_piece& line) const {
    constexpr std::int64_t billion = 1'000'000'000;
    const auto second = static_cast<std::time_t>(line.time_ns / billion);
    const auto thousandths = line.time_ns % billion / 1'000'000;
    if (!json_)
      return fmt::print("{:%F %T}.{:03} {}{} {} | {}\n", local_time(second), thousandths,
                        printable(line.source), line.task ? ' ' + to_string(line.task) : "",
                        printable(line.stream), printable(line.bytes, line.bytes.size()));
    formats::json_writer json{[](std::string_view piece) { fmt::print("{}", piece); }};
    json.raw("time", fmt::format("{}.{:03}", second, thousandths));
    json.text("source", line.source);
    if (line.task)
      json.text("task", to_string(line.task));
    else
      json.null("task");
    json.text("stream", line.stream);
    json.text("text", line.bytes);
    json.finish("\n");
  }

  bool json_;
  std::map<std::tuple<std::string, std::string, task_id>, wire::log_piece> open_;
};

/// Prints what has come since the last call, and returns whether there was anything.
bool catch_up(const observer& cluster, wire::ask_log& wanted, line_printer& out) {
  bool any = false;
  std::uint64_t missed = 0;
  for (std::optional<std::uint64_t> end; !end || wanted.first < *end;) {
    const auto page = cluster.ask<wire::log_seen>(wanted);
    missed += page.missed;
    for (const auto& piece : page.pieces)
      out.add(piece);
    any = any || !page.pieces.empty();
    wanted.first = page.next;
    end = std::min(end.value_or(page.total), page.total);
  }
  if (missed > 0)
    fmt::print(stderr, "roost: {} earlier pieces of the cluster's log are no longer kept\n",
               missed);
  return any;
}

/// Waits a moment. False if nobody reads the output any more.
bool pause_for_reader() {
  pollfd output{STDOUT_FILENO, 0, 0};
  return std::fflush(stdout) == 0 && ::poll(&output, 1, poll_interval_ms) <= 0;
}

int show(const observer& cluster, task_id task, const logs_request& request) {
  line_printer out{request.json};
  wire::ask_log wanted{.task = task, .host = request.host};
  for (bool first = true;; first = false) {
    // Before the log, since a task's output arrives ahead of its outcome.
    const auto story =
        task ? cluster.ask<wire::task_seen>(wire::ask_task{task}) : wire::task_seen{};
    if (task && !story.known && first)
      throw usage_error{"the scheduler has no task " + to_string(task) +
                        ", or no longer remembers it"};
    const bool any = catch_up(cluster, wanted, out);
    if (!any && first) // A failure keeps the end of its output for longer than the log does.
      for (const auto& piece : story.output)
        out.add(piece);
    const bool over = !request.follow || (task && story.state != "running" &&
                                          story.state != "queued" && story.state != "waiting");
    if (over || !any)
      out.flush();
    if (over || !pause_for_reader())
      return std::fflush(stdout) == 0 ? exit_success : exit_work_failed;
  }
}

int execute(const logs_request& request) {
  const auto task = request.task.empty() ? task_id{} : read_task(request.task);
  return while_connected(request.cluster, [&](const client& cluster) {
    return show(observer{cluster}, task, request);
  });
}

} // namespace

subcommand logs_subcommand() {
  const auto request = std::make_shared<logs_request>();
  subcommand it{"logs", "Print workers' output and Roost's own log, from all hosts",
                "--cluster FILE [OPTIONS] [TASK]", "The scheduler keeps the latest 8 MiB."};
  add_access(it, request->cluster);
  it.add_switch("-f,--follow", request->follow,
                "Go on as more comes; with TASK, until that has ended");
  it.add_switch("--json", request->json, "Print each line as JSON");
  it.add("--host", "NAME", request->host, read_text,
         "Only the lines of this nanny and its workers");
  it.add("TASK", "", request->task, read_text, "Only this task's lines");
  it.run = [request] { return execute(*request); };
  return it;
}

} // namespace roost::cli
