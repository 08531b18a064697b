#include "apps/roost/commands/observing.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/output/console.hpp"
#include "apps/roost/output/work.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/local_time.hpp"
#include "runtime/jobs/detached_job.hpp"

#include <fmt/chrono.h>

#include <algorithm>

namespace roost::cli {
namespace {

struct jobs_request {
  cluster_access cluster{};
  bool json = false;
};

struct listed_job {
  std::string id;
  job_description about;
  std::uint64_t succeeded;
  std::uint64_t failed;
  std::uint64_t unfinished;
};

/// The oldest first.
std::vector<listed_job> read_jobs(const client& cluster) {
  std::vector<listed_job> jobs;
  for (const auto id : list_jobs(cluster))
    try {
      job_reader job{cluster, id};
      const auto tally = job.count_rest();
      jobs.push_back({to_string(id), job.description(), tally.succeeded, tally.failed,
                      tally.unfinished.size()});
    } catch (const error& failure) {
      if (!failure.is<invalid_request>()) // That one was forgotten a moment ago.
        throw;
    }
  std::ranges::stable_sort(jobs, {}, [](const listed_job& x) { return x.about.submitted_at; });
  return jobs;
}

void print_json(const listed_job& job, const byte_sink& out) {
  formats::json_writer line{out};
  line.text("job", job.id);
  line.integer("tasks", job.succeeded + job.failed + job.unfinished);
  line.integer("succeeded", job.succeeded);
  line.integer("failed", job.failed);
  line.integer("unfinished", job.unfinished);
  const auto& [pattern, gang_size, submitted_at, flags] = job.about;
  if (submitted_at != 0)
    line.text("submitted", fmt::format("{:%FT%TZ}", fmt::gmtime(submitted_at)));
  work{command_line_of(pattern.arguments), pattern.directory, gang_size}.write_to(line);
  line.finish("\n");
}

void print_text(const std::vector<listed_job>& jobs, const byte_sink& out) {
  if (jobs.empty())
    return out("This cluster has no detached jobs.\n");
  std::size_t id_width = 0;
  for (const auto& each : jobs)
    id_width = std::max(id_width, each.id.size());
  const auto print_row = [&](std::string_view id, const auto&... rest) {
    out(fmt::format("{:{}}  ", id, id_width) +
        fmt::format("{:16}  {:>9}  {:>6}  {:>10}  {}\n", rest...));
  };
  print_row("JOB", "SUBMITTED", "SUCCEEDED", "FAILED", "UNFINISHED", "COMMAND");
  for (const auto& [id, about, succeeded, failed, unfinished] : jobs) {
    const bool is_known = about.submitted_at != 0;
    print_row(id, is_known ? fmt::format("{:%F %R}", local_time(about.submitted_at)) : "-",
              succeeded, failed, unfinished,
              is_known ? printable(command_line_of(about.pattern.arguments)) : "-");
  }
}

int execute(const jobs_request& request) {
  return while_connected(request.cluster, [&](const client& cluster) {
    console terminal;
    const byte_sink out = [&](std::string_view text) { terminal.write(stream::out, text); };
    const auto jobs = read_jobs(cluster);
    if (request.json)
      for (const auto& each : jobs)
        print_json(each, out);
    else
      print_text(jobs, out);
    return exit_success;
  });
}

} // namespace

subcommand jobs_subcommand() {
  const auto request = std::make_shared<jobs_request>();
  subcommand it{"jobs", "List the jobs that 'run --detach' started", "--cluster FILE [OPTIONS]",
                "A job is listed until 'roost results JOB --forget'."};
  add_access(it, request->cluster);
  it.add_switch("--json", request->json, "Print a line of JSON for each job");
  it.run = [request] { return execute(*request); };
  return it;
}

} // namespace roost::cli
