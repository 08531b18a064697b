#include "actors/pool/backends/batch_script.hpp"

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
std::string expanding_word(std::string path) {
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
                : fmt::format("\"${{{}:?is not set here, and local_directory needs it}}\"", name);
    at = end + (braced ? 1 : 0);
  }
  end_text();
  return word;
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

std::string nanny_command(const request& wanted, const batch_job_label& label) {
  words lines{"exec \"$roost_program\" nanny"};
  const auto add = [&](const char* flag, const auto& value) {
    lines.push_back(fmt::format("{} {}", flag, shell_word(fmt::to_string(value))));
  };
  add("--cluster", wanted.system != nullptr ? wanted.cluster_file : "-");
  add("--name", label.nanny);
  add("--job", wanted.name + '/' + label.name);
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
    lines.push_back("--local-directory " + expanding_word(wanted.local_directory));
  if (wanted.walltime.count() > 0)
    lines.push_back(fmt::format("--drain-at \"$((roost_end - {}))\"", wanted.margin.count()));
  for (const auto& each : wanted.nanny_flags)
    if (each.starts_with("--"))
      lines.push_back(shell_word(each));
    else
      lines.back() += ' ' + shell_word(each);
  return fmt::format("{}{}", fmt::join(lines, " \\\n  "), wanted.system != nullptr ? "" : " <&3");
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
  words lines{"#!/usr/bin/env bash"};
  if (wanted.system != nullptr) {
    std::ranges::move(directives(wanted, label), std::back_inserter(lines));
    lines.push_back(fmt::format("\nexec >>{} 2>&1", shell_word(log_path(wanted, label.name))));
  }
  lines.emplace_back(
      R"(trap 'echo "roost: the job script ended with status $? before its nanny began" >&2' EXIT)");
  if (wanted.walltime.count() > 0) {
    lines.push_back(fmt::format("roost_end=$(($(date +%s) + {}))", wanted.walltime.count()));
    if (const auto name = wanted.system != nullptr ? wanted.system->end_variable() : "";
        !name.empty())
      lines.push_back(
          fmt::format(R"([ "${{{0}:-$roost_end}}" -ge "$roost_end" ] || roost_end=${0})", name));
  }
  lines.insert(lines.end(), wanted.prologue.begin(), wanted.prologue.end());
  lines.push_back("roost_program=" + shell_word(wanted.program));
  if (wanted.program_may_be_on_path)
    lines.emplace_back(R"([ -x "$roost_program" ] || roost_program=roost)");
  lines.push_back(nanny_command(wanted, label));
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

words attached_command(const request& wanted, const batch_job_label& label) {
  // No text of the user's is in it, so it means the same to any login shell.
  const std::string reader =
      R"(IFS= read -r -d "" roost_script; exec 3<&0 </dev/null; eval "$roost_script")";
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
