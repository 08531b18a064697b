#include "apps/roost/commands/federated/fl_report.hpp"

#include "apps/roost/text/text.hpp"

#include <roost/units.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace roost::cli {
namespace {

constexpr std::size_t rounds_shown_max = 20;

std::string listed(const fl::metric_map& metrics) {
  std::string text;
  for (const auto& [name, value] : metrics)
    text += fmt::format(" {}={:.4g}", printable(name), value);
  return text;
}

std::string summary(const char* verb, const fl::phase_result& phase) {
  return fmt::format("{} of {} {} in {}{}",
                     std::ranges::count(phase.nodes, "", &fl::node_result::absence),
                     phase.nodes.size(), verb, format_time(phase.duration), listed(phase.metrics));
}

} // namespace

std::string describe_round(const fl::round_result& result) {
  auto text =
      fmt::format("round {}: {}", result.round,
                  result.round == 0 ? "the initial model" : summary("trained", result.training));
  if (!result.evaluation.nodes.empty())
    text += "; " + summary("evaluated", result.evaluation);
  if (!result.central.empty())
    text += "; central" + listed(result.central);
  if (result.privacy)
    text += fmt::format("; epsilon={:.4g}", result.privacy->epsilon);
  for (const auto* phase : {&result.training, &result.evaluation})
    for (const auto& each : phase->nodes)
      if (!each.absence.empty())
        text += fmt::format("\n  ! {} did not {}: {}", each.node,
                            phase == &result.training ? "train" : "evaluate",
                            printable(each.absence, 400));
  return text;
}

bool is_flower_app(const fl::run_status& run) {
  return run.rounds == 0 && run.history.empty();
}

void print_status(const fl::run_status& run) {
  const bool is_flower = is_flower_app(run);
  fmt::print("{}: {}{}{}\n",
             is_flower ? "A Flower app" : fmt::format("Round {} of {}", run.round, run.rounds),
             is_flower && (run.state == "training" || run.state == "aggregating") ? "running"
                                                                                  : run.state,
             run.reason.empty() ? "" : "; ", printable(run.reason));
  if (run.state == "failed")
    print_failure(stdout, run.failure);
  std::size_t width = 4;
  for (const auto& each : run.nodes)
    width = std::max(width, each.node.size());
  if (run.nodes.empty())
    fmt::print("\nNo node is invited.\n");
  else
    fmt::print("\n{:{}}  CONNECTED  STAGE\n", "NODE", width);
  for (const auto& each : run.nodes)
    fmt::print("{:{}}  {:9}  {}{}\n", each.node, width, each.connected ? "yes" : "no", each.stage,
               each.bytes_total == 0 ? ""
                                     : fmt::format(" {} of {}", format_size(each.bytes),
                                                   format_size(each.bytes_total)));
  const auto skipped = run.history.size() - std::min(run.history.size(), rounds_shown_max);
  if (skipped > 0)
    fmt::print("\n({} earlier rounds are in --json)", skipped);
  for (auto round = skipped; round < run.history.size(); ++round)
    fmt::print("{}{}\n", round == skipped ? "\n" : "", describe_round(run.history[round]));
}

void print_failure(std::FILE* to, const error& failure) {
  fmt::print(to, "roost: {}: {}\n", failure.kind(), printable_lines(failure.message(), 32 << 10));
}

} // namespace roost::cli
