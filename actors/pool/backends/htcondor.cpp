#include "actors/pool/backends/batch_system.hpp"

#include "actors/pool/backends/json_output.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roost::pool {

namespace {

constexpr const char* job_attributes = "ClusterId,JobBatchName,JobStatus,HoldReason,HoldReasonCode,"
                                       "LastRejMatchReason,RemoveReason,ExitCode,ExitSignal";

/// In a submit description, `$(` begins a macro.
std::string without_macros(std::string_view text) {
  std::string out;
  for (const char each : text)
    out += each == '$' ? "$(DOLLAR)" : std::string(1, each);
  return out;
}

command_line condor_command(const request& wanted, const char* program, const words& rest) {
  command_line line{.arguments = {program}};
  for (const auto* part : {&wanted.command_options, &rest})
    line.arguments.insert(line.arguments.end(), part->begin(), part->end());
  return line;
}

listed_batch_job condor_standing(const nlohmann::json& job) {
  listed_batch_job seen{.name = text_at(job, "/JobBatchName"), .id = {text_at(job, "/ClusterId")}};
  const auto set = [&](batch_job_state state, const std::string& word, const std::string& detail) {
    seen.state = state;
    seen.reason = detail.empty() ? word : word + " (" + detail + ')';
    return seen;
  };
  const auto hold = whole_number(text_at(job, "/HoldReasonCode")).value_or(0);
  const auto signal = text_at(job, "/ExitSignal");
  switch (whole_number(text_at(job, "/JobStatus")).value_or(0)) {
  case 1:
    return set(batch_job_state::queued, "Idle", text_at(job, "/LastRejMatchReason"));
  case 2:
    return set(batch_job_state::running, "Running", "");
  case 3:
    return set(batch_job_state::ended, "Removed", text_at(job, "/RemoveReason"));
  case 4:
    return set(batch_job_state::ended, "Completed",
               signal.empty() ? "exit code " + text_at(job, "/ExitCode") : "signal " + signal);
  case 5: // These three holds are the user's own, by condor_hold, `hold = true` and spooling.
    return set(hold == 1 || hold == 15 || hold == 16 ? batch_job_state::queued
                                                     : batch_job_state::stuck,
               "Held", text_at(job, "/HoldReason"));
  case 6:
    return set(batch_job_state::ending, "Transferring output", "");
  case 7:
    return set(batch_job_state::suspended, "Suspended", "");
  default:
    return set(batch_job_state::unclear, "JobStatus " + text_at(job, "/JobStatus"), "");
  }
}

/// The name of the command in `name = value`, in small letters and without `_`.
std::string command_name(const std::string& directive) {
  auto name = split(directive, '=').front();
  std::erase(name, '_');
  for (auto& each : name)
    each = static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
  return name;
}

class htcondor_system : public batch_system {
  std::optional<std::chrono::seconds> read_walltime(std::string_view) const override {
    return std::nullopt;
  }

  directive_meaning read_directive(const std::string& text) const override {
    const auto name = command_name(text);
    const auto value = split(text, '=').back();
    if (!holds(text, "=") || holds(name, " "))
      return {.objection = "give one line of a submit description, as in `request_disk = 1GB`"};
    if (name == "batchname" || name.ends_with("jobbatchname"))
      return {.objection = "Roost finds its jobs by their names, which hold the pool's"};
    if (name == "executable" || name == "arguments")
      return {.objection = "each job runs Roost's script; set `wrapper` or `job_script_prologue`"};
    if (name == "allowedexecuteduration" || name == "allowedjobduration")
      return {.objection = "the nanny must know its walltime; set `walltime`"};
    directive_meaning meaning;
    auto amount = value;
    std::erase(amount, ' ');
    if (name == "requestcpus")
      meaning.cores = whole_number(value);
    else if (name == "requestmemory")
      meaning.memory = binary_size(amount, 1 << 20);
    else if (name == "requestgpus")
      meaning.gpus = whole_number(value);
    return meaning;
  }

  /// HTCondor reads no directives from a script. `submit` makes its description of these lines.
  std::string marker() const override { return "#CONDOR"; }

  words identify(const std::string& name, const std::string& log) const override {
    return {"batch_name = " + name,
            "error = " + (log.starts_with("/dev/") ? log : log + ".htcondor")};
  }

