#include "actors/pool/launch/batch_script.hpp"

#include "actors/pool/backends/batch_system.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace roost::pool {

namespace {

constexpr std::string_view name_letters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

/// Quotes a path for the shell, except that `$NAME`, `${NAME}` and a leading `~` are expanded on
/// the compute node.
std::string expanding_word(std::string path, const char* key) {
  if (path == "~" || path.starts_with("~/"))
    path.replace(0, 1, "${HOME}");
  std::string word;
  std::string text;
  const auto end_text = [&] { word += text.empty() ? "" : shell_word(std::exchange(text, {})); };
  for (std::size_t at = 0; at < path.size();) {
    const bool braced = path.compare(at, 2, "${") == 0;
    const auto start = at + (braced ? 2 : 1);
    const auto end = std::min(path.find_first_not_of(name_letters, start), path.size());
    if (path[at] != '$' || end <= start || whole_number(path.substr(start, 1)) ||
        (braced && path[end] != '}')) {
      text += path[at++];
      continue;
    }
    end_text();
    const auto name = path.substr(start, end - start);
    word += name == "TMPDIR"
                ? "\"${TMPDIR:-/tmp}\""
                : fmt::format("\"${{{}:?is not set here, and {} needs it}}\"", name, key);
    at = end + (braced ? 1 : 0);
  }
  end_text();
  return word.empty() ? "''" : word;
}

words directives(const request& wanted, const batch_job_label& label) {
  const auto log = log_path(wanted, label.name);
  // Batch systems give these characters meanings of their own. The script opens its log by itself.
  const bool is_plain = log.find_first_of("%\\\"'$`#") == std::string::npos;
  auto all = wanted.system->identify(label.name, is_plain ? log : "/dev/null");
  for (auto& each : wanted.system->ask_for(wanted))
    if (std::ranges::none_of(wanted.skipped_directives, [&](const auto& part) {
          return each.find(part) != std::string::npos;
        }))
      all.push_back(std::move(each));
  all.insert(all.end(), wanted.extra_directives.begin(), wanted.extra_directives.end());
  for (auto& each : all)
    each.insert(0, wanted.system->marker() + ' ');
  return all;
}

/// Whether the nanny reads the cluster file from its standard input, and ends with that.
bool is_attached(const request& wanted) {
  return wanted.system == nullptr &&
         (wanted.launcher == nullptr || wanted.launcher->launcher_passes_input());
}

/// What stands for `roost`. Under a wrapper, which program that is must be decided inside it.
std::string program_words(const request& wanted) {
  words all;
  for (const auto& each : wanted.wrapper)
    all.push_back(expanding_word(each, "the wrapper"));
  const auto python = wanted.python.empty() ? "" : expanding_word(wanted.python, "python");
  if (!python.empty())
    all.insert(all.end(), {"env", "ROOST_PYTHON=" + python});
  if (!python.empty() && !wanted.wrapper.empty() && wanted.program_may_be_on_path) {
    all.insert(all.end(), {python, "-m", "roost"});
  } else if (wanted.is_contained && wanted.program_may_be_on_path) {
    all.insert(all.end(),
               {"sh", "-c",
                shell_word(R"sh(export ROOST_PYTHON="${ROOST_PYTHON:-$(command -v python3)}"; )sh"
                           R"sh(exec "$(command -v roost || echo "$0")" "$@")sh"),
                shell_word(wanted.program)});
  } else {
    all.emplace_back("\"$roost_program\"");
  }
  return fmt::format("{}", fmt::join(all, " "));
}

std::string nanny_command(const request& wanted, const batch_job_label& label) {
  words lines{program_words(wanted) + " nanny"};
  const auto add = [&](const char* flag, const auto& value) {
    lines.push_back(fmt::format("{} {}", flag, shell_word(fmt::to_string(value))));
  };
  const bool is_mounted = wanted.system != nullptr && !wanted.system->shares_files();
  add("--cluster", is_attached(wanted) ? "-"
                   : is_mounted        ? mounted_cluster_file
                                       : wanted.cluster_file);
  // A batch system may take one submission twice, and only their ids tell the two apart.
  const bool has_id = wanted.system != nullptr && !wanted.system->id_in_script().empty();
  add("--name", label.nanny);
  lines.back() += std::string{has_id ? R"("${roost_id:+-$roost_id}")" : ""} +
                  (wanted.nodes > 1 ? R"(-"$1")" : "");
  add("--job", wanted.name + '/' + label.name);
  lines.back() += has_id ? R"(/"$roost_id")" : "";
  if (wanted.outlives_scheduler && is_attached(wanted))
    lines.emplace_back("--outlive-input");
  if (wanted.slots > 0)
    add("--workers", wanted.slots);
  if (wanted.offered_memory > 0)
    add("--host-memory", fmt::format("{}MiB", wanted.offered_memory >> 20));
  if (wanted.gpus)
    add(wanted.system != nullptr ? "--granted-gpus" : "--gpus", *wanted.gpus);
  words amounts;
  for (const auto& [name, amount] : wanted.resources)
    amounts.push_back(fmt::format("{}={}", name, amount));
  if (!amounts.empty())
    add("--resources", fmt::join(amounts, ","));
  if (!wanted.local_directory.empty())
    lines.push_back("--local-directory " +
                    expanding_word(wanted.local_directory, "local_directory"));
  if (wanted.walltime.count() > 0)
    lines.push_back(fmt::format("--drain-at \"$((roost_end - {}))\"", wanted.margin.count()));
  for (const auto& each : wanted.nanny_flags)
    if (each.starts_with("--"))
      lines.push_back(shell_word(each));
    else
      lines.back() += ' ' + shell_word(each);
  return fmt::format("{}{}", fmt::join(lines, " \\\n  "), is_attached(wanted) ? " <&3" : "");
}

/// What runs on each node: the prologue, the nanny and the epilogue.
words node_lines(const request& wanted, const batch_job_label& label) {
  auto lines = wanted.system != nullptr ? wanted.system->opening() : words{};
  const auto append = [&](const words& more) {
    lines.insert(lines.end(), more.begin(), more.end());
  };
  lines.emplace_back(
      R"(trap 'echo "roost: the job script ended with status $? before its nanny began" >&2' EXIT)");
  // The other nodes have nannies of their own, so a cluster that a task starts must stay here.
  if (wanted.nodes > 1 || wanted.launcher != nullptr)
    lines.emplace_back("export ROOST_NODES=1");
  append(wanted.prologue);
  if (wanted.is_contained && !wanted.local_directory.empty()) // It is mounted, so it must exist.
    lines.push_back("mkdir -p " + expanding_word(wanted.local_directory, "local_directory"));
  lines.push_back("roost_program=" + shell_word(wanted.program));
  if (wanted.program_may_be_on_path)
    lines.emplace_back(R"([ -x "$roost_program" ] || roost_program=roost)");
  if (wanted.system != nullptr && wanted.nodes == 1)
    append(wanted.system->before_nanny());
  if (wanted.epilogue.empty()) {
    lines.push_back("exec " + nanny_command(wanted, label));
    return lines;
  }
  // The nanny may get the same signal, and SIGUSR1 never counts as a second one.
  append(
      {"trap - EXIT", nanny_command(wanted, label) + " &", "roost_nanny=$!",
       R"(trap 'kill -USR1 "$roost_nanny" 2>/dev/null' TERM INT HUP USR1 USR2)",
       R"(while wait "$roost_nanny"; roost_status=$?; kill -0 "$roost_nanny" 2>/dev/null; do :; done)"});
  append(wanted.epilogue);
  lines.emplace_back(R"(exit "$roost_status")");
  return lines;
}

} // namespace

