#include "actors/pool/backends/batch_system.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

namespace roost::pool {

namespace {

/// The text of the first element of this name. Those that Roost reads hold no markup.
std::string element_in(std::string_view xml, const std::string& name) {
  const auto start = xml.find('<' + name + '>');
  if (start == std::string_view::npos)
    return {};
  xml.remove_prefix(start + name.size() + 2);
  return std::string{xml.substr(0, xml.find('<'))};
}

/// A state is a set of letters, such as `hqw`, `Eqw` or `dr`.
batch_job_state state_of_letters(const std::string& letters) {
  const auto has = [&](const char* any) { return letters.find_first_of(any) != std::string::npos; };
  if (has("d"))
    return batch_job_state::ending;
  if (has("E"))
    return batch_job_state::stuck;
  if (has("sST"))
    return batch_job_state::suspended;
  if (has("rt"))
    return batch_job_state::running;
  return has("q") ? batch_job_state::queued : batch_job_state::unclear;
}

/// What follows the label in the last line that begins with it, with single spaces.
std::string labelled(const std::string& text, std::string_view label) {
  std::string found;
  for (const auto& line : split(text, '\n'))
    if (line.starts_with(label)) {
      std::istringstream rest{line.substr(label.size())};
      found.clear();
      for (std::string word; rest >> word;)
        found += (found.empty() ? "" : " ") + word;
    }
  return found;
}

/// The interpreter that a shebang names. Most queues ignore the shebang itself.
std::string shell_of(const std::string& shebang) {
  auto parts = split(shebang.substr(2), ' ');
  std::erase(parts, "");
  return parts.front().ends_with("/env") && parts.size() > 1 ? "/bin/" + parts[1] : parts.front();
}

class grid_engine_system : public batch_system {
  /// S, or H:M:S
  std::optional<std::chrono::seconds> read_walltime(std::string_view text) const override {
    return split(text, ':').size() == 2 ? std::nullopt : clock_time(text);
  }

  directive_meaning read_directive(const std::string& text) const override {
    auto all = split(text, ' ');
    std::erase(all, "");
    const auto has = [&](const char* option) { return std::ranges::count(all, option) > 0; };
    if (has("-N"))
      return {.objection = "Roost finds its jobs by their names, which hold the pool's"};
    if (has("-t") || has("-sync") || has("-verify"))
      return {.objection = "Roost submits one script for one job, and needs its id"};
    directive_meaning meaning;
    if (const auto at = std::ranges::find(all, "-pe"); all.end() - at > 2)
      meaning.cores = whole_number(split(at[2], '-').front()).value_or(1);
    for (const auto& list : values_of({text}, {"-l"}))
      for (const auto& item : split(list, ',')) {
        const auto pair = split(item, '=');
        const auto& name = pair.front();
        if (name == "h_rt" || name == "s_rt")
          return {.objection = "the nanny must know its walltime; set `walltime`"};
        if (name == "gpu" || name == "gpus" || name == "ngpus")
          meaning.gpus = whole_number(pair.back()).value_or(1);
        if (name == "h_vmem" || name == "h_rss" || name == "mem_free" || name == "m_mem_free")
          meaning.memory_per_core = binary_size(pair.back(), 1).value_or(0);
      }
    return meaning;
  }

  std::string marker() const override { return "#$"; }

  words identify(const std::string& name, const std::string& log) const override {
    // A colon would set off the name of a host, and a comma another path.
    const bool is_plain = log.find_first_of(":, ") == std::string::npos;
    return {"-N " + name, "-o " + (is_plain ? log : "/dev/null"), "-j y"};
  }

  words ask_for(const request& wanted) const override {
    const auto directs = [&](auto is_it) {
      return std::ranges::any_of(wanted.extra_directives,
                                 [&](const auto& x) { return is_it(read_directive(x)); });
    };
    // With -notify, SIGUSR2 comes ahead of the SIGKILL of `qdel`.
    words out{"-S " + shell_of(wanted.shebang), "-cwd", "-V", "-notify"};
    if (wanted.cores > 1 && !directs([](const auto& x) { return x.cores.has_value(); }))
      out.push_back(fmt::format("-pe smp {}", wanted.cores));
    if (!directs([](const auto& x) { return x.memory_per_core > 0; }))
      out.push_back(fmt::format("-l mem_free={}M", mebibytes_for(wanted.memory / wanted.cores)));
    if (wanted.gpus > 0U && !directs_gpus(wanted))
      out.push_back(fmt::format("-l gpu={}", *wanted.gpus));
    if (wanted.walltime.count() > 0)
      out.push_back("-l h_rt=" + clock_text(wanted.walltime));
    if (!wanted.queue.empty())
      out.push_back(fmt::format("-q \"{}\"", wanted.queue));
    if (!wanted.account.empty())
      out.push_back(fmt::format("-P \"{}\"", wanted.account));
    return out;
  }

