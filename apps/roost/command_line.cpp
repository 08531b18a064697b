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

constexpr const char* main_footer = R"(Example:
  roost run --each files.txt --memory 2GiB -- ./analyse {}

'roost run --help' has the options and more examples.)";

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
    return app->get_name() == "run" ? "Usage: roost run [OPTIONS] -- COMMAND [ARG...]\n"
                                    : "Usage: roost SUBCOMMAND [OPTIONS]\n";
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
  run.add_flag("--json", into.json, "Print a line of JSON for each task");
  return run;
}

void refuse_extras(const CLI::App& app, const CLI::App& run) {
  const auto extras = app.remaining(true);
  if (extras.empty())
    return;
  const auto word = printable(extras.front());
  if (word.starts_with('-'))
    throw usage_error{"there is no option '" + word + "'; see 'roost " +
                      (run.parsed() ? "run " : "") + "--help'"};
  if (!run.parsed())
    throw usage_error{"there is no subcommand '" + word + "'; see 'roost --help'"};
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
  app.footer(main_footer);
  app.set_version_flag("--version", "roost " ROOST_VERSION, "Print the version and exit");
  const auto& run = add_run(app, run_flags);

  try {
    std::ranges::reverse(words); // CLI11 takes them from the back.
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    return print_request{app.help()};
  } catch (const CLI::CallForVersion& version) {
    return print_request{std::string{version.what()} + "\n"};
  } catch (const CLI::ParseError& failure) {
    throw usage_error{printable(failure.what())};
  }
  refuse_extras(app, run);
  if (run.parsed())
    return run_flags;
  throw usage_error{"give a subcommand, as in 'roost run -- COMMAND'; see 'roost --help'"};
}

} // namespace roost::cli
