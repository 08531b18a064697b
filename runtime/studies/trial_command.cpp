// A command as a trial. Its worker reads its reports, so it is stopped without the worker's death.

#include "runtime/studies/trial_command.hpp"

#include "actors/os/files.hpp"
#include "actors/study/json.hpp"
#include "actors/study/placeholders.hpp"
#include "actors/study/space.hpp"
#include "actors/study/views.hpp"
#include "runtime/executors/executors.hpp"
#include "runtime/studies/command_check.hpp"
#include "runtime/studies/trial_protocol.hpp"
#include "runtime/tasks/client_parts.hpp"
#include "runtime/tasks/submission.hpp"

#include <fmt/format.h>

namespace roost {
namespace {

constexpr const char* trial_command_function = "roost::trial_command";
constexpr std::string_view report_prefix = "roost:";
constexpr std::size_t line_bytes_max = 16 << 10;

/// Finds the reports in one of a command's streams.
class report_reader {
public:
  report_reader(const trial& running, std::filesystem::path directory)
      : trial_{running}, directory_{std::move(directory)} {}

  void feed(std::string_view bytes) {
    while (!bytes.empty()) {
      const auto end = bytes.find_first_of("\r\n");
      line_ += bytes.substr(0, std::min(end, line_bytes_max + 1 - line_.size()));
      if (end == std::string_view::npos)
        return;
      bytes.remove_prefix(end + 1);
      end_line();
    }
  }

  void end_line() {
    const auto line = std::exchange(line_, {});
    if (!line.starts_with(report_prefix))
      return;
    const auto start = line.find_first_not_of(" \t", report_prefix.size());
    if (start == std::string::npos || line[start] != '{')
      return;
    if (line.size() > line_bytes_max)
      refuse(line, fmt::format("it is longer than {} bytes", line_bytes_max));
    named_values fields;
    try {
      fields = study::report_from_json(std::string_view{line}.substr(start));
    } catch (const std::runtime_error& why) {
      refuse(line, why.what());
    }
    const auto* named = fields.find("checkpoint");
    const auto saved = named != nullptr ? std::optional{read(line, *named)} : std::nullopt;
    std::erase_if(fields.items, [](const auto& each) { return each.first == "checkpoint"; });
    if (!fields.items.empty())
      trial_.report(fields);
    if (saved)
      trial_.save_checkpoint(*saved);
  }

private:
  [[nodiscard]] std::string read(const std::string& line, const scalar& name) const {
    const auto path = directory_ / study::to_text(name);
    std::error_code failure;
    const auto size = std::filesystem::file_size(path, failure);
    if (!failure && size > checkpoint_bytes_max)
      refuse(line, "its checkpoint is larger than " + format_size(checkpoint_bytes_max));
    auto bytes = failure ? std::nullopt : os::read_file(path);
    if (!bytes)
      refuse(line, fmt::format("its checkpoint, {}, is no file that can be read", path.string()));
    return std::move(*bytes);
  }

  [[noreturn]] void refuse(std::string_view line, std::string_view why) const {
    throw error{invalid_request{
        {},
        fmt::format(
            R"(trial {} printed a report that cannot be read, `{}`: {}. A report is a line )"
            R"(such as `roost: {{"epoch": 1, "loss": 0.3}}`)",
            trial_.number, study::plain(line.substr(0, 200)), why)}};
  }

  const trial& trial_;
  std::filesystem::path directory_;
  std::string line_;
};

void run_trial_command(std::uint64_t number, named_values params, const command& what) try {
  const trial running{number, std::move(params)};
  const auto directory = ::access(what.directory.c_str(), X_OK) == 0 ? what.directory : "";
  std::array<report_reader, 2> streams{{{running, directory}, {running, directory}}};
  command_hooks hooks{// Python would otherwise hold its reports back until it ends.
                      .variables = {{"PYTHONUNBUFFERED", "1"},
                                    {"ROOST_TRIAL", std::to_string(number)},
                                    {"ROOST_PARAMS", study::to_json(running.params)}},
                      .on_output = [&](bool is_stderr, std::string_view bytes) {
                        streams.at(is_stderr ? 1 : 0).feed(bytes);
                      }};
  os::descriptor restored; // An unnamed file, so that no crash leaves it behind.
  if (const auto bytes = running.checkpoint()) {
    restored = os::make_unnamed_file(std::filesystem::temp_directory_path());
    os::write_at(restored.get(), 0, std::as_bytes(std::span{*bytes}));
    hooks.variables.emplace_back("ROOST_CHECKPOINT",
                                 fmt::format("/proc/{}/fd/{}", ::getpid(), restored.get()));
  }
  run_command(what, hooks);
  for (auto& each : streams)
    each.end_line();
} catch (const trial_stopped&) {
  return; // The study knows why.
}
ROOST_TASK_AS(trial_command_function, run_trial_command);

} // namespace

trial_program command_program(const client& cluster, const command& what,
                              const search_space& space) {
  if (const auto fault = find_fault(what, space))
    throw error{invalid_request{{}, fault->reason}};
  auto spec = spec_for(trial_command_function, parts_of(cluster).options);
  spec.is_command = true;
  spec.label = what.arguments.front().substr(0, 200);
  const auto write = [what](value_writer to, const trial_record& next) {
    const auto value_of = [&](std::string_view name) -> std::optional<std::string> {
      if (const auto* value = next.params.find(name))
        return study::to_text(*value);
      return name == "trial" ? std::optional{std::to_string(next.number)} : std::nullopt;
    };
    auto filled = what;
    for (auto& each : filled.arguments)
      each = study::fill(each, value_of);
    write_arguments<std::uint64_t, named_values, command>(to.copying(), next.number, next.params,
                                                          filled);
  };
  return {.spec = std::move(spec), .write_arguments = write, .keeps_output = true};
}

} // namespace roost
