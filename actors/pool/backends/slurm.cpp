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
      {"DEADLINE", batch_job_state::ended},       {"OUT_OF_MEMORY", batch_job_state::ended}};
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
    words out{"--nodes=1", "--ntasks=1", fmt::format("--cpus-per-task={}", wanted.cores)};
    if (values_of(wanted.extra_directives, {"--mem-per-cpu", "--mem-per-gpu"}).empty())
      out.push_back(fmt::format("--mem={}M", mebibytes_for(wanted.memory)));
    if (wanted.gpus > 0U && std::ranges::none_of(wanted.extra_directives, [&](const auto& each) {
          return read_directive(each).gpus.has_value();
        }))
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

  command_line submit(const request& wanted) const override {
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
    return {.arguments = {"sbatch", "--parsable"}, .unset = std::move(unset)};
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
    const bool refused = result.exit_code > 0 && ids.empty() &&
                         result.err.find("timed out") == std::string::npos &&
                         result.err.find("Zero Bytes") == std::string::npos;
    return {
        refused ? receipt::verdict::refused : receipt::verdict::doubtful, {}, result.complaint()};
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
};

} // namespace

const batch_system& slurm() {
  static const slurm_system it;
  return it;
}

} // namespace roost::pool
