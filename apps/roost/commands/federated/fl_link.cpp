// `roost fl link`. A signal simply ends it, since it resumes from any point.

#include "actors/base/log.hpp"
#include "apps/roost/commands/federated/fl_flags.hpp"
#include "apps/roost/commands/federated/fl_report.hpp"

#include <roost/fl/dashboard.hpp>

namespace roost::cli {
namespace {

struct link_flags {
  fl::link_options options;
  std::string model;
  std::string strategy;
  std::map<std::string, double> parameters;
  std::vector<std::string> buffers;
  std::string compression = "none";
  command evaluator;
  std::string dashboard;
  bool json = false;
  fl::differential_privacy privacy;
  std::string noise_at = "link";
  std::string app;
  std::vector<std::string> given;
};

constexpr std::array privacy_flags{"--clip",        "--noise-multiplier", "--delta",
                                   "--max-epsilon", "--target-quantile",  "--noise-at"};
constexpr std::array flower_flags{"APP",         "--state",  "--config",
                                  "--min-nodes", "--listen", "--liveness"};

void add_privacy(subcommand& to, link_flags& flags) {
  auto& into = flags.privacy;
  to.add("--clip", "X", into.clip, read_number, "Differential privacy: the longest update,");
  to.add("--noise-multiplier", "X", into.noise_multiplier, read_number,
         "the noise as a multiple of that,");
  to.add("--delta", "X", into.delta, read_number, "and delta, such as 1e-5");
  to.add("--max-epsilon", "X", into.max_epsilon, read_number,
         "End before a round that would pass it");
  to.add("--target-quantile", "X", into.target_quantile, read_number,
         "Move the clip until this share of updates is within it");
  to.add("--noise-at", "PLACE", flags.noise_at, read_text, "link (default) or node");
  to.add_switch("--secure-aggregation", flags.options.secure_aggregation,
                "Learn only the sum of the updates");
}

void take_privacy(link_flags& flags) {
  if (std::ranges::find_first_of(flags.given, privacy_flags) == flags.given.end())
    return;
  for (const auto* needed : std::span{privacy_flags}.first(3))
    require(std::ranges::count(flags.given, needed) > 0,
            "--clip, --noise-multiplier and --delta together");
  require(flags.noise_at == "link" || flags.noise_at == "node", "--noise-at link or node");
  flags.privacy.at_node = flags.noise_at == "node";
  flags.options.privacy = flags.privacy;
}

[[noreturn]] void run_flower_link(const link_flags& flags) {
  for (const auto& each : flags.given)
    if (std::ranges::count(flower_flags, each) == 0)
      throw usage_error{each +
                        " is for Roost's own rounds; a Flower app decides that in its ServerApp"};
  require(flags.evaluator.arguments.empty(), "an APP or a COMMAND, not both");
  const auto& options = flags.options;
  run_flower("link",
             {{"app", flags.app},
              {"directory", options.directory},
              {"listen", options.listen},
              {"min_nodes", std::int64_t{options.min_nodes}},
              {"liveness", options.liveness.count()}},
             options.config, {});
}

int run_link(link_flags& flags) {
  auto& options = flags.options;
  require(!options.directory.empty(), "the link's directory with --state DIR");
  if (!flags.app.empty())
    run_flower_link(flags);
  take_privacy(flags);
  require(flags.buffers.empty() || !flags.strategy.empty(),
          "--buffer with a --strategy that has a server optimiser; for buffered rounds, give "
          "--buffer-size");
  std::optional<fl::dashboard> dashboard;
  std::optional<fl::link> server;
  const auto start = [&] {
    if (!flags.strategy.empty() || !flags.parameters.empty())
      options.strategy = fl::make_strategy(flags.strategy.empty() ? "FedAvg" : flags.strategy,
                                           flags.parameters, flags.buffers);
    options.compression = fl::parse_compression(flags.compression);
    if (!flags.model.empty())
      options.model = fl::load(flags.model);
    if (!flags.evaluator.arguments.empty())
      options.evaluate = fl::evaluate_with(flags.evaluator, options.directory + "/central-job");
    options.on_round = [json = flags.json](const fl::round_result& result) {
      const auto line = (json ? fl::to_json(result) : describe_round(result)) + '\n';
      std::fputs(line.c_str(), stdout);
      std::fflush(stdout);
    };
    if (!flags.dashboard.empty()) {
      dashboard.emplace(options.directory, flags.dashboard);
      // With --json, standard output has only the rounds.
      std::fprintf(flags.json ? stderr : stdout, "Dashboard: %s\n", dashboard->link().c_str());
      std::fflush(stdout);
    }
    server.emplace(std::move(options));
  };
  log::set_default_level(log::level::info);
  if (const auto status = run_reporting(start, exit_wrong_usage); status != exit_success)
    return status;
  for (const auto& address : server->addresses())
    log::info("link", "link.listening address={}", address);
  return run_reporting([&] { server->get(); }, exit_work_failed) == exit_success ? exit_success
                                                                                 : exit_work_failed;
}

} // namespace

subcommand link_subcommand() {
  const auto flags = std::make_shared<link_flags>();
  auto& into = flags->options;
  subcommand it{
      "link", "Run the server of a federation",
      "--state DIR --model FILE [OPTIONS] [-- COMMAND]\n       roost fl link APP --state DIR "
      "[OPTIONS]",
      "It prints a line for each round, and ends with DIR/model.safetensors. Run it again\n"
      "to resume. COMMAND evaluates each model centrally, as a node's command would."};
  it.add("APP", "", flags->app, read_text, "The folder of a Flower app, whose ServerApp then runs");
  it.add("--state", "DIR", into.directory, read_text, "For keys, updates and checkpoints");
  it.add("--model", "FILE", flags->model, read_text, "The initial model, as safetensors");
  it.add("--rounds", "N", into.rounds, read_count, "(default: 1)");
  it.add("--strategy", "NAME", flags->strategy, read_text,
         "FedAvg (default), FedProx, FedAvgM, FedAdam, FedYogi,\nFedAdagrad, FedMedian, "
         "FedTrimmedAvg, Krum, MultiKrum or Scaffold");
  add_pairs(it, "--param", flags->parameters, read_number,
            "Of the strategy, as in eta=0.1; repeats");
  it.flags.push_back(
      {.name = "--buffer",
       .type = "PATTERN",
       .help = "Tensors that are only averaged, as in '*.running_*'; repeats",
       .take = [&all = flags->buffers](const std::string& text) { all.push_back(text); },
       .repeats = true});
  add_pairs(it, "--config", into.config, read_setting, "For the nodes' code; repeats");
  it.add("--min-nodes", "N", into.min_nodes, read_positive_count,
         "The first round waits for this many (default: 1)");
  it.add("--fraction-train", "X", into.fraction_train, read_number,
         "The share of the nodes that train each round (default: 1)");
  it.add("--fraction-evaluate", "X", into.fraction_evaluate, read_number,
         "The share that evaluate; may be 0 (default: 1)");
  it.add("--seed", "N", into.seed, read_count, "For the sampling (default: 1)");
  it.add("--quorum", "N", into.quorum, read_positive_count,
         "The fewest updates that make a round\n(default: --min-nodes times --fraction-train)");
  it.add("--buffer-size", "N", into.buffer_size, read_positive_count,
         "Close each round at N updates; slower nodes count later");
  it.add("--outlier-factor", "X", into.outlier_factor, read_number,
         "Reject an update this many times larger than usual\n(default: 10000; 0 for none)");
  add_pairs(it, "--metric", into.metric_rules, read_text,
            "sum, min or max in place of a mean, as in 'true_*=sum'; repeats");
  add_privacy(it, *flags);
  it.add("--deadline", "TIME", into.deadline, read_time,
         "For a round's training, and for its evaluation\n(default: follows from the times seen, "
         "once there is a quorum)");
  it.add("--compression", "NAME", flags->compression, read_text,
         "Of updates: none (default), float16 or int8");
  it.add("--keep-checkpoints", "N", into.keep_checkpoints, read_count, "0 keeps all (default: 3)");
  it.add("--listen", "HOST:PORT", into.listen, read_text,
         "0.0.0.0:PORT lets other hosts in\n(default: as last time, or any port of 127.0.0.1)");
  it.add("--liveness", "TIME", into.liveness, read_time,
         "A third of this in silence replaces a connection (default: 30s)");
  it.add("--dashboard", "HOST:PORT", flags->dashboard, read_text,
         "Serve a dashboard, and print its link; a bare port is on 127.0.0.1");
  it.add_switch("--json", flags->json, "Print each round as JSON");
  note_use(it, flags->given);
  it.command = &flags->evaluator.arguments;
  it.run = [flags] { return run_link(*flags); };
  return it;
}

} // namespace roost::cli
