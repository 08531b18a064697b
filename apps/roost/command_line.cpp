// The only file that includes CLI11, which is slow to compile.

#include "apps/roost/command_line.hpp"

#include "apps/roost/parts/exit_status.hpp"
#include "apps/roost/parts/flag_values.hpp"
#include "apps/roost/parts/text.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>

namespace roost::cli {
namespace {

constexpr const char* main_footer = R"(Examples:
  On this host:
    roost run --each files.txt --memory 2GiB -- ./analyse {}
  On many:
    roost scheduler --cluster cluster.json --listen 0.0.0.0:8786
    roost nanny --cluster cluster.json          # on each host
    roost run --cluster cluster.json --each files.txt -- ./analyse {}

'roost SUBCOMMAND --help' has the options.)";

constexpr const char* run_footer =
    R"(With --each, {} in an argument stands for the line; without any {}, the line is
the last argument. No shell sees it. Output is printed a task at a time, in the
order of the input.

Examples:
  Compress every log, four at a time:
    find . -name '*.log' | roost run --each - --workers 4 -- gzip {}
  Stop any run that passes 2 GiB or ten minutes, and let the others finish:
    roost run --each models.txt --memory 2GiB --time-limit 10m -- ./fit {}
  Use a shell, handing it the line as $1:
    roost run --each files.txt -- sh -c 'sort "$1" > "$1.sorted"' sh {}
  List the inputs that failed three times:
    roost run --each urls.txt --retries 2 --json -- curl -fsSO {} |
      jq -r 'select(.ok | not).input'

Exit status: 0 all succeeded, 1 some work failed, 2 wrong usage or input,
3 no cluster reached.)";

class help_format : public CLI::Formatter {
public:
  help_format() { column_width(24); }

  std::string make_usage(const CLI::App* app, std::string /*name*/) const override {
    const auto& name = app->get_name();
    if (name == "roost")
      return "Usage: roost SUBCOMMAND [OPTIONS]\n";
    if (name == "run")
      return "Usage: roost run [OPTIONS] -- COMMAND [ARG...]\n";
    return "Usage: roost " + name + " --cluster FILE [OPTIONS]" +
           (name == "explain" ? " TASK\n" : "\n");
  }
};