  std::string id_in_script() const override { return "${JOB_ID:-}"; }

  command_line submit(const request& /*wanted*/, const batch_job_label& /*label*/,
                      const std::string& script, const std::string& /*cluster*/) const override {
    return {.arguments = {"qsub", "-terse"}, .input = script};
  }

  receipt read_receipt(const command_result& result) const override {
    auto lines = split(result.out, '\n');
    std::erase_if(lines, [](const auto& x) { return !whole_number(x); });
    if (result.exit_code == 0 && lines.size() == 1)
      return {receipt::verdict::accepted, {lines.front()}};
    return failed_receipt(
        result,
        {"jobs are allowed per", "unable to send message to qmaster", "unable to contact qmaster"},
        {"failed receiving gdi request"});
  }

  command_line query(const request&, const std::vector<named_batch_job>&) const override {
    return {.arguments = {"sh", "-c", R"sh(exec qstat -xml -u "$(id -un)")sh"}};
  }

  std::optional<std::vector<listed_batch_job>>
  read_listing(const command_result& result) const override {
    if (result.exit_code != 0 || !holds(result.out, "</job_info>"))
      return std::nullopt;
    const std::string_view xml = result.out;
    std::vector<listed_batch_job> seen;
    for (auto at = xml.find("<job_list"); at != std::string_view::npos;
         at = xml.find("<job_list", at + 1)) {
      const auto job = xml.substr(at, xml.find("</job_list>", at) - at);
      const auto letters = element_in(job, "state");
      if (auto number = element_in(job, "JB_job_number"); whole_number(number))
        seen.push_back({.name = element_in(job, "JB_name"),
                        .id = {std::move(number)},
                        .state = state_of_letters(letters),
                        .reason = letters});
    }
    return seen;
  }

  std::optional<command_line> inquire(const request&, const batch_job_id& id,
                                      bool is_listed) const override {
    return command_line{.arguments = {is_listed ? "qstat" : "qacct", "-j", id.number}};
  }

  /// Ids are used again, and the last record is the latest.
  std::optional<listed_batch_job> read_inquiry(const command_result& result,
                                               bool is_listed) const override {
    if (const auto reason = labelled(result.out, "error reason"); is_listed && holds(reason, ": "))
      return listed_batch_job{.state = batch_job_state::stuck,
                              .reason = "Eqw (" + reason.substr(reason.find(": ") + 2) + ')'};
    const auto status = labelled(result.out, "exit_status");
    if (is_listed || status.empty())
      return std::nullopt;
    const auto failed = labelled(result.out, "failed");
    return listed_batch_job{.name = labelled(result.out, "jobname"),
                            .state = batch_job_state::ended,
                            .reason = "exit_status " + status +
                                      (failed == "0" ? "" : ", failed " + failed)};
  }

  /// By default the accounting file is written every 15 s.
  std::chrono::seconds record_delay() const override { return std::chrono::seconds{20}; }

  command_line cancel(const request&,
                      const std::vector<named_batch_job>& batch_jobs) const override {
    command_line line{.arguments = {"qdel"}};
    for (const auto& [name, id] : batch_jobs)
      line.arguments.push_back(id.number.empty() ? name : id.number);
    return line;
  }

  std::optional<allocation> read_allocation(const variable_reader& variable) const override {
    if (variable("SGE_JOB_SPOOL_DIR").empty())
      return std::nullopt;
    const bool is_one_host = whole_number(variable("NHOSTS")).value_or(1) == 1;
    return allocation{.id = variable("JOB_ID"),
                      .cores = is_one_host ? whole_number(variable("NSLOTS")).value_or(0) : 0};
  }
};

} // namespace

const batch_system& grid_engine() {
  static const grid_engine_system it;
  return it;
}

} // namespace roost::pool
