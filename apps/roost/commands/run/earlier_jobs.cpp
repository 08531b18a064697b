#include "apps/roost/commands/run/earlier_jobs.hpp"

#include "apps/roost/input/listed_source.hpp"
#include "apps/roost/output/console.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"

#include <roost/wait.hpp>

#include <fmt/format.h>

namespace roost::cli {
namespace {

/// Says so if the task has failed.
bool lets_go_on(const any_future& task, console& terminal) {
  const auto failure = task.error();
  if (failure.is<scheduler_lost>())
    throw error{failure};
  if (failure)
    terminal.say(fmt::format("--after: nothing was run, since task {} has failed with {}",
                             to_string(task.id()), failure.kind()));
  return !failure;
}

void take_description(const job_description& job, run_request& request, console& terminal) {
  if (job.pattern.arguments.empty())
    throw usage_error{"--failed: this job was stored without its command"};
  if (!job.flags)
    terminal.say("this job was stored without its options, so only those given now apply");
  request.pattern = job.pattern;
  auto flags = job.flags.value_or(
      job.gang_size > 0 ? typed_flags{{"--gang", std::to_string(job.gang_size)}} : typed_flags{});
  for (const auto& [word, meaning] : comma_words)
    if (std::ranges::count(flags, typed_flags::value_type{"--commas", word}) > 0)
      request.rows.commas = meaning;
  request.flags.insert(request.flags.begin(), flags.begin(), flags.end());
}

} // namespace

object_id read_job_id(const std::string& text) {
  const auto id = parse_id(text);
  if (!id)
    throw usage_error{"'" + printable(text) +
                      "' is not a job id such as 8f9c2e1a77b0-17; 'roost jobs' lists them"};
  return *id;
}

std::unique_ptr<input_source> take_failures(run_request& request, console& terminal) {
  const auto cluster = connect(request.remote);
  const auto id = request.failed.value_or(object_id{});
  job_reader job{cluster, id};
  take_description(job.description(), request, terminal);
  std::vector<listed_source::item> items;
  std::uint64_t unfinished = 0;
  while (auto entry = job.next()) {
    unfinished += entry->task.done() ? 0 : 1;
    const auto failure = entry->task.done() ? entry->task.error() : error{};
    if (failure.is<scheduler_lost>())
      throw error{failure};
    if (failure.is<dependency_failed>() && request.after.empty())
      throw usage_error{
          "--failed: this job never ran, since the job that it came after has failed; "
          "give --after with the job that takes that one's place"};
    if (failure && !entry->input.text)
      return nullptr;
    if (auto& [text, row_json, number] = entry->input; failure && text)
      items.push_back({std::move(*text), std::move(row_json), number});
  }
  if (unfinished > 0)
    terminal.say(fmt::format("{} of the job's tasks are unfinished, and are left out", unfinished));
  return std::make_unique<listed_source>("the failures of job " + to_string(id), std::move(items),
                                         request.rows.commas);
}

std::optional<std::vector<any_future>>
unfinished_tasks(const client& cluster, const std::vector<object_id>& jobs, console& terminal) {
  std::vector<any_future> unfinished;
  for (const auto id : jobs) {
    job_reader job{cluster, id};
    while (auto entry = job.next())
      if (!entry->task.done())
        unfinished.push_back(std::move(entry->task));
      else if (!lets_go_on(entry->task, terminal))
        return std::nullopt;
  }
  return unfinished;
}

bool await_jobs(const client& cluster, const std::vector<object_id>& jobs, console& terminal) {
  const auto tasks = unfinished_tasks(cluster, jobs, terminal);
  if (!tasks)
    return false;
  if (!tasks->empty())
    terminal.say(fmt::format("waiting for {} unfinished tasks of --after", tasks->size()));
  completion_queue<void> finished;
  for (const auto& each : *tasks)
    finished.add(future<void>{each.state()});
  for (auto left = tasks->size(); left > 0;)
    if (const auto done = finished.next(seconds{60})) {
      if (!lets_go_on(*done, terminal))
        return false;
      --left;
    }
  return true;
}

} // namespace roost::cli
