#include "actors/os/memory/host_limits.hpp"
#include "actors/study/json.hpp"
#include "apps/roost/commands/cluster_access.hpp"
#include "apps/roost/commands/observing.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/commands/work/study_file.hpp"
#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/output/interruption.hpp"
#include "apps/roost/output/work.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"
#include "runtime/studies/trial_command.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <unistd.h>

namespace roost::cli {
namespace {

constexpr const char* tune_footer = R"(A study file:
  command = ["./train", "--rate", "{rate}"]
  metric = "loss"
  direction = "min"
  trials = 100
  memory = "1GiB"
  scheduler = "asha"
  time_attribute = "epoch"
  [space]
  rate = { real = [1e-4, 1], log = true }

A trial reports by printing lines such as
  roost: {"epoch": 1, "loss": 0.3}

The record is kept beside the file, as STUDY.db. Running the study again
resumes it.

Exit status: 0 no trial failed, 1 some did or none completed, 2 wrong usage or
input, 3 no cluster reached.)";

struct tune_request {
  std::string path{};
  bool json = false;
  bool show = false;
  bool allow_changed_command = false;
  std::string csv{};
  std::string plot{};
  std::string checkpoint{};
  local_options cluster{};
  cluster_access remote{.patience = seconds{20}};
};

std::string describe(const error& failure) {
  const auto text = printable_lines(failure.message(), 2000);
  return failure.is<invalid_request>() ? text : fmt::format("{}: {}", failure.kind(), text);
}

/// Refuses an output file that cannot be written before the study runs, rather than hours later.
void check_destination(const char* flag, const std::string& path, const tune_request& request,
                       const study_file& study) {
  if (path.empty())
    return;
  namespace fs = std::filesystem;
  const auto resolved = fs::weakly_canonical(fs::absolute(path));
  for (const auto& precious : {request.path, study.options.file})
    if (resolved == fs::weakly_canonical(fs::absolute(precious)))
      throw usage_error{fmt::format("{} would overwrite '{}'", flag, printable(precious))};
  const auto target = fs::exists(path) ? fs::path{path} : resolved.parent_path();
  const int denial = ::access(target.c_str(), W_OK) == 0 ? 0 : errno;
  if (const int code = fs::is_directory(path) ? EISDIR : denial)
    throw usage_error{
        fmt::format("{}: cannot write '{}': {}", flag, printable(path), system_reason(code))};
}

void save(const std::string& path, const std::string& text) {
  std::ofstream file{path, std::ios::binary};
  if (!(file << text).flush())
    throw std::runtime_error{
        fmt::format("cannot write '{}': {}", printable(path), system_reason(errno))};
}

int publish(const tune_request& request, const study_result& study, console& terminal) {
  if (!request.csv.empty())
    save(request.csv, to_csv(study));
  if (!request.plot.empty())
    save(request.plot, to_svg(study));
  try {
    if (request.json)
      for (const auto& each : study.trials)
        terminal.write(stream::out, study::to_json(each) + '\n');
    else
      terminal.write(stream::out, to_summary(study));
  } catch (const console_error& failure) {
    if (!failure.reader_left())
      throw;
  }
  if (!request.checkpoint.empty()) {
    const auto* best = study.best();
    if (best == nullptr || !best->checkpoint) {
      terminal.say("--checkpoint: the record has no checkpoint of a best trial");
      return exit_work_failed;
    }
    save(request.checkpoint, *best->checkpoint);
  }
  const bool any_failed =
      std::ranges::count(study.trials, trial_outcome::failed, &trial_record::outcome) > 0;
  return any_failed || study.best() == nullptr ? exit_work_failed : exit_success;
}

client make_client(const tune_request& request, const study_file& study) {
  auto host = request.cluster;
  if (const int needed = std::min(study.options.gang, 4096) * std::clamp(study.each.cpus, 1, 4096);
      host.workers == 0 && std::cmp_greater(needed, os::host_cpus()))
    host.workers = needed;
  return with_dashboard(start_or_join(request.remote, host, request.cluster.workers == 0),
                        request.remote.dashboard)
      .options(study.each);
}

int status_after(const error& halt) {
  if (halt.is<unschedulable>())
    return exit_wrong_usage;
  return halt.is<scheduler_lost>() ? exit_no_cluster : exit_work_failed;
}

int run_study(const tune_request& request, const study_file& study, console& terminal) {
  std::optional<study_driver> driver;
  driver.emplace(study.options, study::study_command{command_line_of(study.what.arguments),
                                                     request.allow_changed_command});
  if (const auto earlier = driver->result().trials.size(); earlier > 0)
    terminal.say(fmt::format("{} '{}', which has {} trial{}",
                             driver->has_work() ? "resuming" : "nothing is left to run in",
                             printable(study.options.file), earlier, earlier == 1 ? "" : "s"));
  if (!driver->has_work())
    return publish(request, driver->result(), terminal);

  std::optional<client> cluster;
  if (const int status = reporting_failure([&] {
        cluster = make_client(request, study);
        return exit_success;
      }))
    return status;

  error halt;
  study_result result;
  {
    std::promise<void> closed;
    const interruption stop{terminal, [&, waited = closed.get_future().share()] {
                              cluster->close();
                              waited.wait_for(std::chrono::seconds{1});
                            }};
    try {
      driver->run(*cluster, command_program(*cluster, study.what, study.options.space));
    } catch (const error& failure) {
      halt = failure;
    }
    result = driver->result();
    driver.reset();
    closed.set_value();
    let_page_catch_up(*cluster, request.remote);
  }
  const int status = publish(request, result, terminal);
  if (!halt)
    return status;
  terminal.say(describe(halt));
  return status_after(halt);
}

int execute(const tune_request& request) {
  if (request.path.empty())
    throw usage_error{"give a study file, as in 'roost tune study.toml'; see 'roost tune --help'"};
  auto study = read_study_file(request.path);
  check_destination("--csv", request.csv, request, study);
  check_destination("--plot", request.plot, request, study);
  check_destination("--checkpoint", request.checkpoint, request, study);
  if (auto& limit = study.options.concurrency;
      !request.remote.file.empty() && request.cluster.workers > 0)
    limit = std::min(limit > 0 ? limit : request.cluster.workers, request.cluster.workers);
  console terminal;
  try {
    return request.show ? publish(request, load_study(study.options.file), terminal)
                        : run_study(request, study, terminal);
  } catch (const error& failure) {
    throw usage_error{describe(failure)}; // The record cannot be used.
  }
}

} // namespace

subcommand tune_subcommand() {
  const auto request = std::make_shared<tune_request>();
  subcommand it{"tune", "Search for the best parameters of a command", "STUDY.toml [OPTIONS]",
                tune_footer};
  it.add("STUDY.toml", "FILE", request->path, read_text, "The study file");
  it.add("--workers", "N", request->cluster.workers, read_positive_count,
         "Workers of the local cluster (default: the cores);\nwith --cluster, trials at once");
  add_access(it, request->remote, "Run on this cluster, not on one of its own");
  add_dashboard(it, request->remote.dashboard);
  it.add_switch("--json", request->json, "End by printing a line of JSON for every trial");
  it.add("--csv", "FILE", request->csv, read_text, "Write a row for every trial");
  it.add("--plot", "FILE", request->plot, read_text,
         "Draw the learning curves and the best so far, as SVG");
  it.add("--checkpoint", "FILE", request->checkpoint, read_text,
         "Write the best trial's last checkpoint");
  it.add_switch("--show", request->show, "Run nothing: only print or export what is on record");
  it.add_switch("--allow-changed-command", request->allow_changed_command,
                "Resume although the trials on record ran another command");
  it.run = [request] { return execute(*request); };
  return it;
}

} // namespace roost::cli
