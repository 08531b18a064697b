// `roost fl node`, and `roost fl run`, which is a link and its nodes on one host.

#include "actors/base/log.hpp"
#include "apps/roost/commands/federated/fl_flags.hpp"

namespace roost::cli {
namespace {

struct node_flags {
  fl::node_options options;
  command program;
  std::string app;
};

int run_node(const node_flags& flags) {
  const auto& options = flags.options;
  require(!options.invitation.empty() && !options.directory.empty(),
          "--invitation FILE and --state DIR");
  require(flags.program.arguments.empty() != flags.app.empty(),
          "the command that trains after --, or a Flower app's folder");
  if (!flags.app.empty()) {
    if (options.require.privacy || options.require.secure_aggregation ||
        options.require.max_epsilon)
      throw usage_error{"Roost cannot see into a Flower app's messages; for privacy or secure "
                        "aggregation, give its ClientApp Flower's mods"};
    fl::settings request{{"app", flags.app},
                         {"invitation", options.invitation},
                         {"directory", options.directory},
                         {"patience", options.patience.count()},
                         {"share_errors", options.share_errors},
                         {"key", options.key},
                         {"proxy", options.proxy}};
    add_to(request, options.limits);
    run_flower("node", request, {}, options.parameters);
  }
  log::set_default_level(log::level::info);
  return run_reporting([&] { fl::node{flags.program, options}.get(); }, exit_no_cluster);
}

} // namespace

subcommand node_subcommand() {
  const auto flags = std::make_shared<node_flags>();
  auto& into = flags->options;
  subcommand it{
      "node", "Take part in a federation",
      "--invitation FILE --state DIR [OPTIONS] -- COMMAND [ARG...]\n"
      "       roost fl node APP --invitation FILE --state DIR [OPTIONS]",
      "COMMAND gets a folder as its last argument. That holds job.json, model.safetensors\n"
      "and state.safetensors; the command adds update.safetensors and result.json. An\n"
      "app's `answer` does so, and stays for the next task."};
  it.add("APP", "", flags->app, read_text, "The folder of a Flower app, whose ClientApp then runs");
  it.add("--invitation", "FILE", into.invitation, read_text, "From `roost fl invite`");
  it.add("--state", "DIR", into.directory, read_text, "For the node's state, update and logs");
  add_pairs(it, "--param", into.parameters, read_setting,
            "For the app, as in data=/srv/scans; repeats");
  add_limits(it, into.limits);
  it.add("--patience", "TIME", into.patience, read_time,
         "Exit after this long without a link (default: never)");
  it.add_switch("--share-errors", into.share_errors,
                "Send the link each error's text and stderr, which may quote\n"
                "your data (default: they stay in DIR/errors.log)");
  it.add_switch("--require-privacy", into.require.privacy,
                "Refuse a run without differential privacy");
  it.add_switch("--require-secure-aggregation", into.require.secure_aggregation,
                "Refuse a run without it");
  it.add("--max-epsilon", "X", into.require.max_epsilon, read_number,
         "Require noise at the node, and spend no more in all runs");
  it.add("--delta", "X", into.require.delta, read_number, "For --max-epsilon (default: 1e-5)");
  it.add("--key", "FILE", into.key, read_text,
         "Its private key, if it was invited with the public one");
  it.add("--proxy", "URL", into.proxy, read_text,
         "Dial through http://HOST:PORT, or none (default: HTTPS_PROXY)");
  it.command = &flags->program.arguments;
  it.run = [flags] { return run_node(*flags); };
  return it;
}

subcommand flower_run_subcommand() {
  struct run_flags {
    std::string app = ".";
    int nodes = 0;
    int workers = 0;
    fl::settings config;
    task_options limits;
  };
  const auto flags = std::make_shared<run_flags>();
  subcommand it{"run", "Simulate a Flower app on this host", "[APP] [OPTIONS]",
                "It needs a Python with the packages roost and flwr, and those of the app."};
  it.add("APP", "", flags->app, read_text,
         "The folder with its pyproject.toml (default: this one)");
  it.add("--nodes", "N", flags->nodes, read_positive_count, "(default: its num-supernodes, or 10)");
  it.add("--workers", "N", flags->workers, read_positive_count,
         "Nodes that work at once (default: the cores)");
  add_pairs(it, "--config", flags->config, read_setting, "Overrides its run config; repeats");
  add_limits(it, flags->limits);
  it.run = [flags]() -> int {
    fl::settings request{{"app", flags->app},
                         {"nodes", std::int64_t{flags->nodes}},
                         {"workers", std::int64_t{flags->workers}}};
    add_to(request, flags->limits);
    run_flower("run", request, flags->config, {});
  };
  return it;
}

} // namespace roost::cli
