// A study file. It is refused with its name, or gives a study that its own checks accept.

#include "actors/study/space.hpp"
#include "apps/roost/commands/work/study_file.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "tests/fuzz/harness.hpp"

namespace roost::fuzz {

std::vector<std::string> seeds() {
  const std::string start = "record = 'a.db'\nmetric = 'loss'\ndirection = 'min'\ntrials = 9\n";
  return {start + R"(command = ["fit", "{rate}", "--n={n}", "{{x}}", "{trial}"]
memory = "1GiB"
memory_max = "2GiB"
time_attribute = "epoch"
scheduler = "asha"
min_time = 1
max_time = 27
reduction_factor = 3
starting_points = [{ rate = 0.1, n = 2 }]
[space]
rate = { real = [1e-4, 1], log = true }
n = { integer = [2, 8] }
)",
          start + R"(command = ["fit"]
reads_roost_params = true
search = "grid"
gang = 2
stall_limit = "1m"
gpus = 0.5
space = { a = { choice = ["x", 1, true] }, b = { real = [0, 1], points = 3 }, c = 7 }
)",
          start + R"(command = ["fit", "{a}"]
time_attribute = "step"
scheduler = "pbt"
population = 4
interval = 2
quantile = 0.25
keep_checkpoints = 1
space.a.real = [0, 1]
)"};
}

void examine(std::string_view input) try {
  const auto study = cli::read_study_file(as_file(input));
  require(!study::find_fault(study.options) && !study.what.arguments.empty());
} catch (const cli::usage_error& refusal) {
  require(std::string_view{refusal.what()}.find("/proc/self/fd/") != std::string_view::npos);
}

} // namespace roost::fuzz