std::string shell_word(std::string_view text) {
  if (!text.empty() &&
      text.find_first_not_of(std::string{name_letters} + "-./:=,@+") == std::string_view::npos)
    return std::string{text};
  std::string word = "'";
  for (const char each : text)
    word += each == '\'' ? "'\\''" : std::string(1, each);
  return word + '\'';
}

std::string log_path(const request& wanted, const std::string& batch_job_name) {
  return wanted.log_directory + '/' + batch_job_name + ".log";
}

std::string batch_script(const request& wanted, const batch_job_label& label) {
  words lines{wanted.shebang};
  const auto* system = wanted.system;
  if (system != nullptr && system->shares_files()) {
    std::ranges::move(directives(wanted, label), std::back_inserter(lines));
    lines.push_back(fmt::format("\nexec >>{} 2>&1", shell_word(log_path(wanted, label.name))));
    lines.push_back(fmt::format("roost_id=\"{}\"", system->id_in_script()));
  }
  if (wanted.walltime.count() > 0) {
    lines.push_back(fmt::format("roost_end=$(($(date +%s) + {}))", wanted.walltime.count()));
    if (const auto name = system != nullptr ? system->end_variable() : ""; !name.empty())
      lines.push_back(
          fmt::format(R"([ "${{{0}:-$roost_end}}" -ge "$roost_end" ] || roost_end=${0})", name));
  }
  const auto node = fmt::format("{}", fmt::join(node_lines(wanted, label), "\n"));
  if (system == nullptr || wanted.nodes == 1) {
    lines.push_back(node);
  } else {
    lines.push_back(R"(roost_node="roost_id=$roost_id roost_end=${roost_end:-}; ")" +
                    shell_word(node));
    // The nannies get the signals that matter, and this shell must outlast their drain.
    lines.push_back("trap '' TERM INT USR1 USR2\n" + system->launch_on_all(wanted));
  }
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

words attached_command(const request& wanted, const batch_job_label& label) {
  // No text of the user's is in it, so it means the same to any login shell.
  const std::string reader =
      R"(IFS= read -r -d "" roost_script; exec 3<&0 </dev/null; eval "$roost_script")";
  if (wanted.launcher != nullptr) {
    auto command = wanted.launcher->launch_on(wanted.allocation.at(label.where));
    command.insert(command.end(),
                   {"/bin/bash", "-c", is_attached(wanted) ? reader : batch_script(wanted, label)});
    return command;
  }
  if (label.host.empty())
    return {"bash", "-c", reader};
  // ssh uses the first value given for an option, so the user's options go first.
  words command{"ssh"};
  command.insert(command.end(), wanted.ssh_options.begin(), wanted.ssh_options.end());
  command.insert(command.end(), {"-T", "-o", "BatchMode=yes", "--", label.host,
                                 "exec bash -c " + shell_word(reader)});
  return command;
}

} // namespace roost::pool
