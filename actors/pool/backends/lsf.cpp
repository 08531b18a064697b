#include "actors/pool/backends/batch_system.hpp"

#include "actors/os/process.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roost::pool {

namespace {

batch_job_state standing_of(const std::string& state, const std::string& exit_reason) {
  if (state == "PEND" || state == "PSUSP" || state == "WAIT")
    return batch_job_state::queued;
  if (state == "RUN")
    return batch_job_state::running;
  if (state == "USUSP" || state == "SSUSP")
    return batch_job_state::suspended;
  if (state == "ZOMBI")
    return batch_job_state::ending;
  if (state != "DONE" && state != "EXIT")
    return batch_job_state::unclear;
  return holds(exit_reason, "TERM_PREEMPT") || holds(exit_reason, "preempt")
             ? batch_job_state::preempted
             : batch_job_state::ended;
}

/// Whether one of the directives has a section of a resource requirement that names this.
bool requires_in(const words& directives, const std::string& section, const std::string& name) {
  return std::ranges::any_of(directives, [&](const std::string& text) {
    const auto start = text.find(section + '[');
    return start != std::string::npos &&
           holds(text.substr(start, text.find(']', start) - start), name);
  });
}

/// Many sites have their users ask for GPUs as `rusage[ngpus_physical=2]`, and not with -gpu.
std::optional<std::uint32_t> reserved_gpus(const std::string& directive) {
  const std::string name = "ngpus_physical=";
  if (!requires_in({directive}, "rusage", name))
    return std::nullopt;
  const auto start = directive.find(name, directive.find("rusage[")) + name.size();
  return whole_number(
      directive.substr(start, directive.find_first_not_of("0123456789", start) - start));
}

class lsf_system : public batch_system {
  /// [H:]M
  std::optional<std::chrono::seconds> read_walltime(std::string_view text) const override {
    const auto parts = split(text, ':');
    const auto hours = parts.size() == 2 ? whole_number(parts.front()) : 0;
    const auto minutes = whole_number(parts.back());
    if (parts.size() > 2 || !hours || !minutes)
      return std::nullopt;
    return std::chrono::hours{*hours} + std::chrono::minutes{*minutes};
  }

  directive_meaning read_directive(const std::string& text) const override {
    // LSF's options have several letters behind one dash, so only whole words count.
    const auto all = split(text, ' ');
    const auto has = [&](const char* option) { return std::ranges::count(all, option) > 0; };
    const auto is_walltime = [](const std::string& word) {
      return word.starts_with("-W") && (word.size() == 2 || whole_number(word.substr(2, 1)));
    };
    if (std::ranges::any_of(all, is_walltime))
      return {.objection = "the nanny must know its walltime; set `walltime`"};
    if (has("-J"))
      return {.objection = "Roost finds its jobs by their names, which hold the pool's"};
    if (has("-K") || has("-I") || has("-Is") || has("-Ip"))
      return {.objection = "Roost cannot wait for bsub until the job has ended"};
    directive_meaning meaning;
    for (const auto& count : values_of({text}, {"-n"}))
      meaning.cores = whole_number(split(count, ',').front());
    // Without a unit, the amount depends on the site's settings.
    for (const auto& limit : values_of({text}, {"-M"}))
      if (!whole_number(limit))
        meaning.memory_per_core = binary_size(limit, 1).value_or(0);
    for (const auto& wish : values_of({text}, {"-gpu"})) {
      meaning.gpus = 1;
      for (const auto& item : split(wish, ':'))
        if (item.starts_with("num="))
          meaning.gpus = whole_number(split(item.substr(4), '/').front()).value_or(1);
    }
    if (const auto reserved = reserved_gpus(text))
      meaning.gpus = reserved;
    return meaning;
  }

  std::string marker() const override { return "#BSUB"; }

  /// LSF gets a file of its own: it ends that with a long report, which would hide the end of the
  /// batch job's own output.
  words identify(const std::string& name, const std::string& log) const override {
    return {"-J " + name, fmt::format("-o \"{}\"", log.starts_with("/dev/") ? log : log + ".lsf")};
  }

  words ask_for(const request& wanted) const override {
    const auto& extras = wanted.extra_directives;
    const auto memory = mebibytes_for(wanted.memory);
    // With a unit, the site's LSF_UNIT_FOR_LIMITS does not matter.
    words out{fmt::format("-n {}", wanted.cores * wanted.nodes), fmt::format("-M {}MB", memory)};
    // LSF refuses a second span, and a second reservation of one resource.
    if (wanted.nodes > 1)
      out.push_back(fmt::format("-R \"span[ptile={}]\"", wanted.cores));
    else if (wanted.cores > 1 && !requires_in(extras, "span", ""))
      out.emplace_back("-R \"span[hosts=1]\"");
    if (!requires_in(extras, "rusage", "mem="))
      out.push_back(fmt::format("-R \"rusage[mem={}MB]\"", memory));
    if (wanted.gpus > 0U && !directs_gpus(wanted))
      out.push_back(fmt::format("-gpu \"num={}\"", *wanted.gpus));
    if (wanted.walltime.count() > 0)
      out.push_back(
          fmt::format("-W {}", std::chrono::ceil<std::chrono::minutes>(wanted.walltime).count()));
    if (!wanted.queue.empty())
      out.push_back(fmt::format("-q \"{}\"", wanted.queue));
    if (!wanted.account.empty())
      out.push_back(fmt::format("-P \"{}\"", wanted.account));
    return out;
  }

