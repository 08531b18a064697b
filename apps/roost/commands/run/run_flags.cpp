#include "apps/roost/commands/observing.hpp"
#include "apps/roost/commands/run/earlier_jobs.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/spelling.hpp"
#include "apps/roost/text/text.hpp"

namespace roost::cli {
namespace {

constexpr const char* run_footer =
    R"(With --each or --array, {} stands for the input, {.} for that without its
extension, {/} for its file name, and {#} for its number. Without any of these,
the input is the last argument. No shell sees it. Limits and file names may have
placeholders too. Output is printed a task at a time, in the order of the input.

Examples:
  Compress every log, four at a time:
    find . -name '*.log' | roost run --each - --workers 4 -- gzip {}
  Stop any run that passes 2 GiB or ten minutes, and let the others finish:
    roost run --each models.txt --memory 2GiB --time-limit 10m -- ./fit {}
  Sweep over the rows of a spreadsheet:
    roost run --table runs.csv -- ./fit --rate {rate} --depth {depth}
  Give each row its own budget and log:
    roost run --table runs.csv --memory '{mem}' --output 'logs/{name}.out' -- ./fit {name}
  Use a shell, handing it the line as $1:
    roost run --each files.txt -- sh -c 'sort "$1" > "$1.sorted"' sh {}
  List the inputs that failed three times:
    roost run --each urls.txt --retries 2 --json -- curl -fsSO {} |
      jq -r 'select(.ok | not).input'

Exit status: 0 all succeeded, 1 some work failed, 2 wrong usage or input,
3 no cluster reached.)";

comma_meaning read_commas(std::string_view flag, std::string_view text) {
  for (const auto& [word, meaning] : comma_words)
    if (folded(text) == word)
      return meaning;
  throw usage_error{std::string{flag} + ": '" + printable(text) +
                    "' is none of decimal, thousands and text"};
}

/// `soon` or `now`, and perhaps `,fail=N`.
halt_rule read_halt(std::string_view flag, std::string_view text) {
  constexpr std::string_view count_mark = ",fail=";
  const auto when = text.substr(0, text.find(count_mark));
  if (when != "soon" && when != "now")
    throw usage_error{std::string{flag} + ": '" + printable(text) +
                      "' is not soon or now, with perhaps a count as in now,fail=3"};
  const int failures =
      when == text ? 1 : read_positive_count(flag, text.substr(when.size() + count_mark.size()));
  return {static_cast<std::uint64_t>(failures), when == "now"};
}

void add_table_flags(subcommand& to, table_options& into) {
  to.add("--commas", "WORD", into.commas, read_commas,
         "What a comma in a table's number is: decimal, thousands\nor text");
  to.flags.push_back({.name = "--skip-line",
                      .type = "N",
                      .help = "Leave out line N of the table; repeats",
                      .take =
                          [&into](const std::string& text) {
                            into.skipped_lines.insert(read_line_number("--skip-line", text));
                          },
                      .repeats = true});
  to.add_switch("--all-rows", into.all_rows,
                "Also run rows that look like totals, units or comments");
  to.add_switch("--allow-empty", into.allow_empty, "Pass a table's empty cells on");
}

} // namespace

subcommand run_subcommand() {
  const auto request = std::make_shared<run_request>();
  auto& into = *request;
  subcommand it{"run", "Run a command, once or for each line of a file",
                "[OPTIONS] -- COMMAND [ARG...]", run_footer};
  it.command = &into.pattern.arguments;
  it.flags.push_back({"--each", "FILE", "Run it for each line of FILE; - is standard input",
                      [&into](const std::string& path) { into.each = path; }});
  it.flags.push_back({"--table", "FILE",
                      "Run it for each row of a CSV file, with {NAME} for a column",
                      [&into](const std::string& path) { into.table = path; }});
  add_table_flags(it, into.rows);
  it.add("--array", "FIRST-LAST[:STEP]", into.array, read_text, "Run it for each of these numbers");
  it.flags.push_back({"--failed", "JOB",
                      "Run a detached job's failures again, with its options\nand any given now",
                      [&into](const std::string& id) { into.failed = read_job_id(id); }});
  it.add("--workers", "N", into.cluster.workers, read_positive_count,
         "Commands that run at once (default: the cores)");
  it.add("--host-memory", "SIZE", into.cluster.host_memory, read_size,
         "What all commands may use together\n(default: the RAM, or the cgroup's limit)");
  add_task_flags(it, into.flags);
  it.add("--halt", "WHEN[,fail=N]", into.halt, read_halt,
         "After a failure, or N, start no more commands: 'soon' lets\nthe running ones end, and "
         "'now' stops them");
  it.flags.push_back(
      {.name = "--after",
       .type = "JOB",
       .help = "Start only once that detached job has succeeded; repeats",
       .take = [&into](const std::string& id) { into.after.push_back(read_job_id(id)); },
       .repeats = true});
  it.add_switch("--dry-run", into.dry_run, "Print the commands, and run none");
  add_access(it, into.remote, "Run on this cluster, not on one of its own");
  add_dashboard(it, into.remote.dashboard);
  it.flags.push_back({"--resume", "FILE",
                      "Add each outcome to FILE, and skip the inputs that have\nsucceeded there",
                      [&into](const std::string& path) { into.resume = path; }});
  it.add_switch("--allow-changed-command", into.allow_changed_command,
                "With --resume: successes of another command count too");
  it.add_switch("--detach", into.detach,
                "Leave the tasks to the cluster, and print a job id for\n'roost results'");
  it.add_switch("--json", into.json, "Print a line of JSON for each task");
  it.run = [request] { return execute(*request); };
  return it;
}

} // namespace roost::cli