  words ask_for(const request& wanted) const override {
    words out{"should_transfer_files = NO", "getenv = PATH,HOME,LANG,LD_LIBRARY_PATH,PYTHONPATH",
              fmt::format("request_cpus = {}", wanted.cores),
              fmt::format("request_memory = {}", mebibytes_for(wanted.memory))};
    if (wanted.gpus > 0U && !directs_gpus(wanted))
      out.push_back(fmt::format("request_gpus = {}", *wanted.gpus));
    if (wanted.walltime.count() > 0)
      out.push_back(fmt::format("allowed_execute_duration = {}", wanted.walltime.count()));
    if (!wanted.account.empty())
      out.push_back("accounting_group = " + wanted.account);
    return out;
  }

  std::string id_in_script() const override { return "${1:-}"; }

  /// The script must be a file. It is written by the command, which has a time limit, since a
  /// shared file system may hang.
  command_line submit(const request& wanted, const batch_job_label& label,
                      const std::string& script, const std::string& /*cluster*/) const override {
    const auto path = wanted.log_directory + '/' + label.name + ".sh";
    auto description = "executable = " + without_macros(path) + "\narguments = $(ClusterId)\n";
    for (const auto& line : split(script.substr(0, script.find("\n\n")), '\n'))
      if (line.starts_with(marker()))
        description += line.substr(marker().size() + 1) + '\n';
    auto line = condor_command(wanted, "condor_submit", {"-terse", "-"});
    line.arguments.insert(
        line.arguments.begin(),
        {"sh", "-c",
         R"(cat >"$0" && chmod u+x "$0" && text=$1 && shift && printf '%s\n' "$text" | "$@")", path,
         description + "queue"});
    line.input = script;
    return line;
  }

  /// It prints the first and the last job, as `42.0 - 42.0`.
  receipt read_receipt(const command_result& result) const override {
    for (const auto& line : split(result.out, '\n'))
      if (auto number = line.substr(0, line.find('.'));
          result.exit_code == 0 && whole_number(number) && holds(line, ".0 - "))
        return {receipt::verdict::accepted, {std::move(number)}};
    return failed_receipt(result, {"MAX_JOBS_", "Can't find address", "Failed to connect to"});
  }

  command_line query(const request& wanted, const std::vector<named_batch_job>&) const override {
    return condor_command(wanted, "condor_q",
                          {"-json", "-attributes", job_attributes, "-constraint",
                           fmt::format(R"(regexp("^roost-{}-", JobBatchName))", wanted.name)});
  }

  /// Without jobs it prints nothing.
  std::optional<std::vector<listed_batch_job>>
  read_listing(const command_result& result) const override {
    const auto jobs =
        nlohmann::json::parse(holds(result.out, "[") ? result.out : "[]", nullptr, false);
    if (result.exit_code != 0 || !jobs.is_array() || holds(result.err, "Failed to fetch"))
      return std::nullopt;
    std::vector<listed_batch_job> seen;
    for (const auto& each : jobs)
      if (whole_number(text_at(each, "/ClusterId")))
        seen.push_back(condor_standing(each));
    return seen;
  }

  std::optional<command_line> inquire(const request& wanted, const batch_job_id& id,
                                      bool is_listed) const override {
    if (is_listed)
      return std::nullopt;
    return condor_command(wanted, "condor_history",
                          {id.number, "-limit", "1", "-json", "-attributes", job_attributes});
  }

  std::optional<listed_batch_job> read_inquiry(const command_result& result, bool) const override {
    const auto seen = read_listing(result);
    return seen && !seen->empty() ? std::optional{seen->front()} : std::nullopt;
  }

  command_line cancel(const request& wanted,
                      const std::vector<named_batch_job>& batch_jobs) const override {
    words which;
    for (const auto& [name, id] : batch_jobs)
      if (id.number.empty())
        which = {"-constraint", fmt::format(R"(JobBatchName == "{}")", name)};
      else
        which.push_back(id.number);
    return condor_command(wanted, "condor_rm", which);
  }
};

} // namespace

const batch_system& htcondor() {
  static const htcondor_system it;
  return it;
}

} // namespace roost::pool