  std::string id_in_script() const override { return "${LSB_JOBID:-}"; }

  /// At the limit of pending batch jobs, bsub would otherwise try for ever.
  command_line submit(const request& /*wanted*/, const batch_job_label& /*label*/,
                      const std::string& script, const std::string& /*cluster*/) const override {
    return {.arguments = {"bsub"}, .set = {"LSB_NTRIES=1"}, .input = script};
  }

  receipt read_receipt(const command_result& result) const override {
    constexpr std::string_view opening = "Job <";
    for (const auto& line : split(result.out + '\n' + result.err, '\n'))
      if (const auto end = line.find("> is submitted");
          line.starts_with(opening) && end != std::string::npos)
        if (auto number = line.substr(opening.size(), end - opening.size()); whole_number(number))
          return {receipt::verdict::accepted, {std::move(number)}};
    return failed_receipt(result, {"ending job threshold", "LSF is down", "not responding",
                                   "annot connect to LSF", "ueue has been closed"});
  }

  command_line query(const request&, const std::vector<named_batch_job>&) const override {
    const std::string fields =
        "jobid job_name stat estimated_start_time exit_code exit_reason pend_reason";
    return {.arguments = {"bjobs", "-a", "-noheader", "-o", fields + " delimiter='|'"}};
  }

  std::optional<std::vector<listed_batch_job>>
  read_listing(const command_result& result) const override {
    std::vector<listed_batch_job> seen;
    for (const auto& line : split(result.out, '\n')) {
      auto fields = split(line, '|');
      if (fields.size() < 7 || !whole_number(fields[0]))
        continue;
      std::ranges::replace(fields, std::string{"-"}, std::string{});
      const auto state = standing_of(fields[2], fields[5]);
      auto detail = state == batch_job_state::queued ? fields[6] : fields[5];
      if (detail.empty() && !fields[4].empty())
        detail = "exit code " + fields[4];
      seen.push_back({.name = fields[1],
                      .id = {fields[0]},
                      .state = state,
                      .reason = detail.empty() ? fields[2] : fields[2] + " (" + detail + ')',
                      .estimate = fields[3]});
    }
    // bjobs says so when there is no batch job, and its exit status for that differs between
    // versions.
    if (seen.empty() ? holds(result.err + result.out, "job found") : result.exit_code == 0)
      return seen;
    if (result.exit_code == 0 && result.err.empty() && result.out.empty())
      return seen;
    return std::nullopt;
  }

  command_line cancel(const request&,
                      const std::vector<named_batch_job>& batch_jobs) const override {
    command_line line{.arguments = {"bkill"}};
    for (const auto& [name, id] : batch_jobs)
      if (id.number.empty())
        line.arguments.insert(line.arguments.end(), {"-J", name, "0"});
      else
        line.arguments.push_back(id.number);
    return line;
  }

  /// LSB_MCPU_HOSTS is `HOST CORES HOST CORES`, and begins with the host of the script.
  std::optional<allocation> read_allocation(const variable_reader& variable) const override {
    if (variable("LSB_JOBID").empty())
      return std::nullopt;
    allocation found{.id = variable("LSB_JOBID")};
    auto items = split(variable("LSB_MCPU_HOSTS"), ' ');
    std::erase(items, "");
    for (std::uint32_t at = 0; at + 1 < items.size(); at += 2) {
      auto node = std::ranges::find(found.nodes, items[at], &allocated_node::name);
      if (node == found.nodes.end())
        node = found.nodes.insert(node, {items[at], at / 2});
      node->cores += whole_number(items[at + 1]).value_or(0);
    }
    const auto own = std::ranges::find_if(found.nodes, [](const auto& x) {
      return split(x.name, '.').front() == split(os::host_name(), '.').front();
    });
    found.cores = own != found.nodes.end() ? own->cores : 0;
    // The second variable marks a task of blaunch.
    if (found.nodes.size() < 2 || !variable("LSF_PM_TASKID").empty())
      found.nodes.clear();
    return found;
  }

  words launch_on(const allocated_node& node) const override {
    return {"blaunch", "-no-shell", node.name};
  }

  std::string launch_on_all(const request& wanted) const override {
    return "roost_index=0\n"
           "for roost_host in $(printf '%s %s\\n' $LSB_MCPU_HOSTS | awk '!seen[$1]++ { print $1 "
           "}'); do\n"
           R"(  blaunch -no-shell "$roost_host" bash -c "$roost_node" roost $((roost_index++)) &)"
           "\ndone\n" +
           awaiting_launchers(wanted);
  }
};

} // namespace

const batch_system& lsf() {
  static const lsf_system it;
  return it;
}

} // namespace roost::pool
