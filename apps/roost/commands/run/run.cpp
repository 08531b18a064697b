#include "apps/roost/commands/run/run.hpp"

#include "apps/roost/commands/run/earlier_jobs.hpp"
#include "apps/roost/input/array_source.hpp"
#include "apps/roost/input/line_source.hpp"
#include "apps/roost/input/resume_file.hpp"
#include "apps/roost/output/console.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/spelling.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace roost::cli {
namespace {

void check_detached(const run_request& request) {
  if (request.remote.file.empty())
    throw usage_error{"--detach needs a cluster that outlives this command; give --cluster FILE, "
                      "or keep this command running and use --resume FILE"};
  if (request.cluster.workers > 0)
    throw usage_error{"--workers cannot hold back a detached job, which is submitted whole"};
  if (request.halt)
    throw usage_error{"--halt needs this command to watch the tasks, so it excludes --detach"};
  if (request.resume)
    throw usage_error{"give --detach or --resume, not both; 'roost results --json' prints a file "
                      "that --resume reads"};
}

void check(const run_request& request) {
  if (request.failed && !request.pattern.arguments.empty())
    throw usage_error{"--failed runs the job's own command; give only the options that change"};
  if (!request.failed && request.pattern.arguments.empty())
    throw usage_error{"no command to run; give it after --, as in: roost run --each files.txt -- "
                      "gzip {}"};
  if (request.detach)
    check_detached(request);
  if (request.failed || !request.after.empty())
    require_cluster(request.remote.file);
  if (request.each && request.table)
    throw usage_error{"give --each or --table, not both"};
  if (!!request.array + !!request.failed + (request.each || request.table) > 1)
    throw usage_error{"give only one of --each, --table, --array and --failed"};
  if (!request.table && request.rows != table_options{})
    throw usage_error{"--commas, --skip-line, --all-rows and --allow-empty need --table"};
  if (!request.resume && request.allow_changed_command)
    throw usage_error{"--allow-changed-command needs --resume"};
  if (!request.remote.file.empty() && request.cluster.host_memory != 0)
    throw usage_error{
        "--host-memory is for a local cluster; with --cluster, give it to roost nanny"};
}

/// A table is checked whole before anything runs, and so are the limits and files of its rows.
std::unique_ptr<table> open_table(const run_request& request, sweep& tasks) {
  auto rows = std::make_unique<table>(read_text_file(request.table.value_or("")), tasks.patterns(),
                                      request.rows);
  if (tasks.patterns().size() > request.pattern.arguments.size())
    while (const auto input = rows->next())
      tasks.plan(*rows, *input);
  rows->rewind();
  tasks.rewind();
  return rows;
}

/// Empty without a table, or without rows.
std::string first_row_json(const input_source* lines) {
  const auto* rows = dynamic_cast<const table*>(lines);
  return rows != nullptr && !rows->ended() ? rows->row_json(0) : "";
}

/// The task as a line for a shell, with its own limits as a comment.
std::string line_for(const planned_task& task) {
  const auto& [arguments, directory, out, err, appends] = task.what;
  auto line = command_line_of(arguments);
  if (out)
    line += (appends ? " >>" : " >") + command_line_of({*out});
  if (err)
    line += err == out ? " 2>&1" : (appends ? " 2>>" : " 2>") + command_line_of({*err});
  line += task.own_flags.empty() ? "" : " #";
  for (const auto& [name, text] : task.own_flags)
    line += fmt::format(" {} {}", name, printable(text));
  return line + '\n';
}

int print_commands(const prepared_run& run, resume_file* record) {
  try {
    run.for_each_task([&](const job_input& input, const planned_task& task) {
      if (record == nullptr || !record->take_success(input.text))
        run.terminal.write(stream::out, line_for(task));
    });
    return exit_success;
  } catch (const console_error& failure) {
    run.terminal.say(failure.what());
    return exit_work_failed;
  }
}

int prepare_and_run(run_request& request) {
  console terminal;
  std::unique_ptr<input_source> inputs;
  std::error_code deleted; // Commands then run in the nanny's directory.
  request.pattern.directory = std::filesystem::current_path(deleted);
  if (request.failed)
    inputs = take_failures(request, terminal);
  if (request.failed || request.resume) // The files may explain a failure, or hold a success.
    request.pattern.appends = true;
  for (const auto& [word, meaning] : comma_words)
    if (meaning == request.rows.commas)
      request.flags.emplace_back("--commas", word);
  sweep tasks{request.pattern, request.flags,
              inputs || request.each || request.table || request.array};
  if (request.each)
    inputs = std::make_unique<line_source>(*request.each);
  else if (request.array)
    inputs = std::make_unique<array_source>(*request.array);
  else if (request.table)
    inputs = open_table(request, tasks);

  const prepared_run run{request, tasks, inputs.get(), terminal};
  std::optional<resume_file> record;
  if (request.resume && (!request.dry_run || std::filesystem::exists(*request.resume, deleted)))
    record.emplace(*request.resume, run.recorded_work());
  if (record && !request.allow_changed_command)
    record->require_same_work(first_row_json(inputs.get()));
  if (request.dry_run)
    return print_commands(run, record ? &*record : nullptr);
  return request.detach ? detach(run) : run_attached(run, record ? &*record : nullptr);
}

} // namespace

work prepared_run::recorded_work() const {
  return {command_line_of(request.pattern.arguments), request.pattern.directory,
          static_cast<std::uint32_t>(tasks.common().gang.first), request.rows.commas};
}

void prepared_run::for_each_task(
    const std::function<void(job_input, const planned_task&)>& take) const {
  if (inputs == nullptr)
    return take({}, tasks.common());
  while (!inputs->ended())
    if (const auto text = inputs->next())
      take({text, inputs->row(), inputs->number()}, tasks.plan(*inputs, *text));
    else if (!inputs->ended())
      static_cast<void>(inputs->wait(std::chrono::seconds{1}));
}

void prepared_run::check_pool(const client& cluster) const {
  const auto wanted = std::ranges::find(tasks.flags(), "--pool", &typed_flags::value_type::first);
  if (wanted == tasks.flags().end())
    return;
  const auto pools = cluster.status().pools;
  if (pools.empty())
    throw usage_error{"--pool: this cluster has no pools; `roost up` starts one that has"};
  std::vector<std::string_view> names;
  std::ranges::transform(pools, std::back_inserter(names), &pool_status::name);
  if (!tasks.common().options.workers.empty() && std::ranges::count(names, wanted->second) == 0)
    throw usage_error{fmt::format("--pool: there is no pool '{}'; {}", printable(wanted->second),
                                  suggestion(wanted->second, names))};
}

int execute(run_request request) {
  check(request);
  return reporting_failure([&] { return prepare_and_run(request); });
}

} // namespace roost::cli
