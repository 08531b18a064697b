#include "actors/pool/backends/batch_system.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <unistd.h>

namespace roost::pool {

namespace {

batch_job_state standing_of(const std::string& state) {
  static const std::map<std::string, batch_job_state> known{
      {"PENDING", batch_job_state::queued},       {"REQUEUED", batch_job_state::queued},
      {"REQUEUE_HOLD", batch_job_state::queued},  {"REQUEUE_FED", batch_job_state::queued},
      {"RESV_DEL_HOLD", batch_job_state::queued}, {"SPECIAL_EXIT", batch_job_state::queued},
      {"RUNNING", batch_job_state::running},      {"SUSPENDED", batch_job_state::suspended},
      {"STOPPED", batch_job_state::suspended},    {"PREEMPTED", batch_job_state::preempted},
      {"COMPLETED", batch_job_state::ended},      {"CANCELLED", batch_job_state::ended},
      {"FAILED", batch_job_state::ended},         {"TIMEOUT", batch_job_state::ended},
      {"NODE_FAIL", batch_job_state::ended},      {"BOOT_FAIL", batch_job_state::ended},
      {"DEADLINE", batch_job_state::ended},       {"OUT_OF_MEMORY", batch_job_state::ended},
      {"COMPLETING", batch_job_state::ending},    {"STAGE_OUT", batch_job_state::ending}};
  const auto found = known.find(state);
  return found == known.end() ? batch_job_state::unclear : found->second;
}

std::string own_batch_jobs() {
  return fmt::format("--user={}", ::getuid());
}

/// Adds `--clusters` for the clusters that have these batch jobs or that the directives select, if
/// any.
void add_sites(words& arguments, const request& wanted,
               const std::vector<named_batch_job>& batch_jobs) {
  std::set<std::string> sites;
  for (const auto& each : batch_jobs)
    sites.insert(each.id.site);
  if (sites.empty() || sites.erase("") > 0)
    for (const auto& list : values_of(wanted.extra_directives, {"-M", "--clusters", "--cluster"}))
      std::ranges::copy(split(list, ','), std::inserter(sites, sites.end()));
  if (!sites.empty())
    arguments.push_back(fmt::format("--clusters={}", fmt::join(sites, ",")));
}

/// Reads `72(x2),36`.
std::vector<allocated_node> nodes_with(const std::string& core_counts) {
  constexpr std::uint32_t nodes_max = 10'000;
  std::vector<allocated_node> nodes;
  for (const auto& group : split(core_counts, ',')) {
    const auto parts = split(group.substr(0, group.find(')')), '(');
    auto repeats = parts.size() == 2 && parts[1].starts_with('x')
                       ? whole_number(parts[1].substr(1)).value_or(0)
                       : 1;
    for (const auto cores = whole_number(parts[0]); cores && repeats > 0; --repeats) {
      const auto index = static_cast<std::uint32_t>(nodes.size());
      if (index == nodes_max)
        break;
      nodes.push_back({fmt::format("node{}", index), index, *cores});
    }
  }
  return nodes;
}

class slurm_system : public batch_system {
  /// M, M:S, H:M:S, D-H, D-H:M or D-H:M:S
  std::optional<std::chrono::seconds> read_walltime(std::string_view text) const override {
    const auto halves = split(text, '-');
    const auto clock = split(halves.back(), ':');
    const auto days = halves.size() == 2 ? whole_number(halves.front()) : 0;
    if (halves.size() > 2 || clock.size() > 3 || !days)
      return std::nullopt;
    std::int64_t total = *days * 86'400LL;
    std::int64_t unit = halves.size() == 2 || clock.size() == 3 ? 3600 : 60;
    for (const auto& part : clock) {
      const auto count = whole_number(part);
      if (!count)
        return std::nullopt;
      total += *count * std::exchange(unit, unit / 60);
    }
    return std::chrono::seconds{total};
  }

  directive_meaning read_directive(const std::string& text) const override {
    const auto has = [&](const words& spellings) { return !values_of({text}, spellings).empty(); };
    if (has({"-t", "--time"}))
      return {.objection = "the nanny must know its walltime; set `walltime`"};
    if (has({"--mem"}))
      return {.objection = "the budgets must fit the job's memory; set `memory`"};
    if (has({"-J", "--job-name"}))
      return {.objection = "Roost finds its jobs by their names, which hold the pool's"};
    if (has({"-a", "--array", "-W", "--wait", "--wrap", "--test-only", "-Q", "--quiet"}))
      return {.objection = "Roost submits one script for one job, and needs its id"};
    directive_meaning meaning;
    const auto last = [&](const words& spellings) {
      const auto values = values_of({text}, spellings);
      return values.empty() ? "" : values.back();
    };
    if (has({"-N", "--nodes"}) && !(meaning.nodes = whole_number(last({"-N", "--nodes"}))))
      return {.objection = "Roost must know the number of nodes; set `nodes`"};
    if (whole_number(last({"-n", "--ntasks"})) > 1U ||
        whole_number(last({"--ntasks-per-node"})) > 1U)
      return {.objection = "a job runs one nanny on each node; set `nodes`, and `cores` for each"};
    meaning.cores = whole_number(last({"-c", "--cpus-per-task"}));
    meaning.memory_per_core = binary_size(last({"--mem-per-cpu"}), 1 << 20).value_or(0);
    meaning.memory_per_gpu = binary_size(last({"--mem-per-gpu"}), 1 << 20).value_or(0);
    const auto count = [&](const std::string& item) {
      meaning.gpus = meaning.gpus.value_or(0) + whole_number(split(item, ':').back()).value_or(1);
    };
    for (const auto& list :
         values_of({text}, {"-G", "--gpus", "--gpus-per-node", "--gpus-per-task"}))
      std::ranges::for_each(split(list, ','), count);
    for (const auto& list : values_of({text}, {"--gres"}))
      for (const auto& item : split(list, ','))
        if (split(item, ':').front() == "gpu")
          count(item);
    return meaning;
  }

