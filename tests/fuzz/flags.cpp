// The values of the command line's flags. Each is refused, or lies within its range.

#include "apps/roost/input/array_source.hpp"
#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "tests/fuzz/harness.hpp"

#include <algorithm>
#include <csignal>

namespace roost::fuzz {
namespace {

template <class Check>
void refused_or(const Check& holds) try {
  require(holds());
} catch (const cli::usage_error& refusal) {
  require(std::string_view{refusal.what()}.starts_with("--"));
}

bool gives_its_count(cli::array_source numbers, const std::string& pattern) {
  constexpr std::uint64_t tried_max = 50;
  const auto wanted = std::min(numbers.count().value_or(0), tried_max);
  std::uint64_t given = 0;
  for (std::optional<std::string> each; given < tried_max && (each = numbers.next()); ++given)
    require(!numbers.arguments({pattern}, *each).empty());
  return wanted > 0 && given == wanted;
}

} // namespace

std::vector<std::string> seeds() {
  return {"001-100:2,200", "2:8", "0.25", "SIGUSR1", "licence=2, gpu_memory=0.5", "auto", "512MiB"};
}

void examine(std::string_view input) {
  const std::string text{input};
  refused_or([&] { return gives_its_count(cli::array_source{text}, "{/.}{#}" + text); });
  refused_or([&] {
    const auto [least, most] = cli::read_size_range("--gang", text);
    return least > 0 && (most == 0 || most >= least);
  });
  refused_or([&] { return cli::read_gpus("--gpus", text) >= 0; });
  refused_or([&] { return cli::read_budget("--memory", text) > 0; });
  refused_or([&] { return cli::read_grace("--grace", text).count() >= 0; });
  refused_or([&] { return cli::read_signal("--signal", text) < NSIG; });
  refused_or([&] { return !cli::read_amounts("--resources", text).contains(""); });
}

} // namespace roost::fuzz
