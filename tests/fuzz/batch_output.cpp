// What the batch systems' commands print and their variables hold, and the walltimes and
// directives that users give them.

#include "actors/pool/backends/batch_system.hpp"
#include "tests/fuzz/harness.hpp"

namespace roost::fuzz {

std::vector<std::string> seeds() {
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): the long ones are split.
  return {
      "4242;site\n",
      "Job <4242> is submitted to queue <normal>.\n",
      "1-12:00:00",
      "12:30",
      "--gres=gpu:a100:2",
      "-gpu \"num=2:mode=shared\"",
      "CLUSTER: site\n42|name|PENDING|2030-01-01T00:00:00|Priority\n",
      "42|name|EXIT|-|140|TERM_RUNLIMIT|-\n",
      "72(x2),36",
      "-l select=2:ncpus=4:mem=8gb",
      "-pe smp 4 -l h_vmem=2G",
      "request_memory = 2 GB",
      "Job Id: 42.server\n    Job_Name = a\n    job_state = Q\n    comment = Not\n\t Running\n",
      "<job_info><job_list><JB_job_number>4</JB_job_number><state>Eqw</state></job_list></"
      "job_info>",
      "error reason 1: no folder\nexit_status 137\nfailed 37 : limit\n",
      R"([{"ClusterId":4,"JobStatus":5,"HoldReasonCode":34,"HoldReason":"memory"}])",
      R"({"items":[{"metadata":{"name":"roost-a"},"status":{"phase":"Failed","conditions":[{}],)"
      R"("containerStatuses":[{"name":"nanny","state":{"terminated":{"exitCode":1}}}]}}]})"};
  // NOLINTEND(bugprone-suspicious-missing-comma)
}

void examine(std::string_view input) {
  const std::string text{input};
  for (const auto& [kind, system] : pool::batch_systems()) {
    if (const auto walltime = system->read_walltime(input))
      require(walltime->count() >= 0);
    static_cast<void>(system->read_directive(text));
    static_cast<void>(system->read_allocation([&](std::string_view name) {
      return name == "PBS_NODEFILE" || name == "SLURM_STEP_ID" ? "" : text;
    }));
    for (const auto& result : {pool::command_result{.exit_code = 0, .out = text},
                               pool::command_result{.exit_code = 1, .err = text}}) {
      // A job's number becomes an argument of the command that cancels it.
      const auto receipt = system->read_receipt(result);
      require(receipt.id.number.empty() || std::isdigit(receipt.id.number.front()) != 0 ||
              receipt.id.number.starts_with("roost-"));
      for (const bool is_listed : {false, true})
        static_cast<void>(system->read_inquiry(result, is_listed));
      for (const auto& job :
           system->read_listing(result).value_or(std::vector<pool::listed_batch_job>{}))
        require(!job.id.number.starts_with('-'));
    }
  }
}

} // namespace roost::fuzz