  std::string marker() const override { return "#SBATCH"; }

  words identify(const std::string& name, const std::string& log) const override {
    return {"--job-name=" + name, fmt::format("--output=\"{}\"", log), "--open-mode=append"};
  }

  words ask_for(const request& wanted) const override {
    words out{fmt::format("--nodes={}", wanted.nodes),
              wanted.nodes == 1 ? "--ntasks=1" : "--ntasks-per-node=1",
              fmt::format("--cpus-per-task={}", wanted.cores)};
    if (values_of(wanted.extra_directives, {"--mem-per-cpu", "--mem-per-gpu"}).empty())
      out.push_back(fmt::format("--mem={}M", mebibytes_for(wanted.memory)));
    if (wanted.gpus > 0U && !directs_gpus(wanted))
      // A later --gres for something else would replace this one.
      out.push_back(fmt::format("{}{}",
                                values_of(wanted.extra_directives, {"--gres"}).empty()
                                    ? "--gres=gpu:"
                                    : "--gpus-per-node=",
                                *wanted.gpus));
    if (const auto s = wanted.walltime.count(); s > 0)
      out.push_back(fmt::format("--time={}-{:02}:{:02}:{:02}", s / 86'400, s / 3600 % 24,
                                s / 60 % 60, s % 60));
    if (!wanted.queue.empty())
      out.push_back(fmt::format("--partition=\"{}\"", wanted.queue));
    if (!wanted.account.empty())
      out.push_back(fmt::format("--account=\"{}\"", wanted.account));
    return out;
  }

  std::string end_variable() const override { return "SLURM_JOB_END_TIME"; }

  std::string id_in_script() const override { return "${SLURM_JOB_ID:-}"; }

  /// Slurm warns only job steps of a preemption's GraceTime, and by default of `--signal`. This
  /// step passes the warning on to the script's process, which is about to become the nanny.
  /// No process of the step may outlast the nanny by long: one that misses Slurm's last signal
  /// would keep the job, and its node, in COMPLETING.
  words before_nanny() const override {
    return {"(srun --overlap --nodes=1 --ntasks=1 --job-name=roost-signals bash -c "
            R"sh('trap "kill -USR1 $0; exit" TERM USR1 USR2; )sh"
            "while kill -0 $0; do sleep 2 & wait; done' $$ "
            "</dev/null >/dev/null 2>&1 &)"};
  }

  command_line submit(const request& wanted, const batch_job_label& /*label*/,
                      const std::string& script, const std::string& /*cluster*/) const override {
    // These variables would win over the directives.
    words unset{"SBATCH_JOB_NAME", "SBATCH_OUTPUT",    "SBATCH_ERROR", "SBATCH_OPEN_MODE",
                "SBATCH_MEM_PER_", "SBATCH_ARRAY_INX", "SBATCH_WAIT",  end_variable()};
    if (wanted.gpus > 0U)
      unset.insert(unset.end(), {"SBATCH_GRES", "SBATCH_GPUS", "SBATCH_GPUS_PER_"});
    if (wanted.walltime.count() > 0)
      unset.emplace_back("SBATCH_TIMELIMIT");
    if (!wanted.queue.empty())
      unset.emplace_back("SBATCH_PARTITION");
    if (!wanted.account.empty())
      unset.emplace_back("SBATCH_ACCOUNT");
    // Those of an allocation that this process runs in would contradict the new job's own.
    unset.insert(unset.end(),
                 {"SLURM_MEM_PER_", "SLURM_CPU_BIND", "SLURM_CPU_BIND_", "SLURM_STEP_"});
    return {.arguments = {"sbatch", "--parsable"}, .unset = std::move(unset), .input = script};
  }