/// A flag whose value `read(flag, text)` checks and converts.
template <class Value, class Reader>
void add_flag(CLI::App& to, const char* flag, const char* type, Value& value, Reader read,
              const char* help) {
  const auto store = [flag, read, &value](const std::string& text) { value = read(flag, text); };
  to.add_option_function<std::string>(flag, store, help)
      ->type_name(type)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

std::string read_text(std::string_view flag, const std::string& text) {
  if (text.empty())
    throw usage_error{std::string{flag} + " is empty"};
  return text;
}

void add_cluster(CLI::App& to, std::string& file, const char* help = "The cluster file") {
  to.add_option("--cluster", file, help)->type_name("FILE")->envname("ROOST_CLUSTER");
}

void add_access(CLI::App& to, cluster_access& into, const char* help = "The cluster file") {
  add_cluster(to, into.file, help);
  add_flag(
      to, "--connect-timeout", "TIME", into.patience, read_time,
      ("How long to wait for the scheduler (default: " + format_time(into.patience) + ")").c_str());
}

CLI::App& add_scheduler(CLI::App& app, scheduler_options& into) {
  auto& scheduler =
      *app.add_subcommand("scheduler", "Run the scheduler of a cluster of many hosts");
  scheduler.footer("Whoever can read the cluster file can run code on the cluster.");
  add_cluster(scheduler, into.cluster_file, "Where to write its addresses and the key");
  add_flag(scheduler, "--listen", "HOST:PORT", into.listen, read_text,
           "0.0.0.0:PORT or [::]:PORT lets other hosts in\n(default: any port of 127.0.0.1)");
  add_flag(scheduler, "--liveness", "TIME", into.liveness, read_time,
           "A peer that is silent for this long is lost (default: 30s)");
  add_flag(scheduler, "--lineage", "SIZE", into.lineage_bytes, read_size,
           "What may be kept to recompute lost results (default: 1GiB)");
  return scheduler;
}

CLI::App& add_nanny(CLI::App& app, nanny_options& into) {
  auto& nanny = *app.add_subcommand("nanny", "Offer this host's cores and memory to a cluster");
  nanny.footer("SIGTERM drains it: it hands over its objects, and no task is charged.");
  add_cluster(nanny, into.cluster_file);
  add_flag(nanny, "--name", "NAME", into.name, read_text,
           "It replaces any nanny of this name (default: HOST-PID)");
  add_flag(nanny, "--workers", "N", into.host.workers, read_positive_count,
           "Tasks that run at once (default: the cores)");
  add_flag(nanny, "--memory", "SIZE", into.host.memory, read_size,
           "One worker's budget (default: an equal share)");
  add_flag(nanny, "--host-memory", "SIZE", into.host.host_memory, read_size,
           "What all may use together\n(default: the RAM, or the cgroup's limit)");
  add_flag(nanny, "--store-memory", "SIZE", into.host.store_memory, read_size,
           "Objects past this go to disk (default: a quarter of that)");
  add_flag(nanny, "--local-directory", "DIR", into.host.local_directory, read_text,
           "For those, and for programs (default: TMPDIR or /tmp)");
  add_flag(nanny, "--gpus", "N", into.gpus, read_count, "GPUs to offer (default: those detected)");
  add_flag(nanny, "--resources", "NAME=N,...", into.host.resources, read_amounts,
           "Named amounts to offer, as in licence=2,disk=0.5");
  add_flag(nanny, "--listen", "HOST:PORT", into.listen, read_text,
           "Where other hosts fetch its objects (default: any port\nof the interface that reaches "
           "the scheduler)");
  nanny.add_flag("--relay-only", into.relay_only, "Do not listen; objects leave by the scheduler")
      ->excludes("--listen");
  add_flag(nanny, "--drain-grace", "TIME", into.drain_grace, read_time,
           "What running tasks get after SIGTERM (default: 10s)");
  add_flag(nanny, "--death-timeout", "TIME", into.death_timeout, read_time,
           "Exit after this long without a scheduler (default: never)");
  return nanny;
}

/// The request, once it is known to name a cluster.
template <class Request>
request with_cluster(const Request& flags, const std::string& file) {
  if (file.empty())
    throw usage_error{"give the cluster file with --cluster FILE, or in ROOST_CLUSTER"};
  return flags;
}

CLI::App& add_run(CLI::App& app, run_request& into) {
  auto& run = *app.add_subcommand("run", "Run a command, once or for each line of a file");
  run.footer(run_footer);
  run.add_option_function<std::string>(
         "--each", [&into](const std::string& path) { into.each = path; },
         "Run it for each line of FILE; - is standard input")
      ->type_name("FILE");
  add_flag(run, "--workers", "N", into.cluster.workers, read_positive_count,
           "Commands that run at once (default: the cores)");
  add_flag(run, "--memory", "SIZE", into.task.memory, read_size,
           "Budget of one command with its children, as in 512MiB\n(default: an equal share of the "
           "host's memory)");
  add_flag(run, "--memory-max", "SIZE", into.task.memory_max, read_size,
           "On a breach, double the budget and rerun, up to SIZE");
  add_flag(run, "--host-memory", "SIZE", into.cluster.host_memory, read_size,
           "What all commands may use together\n(default: the RAM, or the cgroup's limit)");
  add_flag(run, "--time-limit", "TIME", into.task.time_limit, read_time,
           "Limit of one run, as in 90s, 1h30m or 12:00:00");
  add_flag(run, "--retries", "N", into.task.retries, read_count,
           "Further runs of a command that fails (default: 0)");
  add_flag(run, "--cpus", "N", into.task.cpus, read_positive_count,
           "Workers that one command occupies (default: 1)");
  add_flag(run, "--gpus", "N", into.task.gpus, read_count,
           "GPUs that one command holds (default: 0)");
  add_access(run, into.remote, "Run on this cluster, not on one of its own");
  run.add_flag("--json", into.json, "Print a line of JSON for each task");
  return run;
}

void refuse_extras(const CLI::App& app, const CLI::App& run) {
  const auto extras = app.remaining(true);
  if (extras.empty())
    return;
  const auto word = printable(extras.front());
  const auto chosen = app.get_subcommands();
  const auto subcommand = chosen.empty() ? "" : chosen.front()->get_name() + " ";
  if (word.starts_with('-'))
    throw usage_error{"there is no option '" + word + "'; see 'roost " + subcommand + "--help'"};
  if (subcommand.empty())
    throw usage_error{"there is no subcommand '" + word + "'; see 'roost --help'"};
  if (!run.parsed())
    throw usage_error{"unexpected '" + word + "'; see 'roost " + subcommand + "--help'"};
  throw usage_error{"unexpected '" + word +
                    "'; the command goes after --, as in: roost run [OPTIONS] -- COMMAND [ARG...]"};
}

} // namespace

