// `roost fl`, with the subcommands that only read and write files.

#include "apps/roost/commands/federated/fl_flags.hpp"
#include "apps/roost/commands/federated/fl_report.hpp"

#include <fstream>

namespace roost::cli {
namespace {

subcommand key_subcommand() {
  const auto file = std::make_shared<std::string>();
  subcommand it{
      "key", "Make a node's own key", "FILE",
      "FILE stays on the node. Send FILE.pub to the link's owner, for `roost fl invite`."};
  it.add("FILE", "", *file, read_text, "For the private key");
  it.run = [file] {
    require(!file->empty(), "the FILE for the key");
    return run_reporting(
        [&] {
          fl::make_key(*file);
          fmt::print("{}.pub\n", printable(*file, 4096));
        },
        exit_work_failed);
  };
  return it;
}

subcommand invite_subcommand() {
  struct invite_flags {
    std::string directory, node, file, address, public_key;
    bool revoke = false;
  };
  const auto flags = std::make_shared<invite_flags>();
  subcommand it{"invite", "Give a node a key of its own, or revoke it",
                "NAME --state DIR [OPTIONS]",
                "Without --public-key, whoever holds the invitation can take part as that node."};
  it.add("NAME", "", flags->node, read_text, "The node's name");
  it.add("--state", "DIR", flags->directory, read_text, "The link's directory");
  it.add("--output", "FILE", flags->file, read_text, "The invitation (default: NAME.invitation)");
  it.add("--address", "HOST:PORT", flags->address, read_text,
         "What the node dials (default: where the link listens)");
  it.add("--public-key", "FILE", flags->public_key, read_text,
         "The node's public key or certificate, in PEM form");
  it.add_switch("--revoke", flags->revoke, "End the node's access instead");
  it.run = [flags] {
    require(!flags->node.empty() && !flags->directory.empty(), "the node's NAME, and --state DIR");
    const auto file = flags->file.empty() ? flags->node + ".invitation" : flags->file;
    return run_reporting(
        [&] {
          if (flags->revoke)
            return fl::revoke(flags->directory, flags->node);
          fl::invite(flags->directory, flags->node, file, flags->address, flags->public_key);
          fmt::print("{}\n", printable(file, 4096));
        },
        exit_work_failed);
  };
  return it;
}

subcommand progress_subcommand() {
  struct status_flags {
    std::string directory, plot;
    bool json = false;
  };
  const auto flags = std::make_shared<status_flags>();
  subcommand it{"status", "Show a federation's progress, by round and node",
                "--state DIR [OPTIONS]"};
  it.add("--state", "DIR", flags->directory, read_text, "The link's directory");
  it.add_switch("--json", flags->json, "Print it all as JSON");
  it.add("--plot", "FILE.svg", flags->plot, read_text, "Also draw the history");
  it.run = [flags] {
    require(!flags->directory.empty(), "the link's directory with --state DIR");
    require(flags->plot.empty() || flags->plot.ends_with(".svg"),
            "--plot a name that ends in .svg");
    return run_reporting(
        [&] {
          const auto found = fl::status(flags->directory);
          if (!flags->plot.empty() && is_flower_app(found))
            throw error{
                invalid_request{{}, "a Flower app keeps its rounds to itself: drop --plot"}};
          if (!flags->plot.empty() &&
              !(std::ofstream{flags->plot} << fl::plot(found.history) << std::flush))
            throw error{storage_failed{{}, "cannot write " + flags->plot}};
          if (flags->json)
            fmt::print("{}\n", fl::to_json(found));
          else
            print_status(found);
        },
        exit_work_failed);
  };
  return it;
}

} // namespace

subcommand fl_subcommand() {
  return {.name = "fl",
          .summary = "Federated learning: a link, and the nodes that it invites",
          .usage = "SUBCOMMAND [OPTIONS]",
          .footer = R"(Example:
  roost fl link --state run --model initial.safetensors --rounds 10 --min-nodes 2
  roost fl invite alpha --state run             # for each node
  roost fl node --invitation alpha.invitation --state alpha -- ./train
  roost fl status --state run --plot history.svg)",
          .children = {link_subcommand(), invite_subcommand(), node_subcommand(),
                       progress_subcommand(), key_subcommand(), flower_run_subcommand()}};
}

} // namespace roost::cli
