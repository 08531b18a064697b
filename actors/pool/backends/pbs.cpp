// OpenPBS and PBS Professional.

#include "actors/pool/backends/batch_system.hpp"

#include "actors/os/files.hpp"
#include "actors/os/process.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roost::pool {

namespace {

using attributes = std::map<std::string, std::string>;

/// Such as `42.server`.
bool is_pbs_id(const std::string& text) {
  return whole_number(text.substr(0, text.find('.'))) && !holds(text, " ");
}

/// Reads the output of `qstat -f`, in which a long value goes on in lines that begin with a tab.
std::vector<attributes> records_in(std::string text) {
  constexpr std::string_view heading = "Job Id: ";
  for (auto at = text.find("\n\t"); at != std::string::npos; at = text.find("\n\t", at))
    text.erase(at, 2);
  std::vector<attributes> records;
  for (const auto& line : split(text, '\n'))
    if (line.starts_with(heading))
      records.push_back({{"id", line.substr(heading.size())}});
    else if (const auto at = line.find(" = "); at != std::string::npos && !records.empty())
      records.back()[line.substr(0, at)] = line.substr(at + 3);
  return records;
}

listed_batch_job pbs_standing(attributes job) {
  static const std::map<std::string, batch_job_state> states{
      {"Q", batch_job_state::queued},    {"W", batch_job_state::queued},
      {"T", batch_job_state::queued},    {"H", batch_job_state::queued},
      {"R", batch_job_state::running},   {"S", batch_job_state::suspended},
      {"U", batch_job_state::suspended}, {"F", batch_job_state::ended},
      {"C", batch_job_state::ended},     {"E", batch_job_state::ending}};
  static const attributes limits{
      {"-26", "vmem"}, {"-27", "mem"}, {"-28", "cput"}, {"-29", "walltime"}};
  const auto& comment = job["comment"];
  const auto& status = job["Exit_status"];
  const auto known = states.find(job["job_state"]);
  listed_batch_job seen{.name = job["Job_Name"],
                        .id = {job["id"]},
                        .state = known != states.end() ? known->second : batch_job_state::unclear,
                        .reason = job["job_state"],
                        .estimate = job["estimated.start_time"]};
  if (seen.state == batch_job_state::queued &&
      (holds(comment, "Can Never Run") || holds(comment, "too many failed attempts")))
    seen.state = batch_job_state::stuck;
  if (!comment.empty())
    seen.reason += " (" + comment + ')';
  if (!status.empty())
    seen.reason += ", Exit_status " + status +
                   (limits.contains(status) ? ": it exceeded its " + limits.at(status) : "");
  return seen;
}

/// Reads `select=2:ncpus=8:mem=16gb`, or Torque's `nodes=2:ppn=8`.
void read_chunks(const std::string& text, directive_meaning& into) {
  const auto parts = split(text.substr(text.find('=') + 1), ':');
  into.nodes = whole_number(parts.front()).value_or(1);
  for (const auto& part : parts) {
    const auto pair = split(part, '=');
    if (pair.front() == "ncpus" || pair.front() == "ppn")
      into.cores = whole_number(pair.back());
    else if (pair.front() == "mem")
      into.memory = binary_size(pair.back(), 1);
    else if (pair.front() == "ngpus" || pair.front() == "gpus")
      into.gpus = whole_number(pair.back());
  }
}

class pbs_system : public batch_system {
  std::optional<std::chrono::seconds> read_walltime(std::string_view text) const override {
    return clock_time(text);
  }

  directive_meaning read_directive(const std::string& text) const override {
    if (!values_of({text}, {"-N"}).empty())
      return {.objection = "Roost finds its jobs by their names, which hold the pool's"};
    if (!values_of({text}, {"-J", "-I", "-z"}).empty() || holds(text, "block=true"))
      return {.objection = "Roost submits one script for one job, and needs its id"};
    directive_meaning meaning;
    for (const auto& list : values_of({text}, {"-l"}))
      for (const auto& item : split(list, ',')) {
        if (item.starts_with("walltime="))
          return {.objection = "the nanny must know its walltime; set `walltime`"};
        if (!item.starts_with("select=") && !item.starts_with("nodes="))
          continue;
        if (holds(item, "+"))
          return {.objection = "a pool's nodes are all alike; make a pool for each kind of chunk"};
        read_chunks(item, meaning);
      }
    return meaning;
  }

  std::string marker() const override { return "#PBS"; }

  /// PBS gets a file of its own, which it overwrites when the batch job ends.
  words identify(const std::string& name, const std::string& log) const override {
    return {"-N " + name, fmt::format("-o \"{}\"", log.starts_with("/dev/") ? log : log + ".pbs"),
            "-j oe"};
  }

  words ask_for(const request& wanted) const override {
    const auto& extras = wanted.extra_directives;
    words out{"-S /bin/bash", "-V"};
    if (std::ranges::none_of(extras, [&](auto& x) { return read_directive(x).nodes.has_value(); }))
      out.push_back(fmt::format("-l select={}:ncpus={}:mem={}mb{}", wanted.nodes, wanted.cores,
                                mebibytes_for(wanted.memory),
                                wanted.gpus > 0U ? fmt::format(":ngpus={}", *wanted.gpus) : ""));
    if (wanted.nodes > 1 &&
        std::ranges::none_of(extras, [](auto& x) { return holds(x, "place="); }))
      out.emplace_back("-l place=scatter");
    if (wanted.walltime.count() > 0)
      out.push_back("-l walltime=" + clock_text(wanted.walltime));
    if (!wanted.queue.empty())
      out.push_back(fmt::format("-q \"{}\"", wanted.queue));
    if (!wanted.account.empty())
      out.push_back(fmt::format("-A \"{}\"", wanted.account));
    return out;
  }

