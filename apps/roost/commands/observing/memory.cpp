#include "actors/formats/json_writer.hpp"
#include "apps/roost/commands/cluster_access.hpp"
#include "apps/roost/commands/subcommands.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"

#include <roost/observe.hpp>

#include <fmt/format.h>

namespace roost::cli {
namespace {

void print_memory_text(const std::vector<function_memory>& rows) {
  if (rows.empty())
    return fmt::print("No task has run yet.\n");
  constexpr auto line = "{:>9}  {:>6}  {:>11}  {:>11}  {:>20}  {}\n";
  fmt::print(line, "RUNS", "KILLS", "PEAK", "BUDGET", "ENOUGH", "FUNCTION");
  for (const auto& x : rows)
    fmt::print(line, x.runs, x.kills, format_size(x.peak_bytes), format_size(x.budget_bytes),
               x.enough_bytes > 0       ? format_size(x.enough_bytes)
               : x.too_little_bytes > 0 ? "more than " + format_size(x.too_little_bytes)
                                        : "-",
               printable(x.function));
}

void print_memory_json(const std::vector<function_memory>& rows) {
  const auto unless_zero = [](std::uint64_t bytes) {
    return bytes > 0 ? std::to_string(bytes) : "null";
  };
  for (const auto& x : rows) {
    formats::json_writer json{[](std::string_view piece) { fmt::print("{}", piece); }};
    json.text("function", x.function);
    json.integer("runs", x.runs);
    json.integer("memory_kills", x.kills);
    json.integer("peak_bytes", x.peak_bytes);
    json.integer("budget_bytes", x.budget_bytes);
    json.raw("enough_bytes", unless_zero(x.enough_bytes));
    json.raw("too_little_bytes", unless_zero(x.too_little_bytes));
    json.finish("\n");
  }
}

struct memory_request {
  cluster_access cluster{};
  bool json = false;
};

} // namespace

subcommand memory_subcommand() {
  const auto request = std::make_shared<memory_request>();
  subcommand it{"memory", "Show each function's peak memory, and a budget that would have sufficed",
                "--cluster FILE [OPTIONS]",
                "What a killed task would have needed is unknown. Run it once with a generous\n"
                "budget, or with memory_max, and ask again."};
  add_access(it, request->cluster);
  it.add_switch("--json", request->json, "Print a line of JSON for each function");
  it.run = [request] {
    return reporting_failure([&] {
      (request->json ? print_memory_json
                     : print_memory_text)(memory_report(connect(request->cluster)));
      return exit_success;
    });
  };
  return it;
}

} // namespace roost::cli
