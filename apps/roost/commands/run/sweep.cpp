#include "apps/roost/commands/run/sweep.hpp"

#include "apps/roost/input/flag_values.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

namespace roost::cli {
namespace {

enum class flag_kind : std::uint8_t {
  fixed,    ///< Its value is the same for all tasks.
  varying,  ///< Its value may have placeholders.
  repeated, ///< It adds to what it has said before.
};

struct task_flag {
  const char* name;
  const char* type;
  flag_kind kind;
  std::function<void(planned_task&, const char* name, const std::string& text)> apply;
  const char* help;
};

/// Sets one of the task's options to what `read` makes of the text.
template <class Value, class Reader>
auto option(Value task_options::* member, Reader read) {
  return [=](planned_task& task, const char* name, const std::string& text) {
    task.options.*member = read(name, text);
  };
}

const std::vector<task_flag>& task_flags() {
  using enum flag_kind;
  using all = task_options;
  static const std::vector<task_flag> table{
      {"--memory", "SIZE", varying, option(&all::memory, read_budget),
       "Budget of one command with its children, as in 512MiB;\nor auto, to learn it and rerun "
       "what outgrows it\n(default: an equal share of the host's memory)"},
      {"--memory-max", "SIZE", varying, option(&all::memory_max, read_size),
       "On a breach, double the budget and rerun, up to SIZE"},
      {"--time-limit", "TIME", varying, option(&all::time_limit, read_time),
       "Limit of one run, as in 90s, 1h30m or 12:00:00"},
      {"--signal", "NAME", varying, option(&all::stop_signal, read_signal),
       "Tells a command of its time limit, a cancellation or a\ndrain (default: TERM)"},
      {"--grace", "TIME", varying, option(&all::grace, read_grace),
       "It is killed this long after that (default: 10s)"},
      {"--retries", "N", varying, option(&all::retries, read_count),
       "Further runs of a command that fails (default: 0)"},
      {"--cpus", "N", varying, option(&all::cpus, read_positive_count),
       "Workers that one command occupies (default: 1)"},
      {"--gpus", "N", varying, option(&all::gpus, read_gpus),
       "GPUs that one command holds, or its share of one, as in 0.5\n(default: 0)"},
      {"--gpu-memory", "SIZE", varying, option(&all::gpu_memory, read_size),
       "Budget of one command on its GPU"},
      {"--priority", "N", varying, option(&all::priority, read_priority),
       "Of the tasks that wait, a higher one starts first\n(default: 0)"},
      {"--pool", "NAME", varying,
       [](planned_task& task, const char* name, const std::string& text) {
         task.options.workers = {"pool:" + read_text(name, text)};
       },
       "Run only on that pool's nannies"},
      {"--resource", "NAME=N", repeated,
       [](planned_task& task, const char* name, const std::string& text) {
         for (const auto& [resource, amount] : read_amounts(name, text))
           task.options.resources[resource] = amount;
       },
       "Hold so much of what nannies offer by that name; repeats"},
      {"--env", "NAME[=VALUE]", repeated,
       [](planned_task& task, const char*, const std::string& text) {
         add_variable(text, task.options.env);
       },
       "Set a variable for the commands; may be repeated. Without\n=VALUE it has the value that it "
       "has here, which keeps a\nsecret out of the command line"},
      {"--export", "", fixed,
       [](planned_task& task, const char*, const std::string&) {
         add_own_variables(task.options.env);
       },
       "Give the commands your environment, on any host"},
      {"--output", "FILE", varying,
       [](planned_task& task, const char* name, const std::string& text) {
         task.what.stdout_file = read_text(name, text);
       },
       "Write each command's output there, as in 'logs/{#}.out'"},
      {"--error", "FILE", varying,
       [](planned_task& task, const char* name, const std::string& text) {
         task.what.stderr_file = read_text(name, text);
       },
       "And its standard error (default: with its output)"},
      {"--gang", "N[:MAX]", fixed,
       [](planned_task& task, const char* name, const std::string& text) {
         task.gang = read_size_range(name, text);
       },
       "Run N copies that start and fail together, or up to MAX if\nthere is room, with RANK, "
       "WORLD_SIZE, MASTER_ADDR and\nMASTER_PORT set"},
      {"--stall-limit", "TIME", varying, option(&all::stall_limit, read_time),
       "Fail a gang that prints no 'roost: progress' for so long"}};
  return table;
}

bool names_a_file(const std::string& flag) {
  return flag == "--output" || flag == "--error";
}

/// Null for a flag that is only recorded with a job.
const task_flag* flag_named(const std::string& name) {
  const auto found = std::ranges::find(task_flags(), name, &task_flag::name);
  return found != task_flags().end() ? &*found : nullptr;
}

/// Refuses a path that an input's text has led out of the folder that the pattern names.
void check_path(const std::string& flag, const std::string& pattern, const std::string& filled) {
  const auto folder = pattern.substr(0, pattern.rfind('/', pattern.find('{')) + 1);
  const std::filesystem::path rest = filled.substr(folder.size());
  if ((folder.empty() && rest.is_absolute()) || std::count(rest.begin(), rest.end(), "..") > 0)
    throw usage_error{fmt::format("{}: '{}' would lead out of {}; name the file by {{#}} instead",
                                  flag, printable(filled),
                                  folder.empty() ? "this folder" : printable(folder))};
  if (!rest.has_filename() || rest.filename() == ".")
    throw usage_error{fmt::format("{}: '{}' names a folder, and no file", flag, printable(filled))};
}

void complete(planned_task& task) {
  const auto& limits = task.options;
  if (limits.stall_limit && task.gang.first == 0)
    throw usage_error{"--stall-limit needs --gang; for one command, give --time-limit"};
  if (limits.memory_max != 0 && limits.memory_max < limits.memory && limits.memory != auto_memory)
    throw usage_error{
        fmt::format("--memory-max ({}) is less than --memory ({}), the budget that it lets grow",
                    format_size(limits.memory_max), format_size(limits.memory))};
  if (!task.what.stderr_file)
    task.what.stderr_file = task.what.stdout_file;
}

} // namespace

void add_task_flags(subcommand& to, typed_flags& into) {
  for (const auto& each : task_flags())
    to.flags.push_back(
        {.name = each.name,
         .type = each.type,
         .help = each.help,
         .take = [&](const std::string& text) { into.emplace_back(each.name, text); },
         .repeats = each.kind == flag_kind::repeated});
}

sweep::sweep(command pattern, typed_flags flags, bool has_inputs) : common_{std::move(pattern)} {
  for (auto& each : flags) {
    // The flags of a second run take the place of the first one's.
    if (const auto* flag = flag_named(each.first);
        flag == nullptr || flag->kind != flag_kind::repeated)
      std::erase_if(flags_, [&](const auto& earlier) { return earlier.first == each.first; });
    flags_.push_back(std::move(each));
  }
  for (const auto& [name, text] : flags_) {
    const auto* flag = flag_named(name);
    const bool has_placeholder = text.find('{') != std::string::npos;
    if (names_a_file(name) && has_inputs && !has_placeholder && text != "/dev/null")
      throw usage_error{name + ": every task would write to the same file; put a placeholder into "
                               "its name, as in 'logs/{#}.out'"};
    if (flag != nullptr && has_inputs && has_placeholder &&
        (flag->kind == flag_kind::varying || name == "--resource" || name == "--env"))
      varying_.emplace_back(name, text);
    else if (flag != nullptr)
      flag->apply(common_, flag->name, text);
  }
  if (common_.gang.first > 0 &&
      std::ranges::any_of(flags_, [](auto& x) { return names_a_file(x.first); }))
    throw usage_error{"--output and --error exclude --gang, whose members would share the file"};
  auto checked = common_;
  complete(has_inputs ? checked : common_);
}

std::vector<std::string> sweep::patterns() const {
  auto all = common_.what.arguments;
  for (const auto& [name, text] : varying_)
    all.push_back(text);
  return all;
}

planned_task sweep::plan(const input_source& from, const std::string& input) {
  auto task = common_;
  task.what.arguments = from.arguments(common_.what.arguments, input);
  try {
    for (const auto& [name, text] : varying_) {
      const auto filled = from.arguments({text}, input).front();
      if (names_a_file(name))
        check_path(name, text, filled);
      else if (name != "--env") // Those are printed, and this may hold a secret.
        task.own_flags.emplace_back(name, filled);
      flag_named(name)->apply(task, name.c_str(), filled);
    }
    complete(task);
    if (task.what.stdout_file == input || task.what.stderr_file == input)
      if (std::error_code unknown; std::filesystem::exists(input, unknown) && !task.what.appends)
        throw usage_error{
            "its output would replace the file that it names; add an ending, as in '{}.out'"};
    claim_files(task.what);
  } catch (const usage_error& fault) {
    throw usage_error{fmt::format("input {} of {} ('{}'): {}", from.number(), from.name(),
                                  printable(input), fault.what())};
  }
  return task;
}

void sweep::claim_files(const command& what) {
  std::optional<std::string> last;
  for (const auto& name : {what.stdout_file, what.stderr_file}) {
    if (!name || name == "/dev/null")
      continue;
    const auto path = std::filesystem::path{*name}.lexically_normal().string();
    if (std::exchange(last, path) != path && !files_.insert(std::hash<std::string>{}(path)).second)
      throw usage_error{fmt::format("an earlier task writes to '{}' too; put {{#}} into the name",
                                    printable(path))};
  }
}

} // namespace roost::cli