  std::string id_in_script() const override { return "${PBS_JOBID:-}"; }
  words opening() const override { return {R"(cd "${PBS_O_WORKDIR:-.}")"}; }

  command_line submit(const request& /*wanted*/, const batch_job_label& /*label*/,
                      const std::string& script, const std::string& /*cluster*/) const override {
    return {.arguments = {"qsub"}, .unset = {"PBS_DPREFIX"}, .input = script};
  }

  receipt read_receipt(const command_result& result) const override {
    auto lines = split(result.out, '\n');
    std::erase_if(lines, std::not_fn(is_pbs_id));
    if (result.exit_code == 0 && lines.size() == 1)
      return {receipt::verdict::accepted, {lines.front()}};
    return failed_receipt(result,
                          {"Maximum number of jobs", "would exceed", "cannot connect to server",
                           "Queue is not enabled"},
                          {"End of File", "ommunication failure"});
  }

  /// A plain `qstat -f` would describe every user's jobs.
  command_line query(const request&, const std::vector<named_batch_job>&) const override {
    return {.arguments = {
                "sh", "-c",
                R"sh(ids=$(qselect -u "$(id -un)") && { [ -z "$ids" ] || qstat -f $ids; })sh"}};
  }

  std::optional<std::vector<listed_batch_job>>
  read_listing(const command_result& result) const override {
    // A job may end between the two commands.
    const auto complaints = split(result.err, '\n');
    const auto is_of_an_end = [](const std::string& line) {
      return holds(line, "Unknown Job Id") || holds(line, "Job has finished");
    };
    const auto ends = std::ranges::count_if(complaints, is_of_an_end);
    if (!result.exit_code || (result.exit_code != 0 && ends == 0) ||
        (result.exit_code != 0 &&
         ends + std::ranges::count(complaints, "") < std::ssize(complaints)))
      return std::nullopt;
    std::vector<listed_batch_job> seen;
    for (auto& each : records_in(result.out))
      if (is_pbs_id(each["id"]))
        seen.push_back(pbs_standing(std::move(each)));
    return seen;
  }

  std::optional<command_line> inquire(const request&, const batch_job_id& id,
                                      bool is_listed) const override {
    return is_listed ? std::nullopt
                     : std::optional{command_line{.arguments = {"qstat", "-x", "-f", id.number}}};
  }

  std::optional<listed_batch_job> read_inquiry(const command_result& result, bool) const override {
    const auto records = records_in(result.out);
    return records.empty() ? std::nullopt : std::optional{pbs_standing(records.front())};
  }

  command_line cancel(const request&,
                      const std::vector<named_batch_job>& batch_jobs) const override {
    if (batch_jobs.front().id.number.empty())
      return {.arguments = {
                  "sh", "-c",
                  R"sh(ids=$(qselect -u "$(id -un)" -N "$0") && { [ -z "$ids" ] || qdel $ids; })sh",
                  batch_jobs.front().name}};
    command_line line{.arguments = {"qdel"}};
    for (const auto& each : batch_jobs)
      line.arguments.push_back(each.id.number);
    return line;
  }

  /// The node file has a line for each MPI rank, so it says nothing of the cores.
  std::optional<allocation> read_allocation(const variable_reader& variable) const override {
    if (variable("PBS_JOBID").empty())
      return std::nullopt;
    allocation found{.id = variable("PBS_JOBID")};
    const auto lines = split(os::read_file(variable("PBS_NODEFILE")).value_or(""), '\n');
    for (std::uint32_t at = 0; at < lines.size(); ++at)
      if (!lines[at].empty() &&
          std::ranges::count(found.nodes, lines[at], &allocated_node::name) == 0)
        found.nodes.push_back({lines[at], at});
    // NCPUS is that of one rank, and a host may have several of them, or several chunks.
    const auto ranks = std::ranges::count_if(lines, [](const std::string& x) {
      return split(x, '.').front() == split(os::host_name(), '.').front();
    });
    found.cores = whole_number(variable("NCPUS")).value_or(0) *
                  static_cast<std::uint32_t>(std::max<std::ptrdiff_t>(ranks, 1));
    if (found.nodes.size() < 2 || whole_number(variable("PBS_TASKNUM")) > 1U)
      found.nodes.clear();
    return found;
  }

  words launch_on(const allocated_node& node) const override {
    return {"pbsdsh", "-n", std::to_string(node.index), "--"};
  }
  bool launcher_passes_input() const override { return false; }

  std::string launch_on_all(const request& wanted) const override {
    return R"sh(for roost_index in $(awk '!seen[$1]++ { print NR - 1 }' "$PBS_NODEFILE"); do
  pbsdsh -n "$roost_index" -- /bin/bash -c "$roost_node" roost "$roost_index" &
done
)sh" + awaiting_launchers(wanted);
  }
};

} // namespace

const batch_system& pbs() {
  static const pbs_system it;
  return it;
}

} // namespace roost::pool
