#include "actors/os/files.hpp"
#include "apps/roost/commands/observing.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"

#include <roost/observe.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <thread>

namespace roost::cli {
namespace {

struct profile_request {
  cluster_access cluster{};
  std::optional<seconds> duration{};
  std::optional<seconds> last{};
  std::string output{};
};

void add_own_times(const profile_node& caller, std::map<std::string, seconds>& by_frame) {
  for (const auto& node : caller.callees) {
    auto& own = by_frame[to_string(node.frame)];
    own += node.time;
    for (const auto& callee : node.callees)
      own -= callee.time;
    add_own_times(node, by_frame);
  }
}

void print_busiest(const profile_node& root) {
  constexpr std::size_t lines_shown = 15;
  std::map<std::string, seconds> by_frame;
  add_own_times(root, by_frame);
  std::vector<std::pair<std::string, seconds>> rows{by_frame.begin(), by_frame.end()};
  std::ranges::stable_sort(rows, std::greater{}, [](const auto& x) { return x.second; });
  std::erase_if(rows, [&](const auto& x) { return x.second < root.time / 1000; });
  rows.resize(std::min(rows.size(), lines_shown));
  fmt::print("{:>6}  {:>9}  LINE\n", "SHARE", "TIME");
  for (const auto& [frame, time] : rows)
    fmt::print("{:>5.1f}%  {:>9}  {}\n", 100 * (time / root.time), format_time(time),
               printable(frame));
}

int execute(const profile_request& request) {
  require_cluster(request.cluster.file);
  if (request.duration && request.last)
    throw usage_error{"give --for or --last, not both"};
  return while_connected(request.cluster, [&](const client& cluster) {
    if (request.duration) {
      start_sampling(cluster, *request.duration);
      std::this_thread::sleep_for(*request.duration);
    }
    const auto root = profile(cluster, request.duration ? request.duration : request.last);
    if (root.samples == 0)
      fmt::print(
          "There are no samples. C++ tasks are sampled only with --for, and commands never.\n");
    else
      print_busiest(root);
    try {
      if (!request.output.empty())
        os::write_all(os::open_file(request.output, O_WRONLY | O_CREAT | O_TRUNC, 0666).get(),
                      flame_graph(root));
    } catch (const std::system_error& fault) {
      throw usage_error{"cannot write '" + printable(request.output) +
                        "': " + fault.code().message()};
    }
    return exit_success;
  });
}

} // namespace

subcommand profile_subcommand() {
  const auto request = std::make_shared<profile_request>();
  subcommand it{"profile", "Show the lines in which tasks spend their time",
                "--cluster FILE [OPTIONS]",
                "Python's tasks are always sampled, so this can be asked after the fact."};
  add_access(it, request->cluster);
  it.add("--for", "TIME", request->duration, read_time,
         "Sample for this long from now on, and C++ tasks too");
  it.add("--last", "TIME", request->last, read_time,
         "Only the samples of that time (default: all that are kept)");
  it.add("-o,--output", "FILE", request->output, read_text, "Write a flame graph there, as SVG");
  it.run = [request] { return execute(*request); };
  return it;
}

} // namespace roost::cli
