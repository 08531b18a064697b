#include "apps/roost/commands/run/earlier_jobs.hpp"
#include "apps/roost/output/console.hpp"
#include "apps/roost/text/exit_status.hpp"

#include <fmt/format.h>

#include <csignal>
#include <ctime>

namespace roost::cli {

int detach(const prepared_run& run) {
  const auto& request = run.request;
  auto& terminal = run.terminal;
  const auto [size, size_max] = run.tasks.common().gang;
  job_builder job{{.pattern = request.pattern,
                   .gang_size = static_cast<std::uint32_t>(std::max(size, size_max)),
                   .submitted_at = std::time(nullptr),
                   .flags = run.tasks.flags()},
                  static_cast<std::uint32_t>(size_max > 0 ? size : 0)};
  try {
    run.for_each_task([&](job_input input, const planned_task& task) {
      job.add(task.what, task.options, std::move(input));
    });
  } catch (const error& failure) {
    throw usage_error{fmt::format("{}: input {}: {}. Nothing was started.", failure.kind(),
                                  job.size() + 1, failure.message())};
  }
  const auto count = job.size();
  if (count == 0)
    terminal.say(fmt::format("the job is empty, since {} has no input", run.inputs->name()));
  const auto cluster = connect(request.remote);
  run.check_pool(cluster);
  auto awaited = unfinished_tasks(cluster, request.after, terminal);
  if (!awaited)
    return exit_work_failed;
  job.start_after(std::move(*awaited));
  const auto id = to_string(std::move(job).submit(cluster));
  // The job runs now, so its id must not be lost with the output.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  try {
    terminal.write(stream::out,
                   (request.json ? fmt::format(R"({{"job":"{}","tasks":{}}})", id, count) : id) +
                       '\n');
  } catch (const console_error& failure) {
    terminal.say(fmt::format("job {} has started, but {}", id, failure.what()));
    return exit_work_failed;
  }
  return exit_success;
}

} // namespace roost::cli
