#include "apps/roost/commands/work/run.hpp"
#include "apps/roost/input/table.hpp"
#include "apps/roost/output/console.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "runtime/jobs/detached_job.hpp"

#include <fmt/format.h>

#include <csignal>
#include <ctime>

namespace roost::cli {
namespace {

void gather(const run_request& request, input_source* inputs, job_builder& job) {
  const auto directory = working_directory();
  if (inputs == nullptr)
    return job.add({request.command, directory}, {});
  const auto* rows = dynamic_cast<const table*>(inputs);
  while (!inputs->ended()) {
    if (const auto text = inputs->next())
      job.add({inputs->arguments(request.command, *text), directory},
              {text, rows != nullptr ? rows->row_json(job.size()) : ""});
    else if (!inputs->ended())
      static_cast<void>(inputs->wait(std::chrono::seconds{1}));
  }
}

} // namespace

int detach(const run_request& request, input_source* inputs, console& terminal) {
  return reporting_failure([&] {
    job_builder job{
        request.task,
        {.pattern = {request.command, working_directory()},
         .gang_size = static_cast<std::uint32_t>(std::max(request.gang.first, request.gang.second)),
         .submitted_at = std::time(nullptr)},
        static_cast<std::uint32_t>(request.gang.second > 0 ? request.gang.first : 0)};
    try {
      gather(request, inputs, job);
    } catch (const error& failure) {
      throw usage_error{fmt::format("{}: input {}: {}. Nothing was started.", failure.kind(),
                                    job.size() + 1, failure.message())};
    }
    const auto count = job.size();
    if (count == 0)
      terminal.say(fmt::format("the job is empty, since {} has no input", inputs->name()));
    const auto id = to_string(std::move(job).submit(connect(request.remote)));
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
  });
}

} // namespace roost::cli