request parse_command_line(std::vector<std::string> words) {
  run_request run_flags;
  // CLI11 never sees the command, so it cannot take a word of it for its own.
  if (const auto dashes = std::ranges::find(words, "--"); dashes != words.end()) {
    run_flags.command.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }

  CLI::App app{"Roost runs work under budgets of memory and time, and says why any of it failed.",
               "roost"};
  app.formatter(std::make_shared<help_format>());
  app.allow_extras();

  app.set_version_flag("--version", "roost " ROOST_VERSION, "Print the version and exit");
  const auto& run = add_run(app, run_flags);
  scheduler_options scheduler_flags;
  const auto& scheduler = add_scheduler(app, scheduler_flags);
  nanny_options nanny_flags;
  const auto& nanny = add_nanny(app, nanny_flags);
  status_request status_flags;
  auto& status = *app.add_subcommand("status", "Show a cluster's hosts, tasks and recent errors");
  add_access(status, status_flags.cluster);
  status.add_flag("--json", status_flags.json, "Print it as JSON");
  explain_request explain_flags;
  auto& explain = *app.add_subcommand("explain", "Say why a task waits, and what has befallen it");
  add_access(explain, explain_flags.cluster);
  explain.add_option("TASK", explain_flags.task, "Its id, as errors and 'roost status' give it")
      ->type_name("");
  down_request down_flags;
  auto& down = *app.add_subcommand("down", "End a cluster's scheduler and nannies");
  add_access(down, down_flags.cluster);
  app.require_subcommand(0, 1);
  app.footer(main_footer); // Only now, or each subcommand would inherit it.

  try {
    std::ranges::reverse(words); // CLI11 takes them from the back.
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    return print_request{app.help()};
  } catch (const CLI::CallForVersion& version) {
    return print_request{std::string{version.what()} + "\n"};
  } catch (const CLI::ParseError& failure) {
    auto text = printable(failure.what());
    if (const auto at = text.find(": 1 required "); at != std::string::npos)
      text = text.substr(0, at) + " needs a value; see 'roost run --help'";
    throw usage_error{text};
  }
  refuse_extras(app, run);
  if (run.parsed())
    return run_flags;
  if (!run_flags.command.empty())
    throw usage_error{"only 'roost run' takes a command after --"};
  if (scheduler.parsed())
    return with_cluster(scheduler_flags, scheduler_flags.cluster_file);
  if (nanny.parsed())
    return with_cluster(nanny_flags, nanny_flags.cluster_file);
  if (status.parsed())
    return with_cluster(status_flags, status_flags.cluster.file);
  if (explain.parsed())
    return with_cluster(explain_flags, explain_flags.cluster.file);
  if (down.parsed())
    return with_cluster(down_flags, down_flags.cluster.file);
  throw usage_error{"give a subcommand, as in 'roost run -- COMMAND'; see 'roost --help'"};
}

} // namespace roost::cli
