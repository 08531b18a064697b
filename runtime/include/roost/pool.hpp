#pragma once

#include <roost/client.hpp>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace roost {

/// A source of nannies, one for each node of its jobs. The fields are the keys of a `[pool.NAME]`
/// table. Zero or empty means the default.
struct pool_options {
  std::string name{}; ///< By default, its kind.
  /// `local`, `ssh`, `slurm`, `lsf`, `pbs`, `sge`, `htcondor`, `kubernetes`, or `allocation` for
  /// the nodes of the batch job that this process runs in.
  std::string kind{};

  int cores = 0;             ///< Of each job. A batch system must be told this,
  int processes = 0;         ///< Tasks that run at once in it; by default, the cores.
  std::uint64_t memory = 0;  ///< and this, which is for the whole job.
  std::optional<int> gpus{}; ///< By default none in a batch job, and elsewhere those detected.
  std::map<std::string, double> resources{};
  std::string walltime{}; ///< `12h`, or in the batch system's own grammar.

  std::optional<int> jobs{};    ///< A fixed number; by default one, or one for each host.
  std::optional<int> minimum{}; ///< Or it follows demand from this number
  std::optional<int> maximum{}; ///< up to this.

  std::string queue{};
  std::string account{};
  std::vector<std::string> job_extra_directives{}; ///< Each follows `#SBATCH` or `#BSUB`.
  std::vector<std::string> job_directives_skip{};  ///< Roost's own that hold one are left out.
  std::vector<std::string> job_script_prologue{};  ///< Lines of bash ahead of the nanny.
  std::vector<std::string> worker_extra_args{};    ///< Further flags of `roost nanny`.

  std::vector<std::string> hosts{}; ///< As `ssh` knows them.
  std::vector<std::string> ssh_options{};

  std::string interface{};       ///< The network interface on which nannies listen.
  std::string local_directory{}; ///< `$NAME` in it is expanded where the job runs.
  std::string program{};         ///< The `roost` command there.

  seconds death_timeout{60};   ///< A nanny exits after this long without its scheduler.
  seconds idle_timeout{60};    ///< A job above the minimum is given up after this long unused.
  seconds start_timeout{0};    ///< For the nanny of a job that runs; by default 10m, or 1m by SSH.
  seconds command_timeout{60}; ///< For each command of the batch system.
  seconds poll_interval{0};    ///< Between two status queries; by default from 5s to 30s.
  seconds drain_margin{0};     ///< A nanny drains this long before the end of its walltime.

  int nodes = 0;             ///< Of each job, with `cores` and `memory` on each; by default one.
  int job_cpu = 0;           ///< What to ask the batch system for, if not `cores`,
  std::uint64_t job_mem = 0; ///< and if not `memory`.
  std::string shebang{};     ///< The script's first line, which must name a shell like `sh`.
  std::vector<std::string> job_script_epilogue{}; ///< Lines that follow the nanny's end.
  std::vector<std::string> command_options{};     ///< For each command of HTCondor, or `kubectl`.

  std::string container{};                      ///< The image in which nannies run.
  std::string container_runtime{};              ///< `apptainer`, the default, or `podman`.
  std::vector<std::string> container_options{}; ///< Further words for that.
  std::vector<std::string> wrapper{};           ///< Or any command that runs its arguments.
  std::string python{}; ///< The workers' interpreter, perhaps after a wrapper: `CMD ARG python`.

  std::string image{};          ///< Of a Kubernetes pool's pods.
  std::string pod_template{};   ///< The path of a pod's manifest, into which Roost's is merged.
  std::string kube_namespace{}; ///< `namespace` in a file; by default, kubectl's.
};

/// A scheduler and its pools.
struct cluster_config {
  /// Batch jobs must be able to read it, and to write in the log directory.
  std::string cluster_file = "cluster.json";
  std::vector<pool_options> pools{};
  std::string log_directory{}; ///< By default, `roost-logs` beside the cluster file.
  std::string listen{};        ///< By default, where the pools' jobs can reach it.
  seconds liveness{30};
  std::uint64_t lineage = std::uint64_t{1} << 30;
  std::string dashboard{};       ///< `HOST:PORT`, to serve it from the start.
  std::string state{};           ///< A directory for the scheduler's journal.
  std::string contact_address{}; ///< `HOST:PORT` that others dial, if not where it listens.
};

/// Reads and checks the TOML file of `roost up`. Throws `invalid_request`, which names the line.
cluster_config read_cluster_config(const std::string& path);

/// What the pool's jobs would run. Throws `invalid_request` if the configuration is wrong.
std::string job_script(const cluster_config& config, const std::string& pool = {});

/// Has a pool of a running cluster follow demand between these numbers of jobs, and ends its pause.
/// A cluster's only pool needs no name. Throws roost::error.
void scale_pool(const client& cluster, const std::string& pool, int minimum, int maximum);

/// A scheduler with pools, in a process of its own. It cancels its jobs and ends when this object
/// or this process does.
class pooled_cluster {
public:
  /// Returns when the scheduler listens. Throws roost::error.
  explicit pooled_cluster(const cluster_config& config);
  pooled_cluster(const pooled_cluster&) = delete;
  pooled_cluster& operator=(const pooled_cluster&) = delete;
  ~pooled_cluster();

  [[nodiscard]] const std::string& cluster_file() const { return file_; }
  [[nodiscard]] client connect() const { return client::connect(file_); }

  void scale(int jobs, const std::string& pool = {}) const { adapt(jobs, jobs, pool); }
  void adapt(int minimum, int maximum, const std::string& pool = {}) const {
    scale_pool(connect(), pool, minimum, maximum);
  }

  /// Waits until the jobs are cancelled. Throws roost::error if some could not be.
  void close();

private:
  struct process;
  std::string file_;
  std::unique_ptr<process> scheduler_;
};

} // namespace roost