  receipt read_receipt(const command_result& result) const override {
    constexpr std::string_view plain = "Submitted batch job ";
    std::vector<batch_job_id> ids;
    for (const auto& line : split(result.out, '\n')) {
      // A site's wrapper may drop --parsable.
      const bool is_plain = line.starts_with(plain);
      const auto parts = is_plain ? split(line.substr(plain.size()), ' ') : split(line, ';');
      const bool has_site = parts.size() == (is_plain ? 4U : 2U);
      if (whole_number(parts.front()) && (parts.size() == 1 || has_site) &&
          parts.back().find(' ') == std::string::npos)
        ids.push_back({parts.front(), has_site ? parts.back() : ""});
    }
    if (result.exit_code == 0 && ids.size() == 1)
      return {receipt::verdict::accepted, ids.front()};
    if (!ids.empty())
      return {receipt::verdict::doubtful, {}, result.complaint()};
    return failed_receipt(result,
                          {"SubmitJob", "Unable to contact slurm controller", "temporarily un",
                           "submissions disabled", "inactive or drain", "in standby mode"},
                          {"timed out", "Zero Bytes"});
  }

  command_line query(const request& wanted,
                     const std::vector<named_batch_job>& known) const override {
    command_line line{.arguments = {"squeue", "--noheader", "--all", "--states=all",
                                    own_batch_jobs(), "--format=%i|%j|%T|%S|%r"},
                      .unset = {"SQUEUE_", "SLURM_TIME_FORMAT"}};
    add_sites(line.arguments, wanted, known);
    return line;
  }

  std::optional<std::vector<listed_batch_job>>
  read_listing(const command_result& result) const override {
    constexpr std::string_view heading = "CLUSTER: ";
    std::vector<listed_batch_job> seen;
    std::string site;
    for (const auto& line : split(result.out, '\n')) {
      if (line.starts_with(heading))
        site = line.substr(heading.size());
      const auto fields = split(line, '|');
      if (fields.size() < 5 || !whole_number(fields[0]))
        continue;
      const auto& state = fields[2];
      const auto& start = fields[3];
      const auto& reason = fields[4];
      seen.push_back({.name = fields[1],
                      .id = {fields[0], site},
                      .state = standing_of(state),
                      .reason = reason == "None" || reason.empty()
                                    ? state
                                    : fmt::format("{} ({})", state, reason),
                      .estimate = whole_number(start.substr(0, 1)) ? start : ""});
    }
    if (result.exit_code != 0 || (seen.empty() && result.err.find("error") != std::string::npos))
      return std::nullopt;
    return seen;
  }

  command_line cancel(const request& wanted,
                      const std::vector<named_batch_job>& batch_jobs) const override {
    command_line line{.arguments = {"scancel"}, .unset = {"SCANCEL_"}};
    add_sites(line.arguments, wanted, batch_jobs);
    for (const auto& [name, id] : batch_jobs)
      if (id.number.empty())
        line.arguments.insert(line.arguments.end(), {own_batch_jobs(), "--name=" + name});
      else
        line.arguments.push_back(id.number);
    return line;
  }

  std::optional<allocation> read_allocation(const variable_reader& variable) const override {
    const auto number = [&](const char* name) { return whole_number(variable(name)).value_or(0); };
    if (variable("SLURM_JOB_ID").empty())
      return std::nullopt;
    // The numbers of the steps that Slurm makes for itself are near 2^32.
    const bool is_task_of_srun = whole_number(variable("SLURM_STEP_ID")) < 0xffff0000U &&
                                 !variable("SLURM_STEP_ID").empty() &&
                                 variable("SLURM_PTY_PORT").empty();
    allocation found{.id = variable("SLURM_JOB_ID"), .cores = number("SLURM_CPUS_ON_NODE")};
    const std::uint64_t of_node = number("SLURM_MEM_PER_NODE");
    found.memory =
        (of_node > 0 ? of_node : std::uint64_t{number("SLURM_MEM_PER_CPU")} * found.cores) << 20;
    // The tasks that one srun starts on a node share what it has there.
    const bool has_company = number("SLURM_STEP_NUM_TASKS") > number("SLURM_STEP_NUM_NODES");
    if (const auto own = std::max(number("SLURM_CPUS_PER_TASK"), has_company ? 1U : 0U);
        is_task_of_srun && own > 0 && own < found.cores) {
      found.memory = found.memory / found.cores * own;
      found.cores = own;
    }
    // `salloc` may leave its shell on the login node, which is none of the allocation's.
    if (auto nodes = nodes_with(variable("SLURM_JOB_CPUS_PER_NODE"));
        !is_task_of_srun && (nodes.size() > 1 || variable("SLURMD_NODENAME").empty()))
      found.nodes = std::move(nodes);
    return found;
  }

  words launch_on(const allocated_node& node) const override {
    return {"srun",
            "--overlap",
            "--nodes=1",
            "--ntasks=1",
            "--ntasks-per-node=1",
            fmt::format("--relative={}", node.index),
            fmt::format("--cpus-per-task={}", node.cores),
            "--cpu-bind=none",
            "--export=ALL",
            "--job-name=roost-nanny"};
  }

  std::string launch_on_all(const request& wanted) const override {
    return fmt::format(
        "exec srun --ntasks={} --ntasks-per-node=1 --cpus-per-task={} --export=ALL "
        R"(--kill-on-bad-exit=1 --wait=0 bash -c 'exec bash -c "$0" roost "$SLURM_NODEID"' "$roost_node")",
        wanted.nodes, wanted.cores);
  }
};

} // namespace

const batch_system& slurm() {
  static const slurm_system it;
  return it;
}

} // namespace roost::pool
