// The file of `roost up`. It is refused, or gives job scripts in which no value of the user's has
// broken out of its directive.

#include "actors/pool/backends/batch_system.hpp"
#include "actors/pool/launch/batch_script.hpp"
#include "runtime/config/pool_checks.hpp"
#include "tests/fuzz/typed_errors.hpp"

namespace roost::fuzz {
namespace {

void check_script(const pool::request& wanted) {
  const auto script = pool::batch_script(wanted, {.name = "job", .nanny = "nanny"});
  require(script.find('\0') == std::string::npos);
  if (wanted.system == nullptr || !wanted.system->shares_files())
    return;
  const auto head = pool::split(script.substr(0, script.find("\n\nexec >>")), '\n');
  for (const auto& line : head)
    require(line.starts_with('#'));
}

} // namespace

std::vector<std::string> seeds() {
  const std::string sized = "[pool.a]\ncores = 4\nmemory = '8GB'\nwalltime = '4h'\n";
  std::vector<std::string> all{
      "listen = '127.0.0.1:0'\nstate = '~/s'\n[pool.a]\nkind = 'ssh'\nhosts = ['x', 'y']\n"
      "worker_extra_args = ['--resources', 'a=1,b=0.5', '--listen :8']\n",
      sized + "kind = 'kubernetes'\nimage = 'i:1'\nnamespace = 'n'\ngpus = 1\n",
      sized + "kind = 'slurm'\nnodes = 2\ncontainer = 'i'\ncontainer_runtime = 'podman'\n"
              "job_extra = ['--gres=gpu:a:2', '--mem-per-cpu 4G']\nshebang = '#!/bin/bash -l'\n",
      sized + "kind = 'lsf'\npython = \"env 'A=b c' python\"\nlocal_directory = '${TMPDIR}/x'\n"
              "job_extra_directives = ['-R \"rusage[mem=8G]\"', '-gpu num=1']\n"};
  for (const std::string kind : {"pbs", "sge", "htcondor"})
    all.push_back(sized + "kind = '" + kind + "'\nqueue = 'q'\njob_script_epilogue = ['true']\n");
  return all;
}

void examine(std::string_view input) {
  may_refuse_with<invalid_request>([&] {
    for (const auto& each : requests_of(read_cluster_config(as_file(input))))
      check_script(each);
  });
}

} // namespace roost::fuzz
