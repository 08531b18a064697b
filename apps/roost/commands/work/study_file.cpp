#include "apps/roost/commands/work/study_file.hpp"

#include "actors/study/placeholders.hpp"
#include "actors/study/space.hpp"
#include "apps/roost/input/toml_file.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/text.hpp"
#include "runtime/studies/command_check.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace roost::cli {
namespace {

constexpr std::int64_t count_max = 1'000'000;
constexpr const char* range_example = "{ real = [1e-4, 1], log = true }";

const std::vector<std::string_view> top_keys{"command",
                                             "metric",
                                             "direction",
                                             "time_attribute",
                                             "trials",
                                             "total_time",
                                             "seed",
                                             "search",
                                             "concurrency",
                                             "cpus",
                                             "gpus",
                                             "memory",
                                             "retries",
                                             "record",
                                             "time_limit",
                                             "error_score",
                                             "scheduler",
                                             "give_up_after",
                                             "min_time",
                                             "max_time",
                                             "reduction_factor",
                                             "min_trials",
                                             "memory_max",
                                             "version",
                                             "space",
                                             "reads_roost_params",
                                             "gpu_memory",
                                             "gang",
                                             "stall_limit",
                                             "keep_checkpoints",
                                             "starting_points"};
/// They are usual names of parameters too, so below [space] they are taken for that.
const std::vector<std::string_view> pbt_keys{"population", "interval", "quantile"};

int count_in(const toml_value& value, int least) {
  return static_cast<int>(value.integer(least, count_max));
}

dimension read_dimension(const toml_value& entry) {
  // Below [space], TOML makes every key a parameter.
  if (entry.kind == toml_value::shape::single && std::ranges::count(top_keys, entry.key) > 0)
    entry.refuse(fmt::format("'{0}' is below [space], so it would be a parameter. Move it above, "
                             "or write {0} = {{ constant = ... }}",
                             entry.key));
  if (entry.kind == toml_value::shape::single)
    return dimension::constant(entry.held);
  if (entry.kind == toml_value::shape::list)
    entry.refuse(fmt::format("say what the list of '{}' is: {{ choice = [...] }}, "
                             "{{ integer = [LOW, HIGH] }} or {{ real = [LOW, HIGH] }}",
                             entry.key));
  const std::vector<std::string_view> kinds{"real", "integer", "choice", "constant"};
  allow_only(entry, {"real", "integer", "choice", "constant", "log", "points"});
  const auto is_given = [&](std::string_view name) { return entry.find(name) != nullptr; };
  if (std::ranges::count_if(kinds, is_given) != 1)
    entry.refuse(fmt::format("the parameter '{}' needs exactly one of real, integer, choice and "
                             "constant, as in {}",
                             entry.key, range_example));
  const auto kind = std::ranges::find_if(kinds, is_given);
  dimension range{.kind = static_cast<dimension::shape>(kind - kinds.begin())};
  if (*kind == "choice" || *kind == "constant")
    allow_only(entry, {*kind});
  if (const auto& values = *entry.find(*kind); *kind == "constant")
    range.values = {values.single()};
  else
    for (const auto& each : values.list())
      range.values.push_back(each.single());
  if (const auto* log = entry.find("log"); log != nullptr && log->boolean())
    range.spacing = scale::log;
  if (const auto* points = entry.find("points"))
    range.points = count_in(*points, 1);
  return range;
}

trial_scheduler read_scheduler(const toml_value& file) {
  trial_scheduler plan;
  if (const auto* x = file.find("scheduler"))
    plan.kind = static_cast<scheduler_kind>(one_of(*x, {"fifo", "asha", "median", "pbt"}));
  const auto option = [&](const char* key, bool applies, const char* schedulers) {
    const auto* found = file.find(key);
    if (found != nullptr && !applies)
      found->refuse(fmt::format("'{}' has no effect without scheduler = {}", key, schedulers));
    return found;
  };
  if (const auto* x = option(
          "min_time", plan.kind == scheduler_kind::asha || plan.kind == scheduler_kind::median,
          R"("asha" or "median")"))
    plan.min_time = x->real();
  if (const auto* x = option("reduction_factor", plan.kind == scheduler_kind::asha, R"("asha")"))
    plan.reduction_factor = x->real();
  if (const auto* x = option("min_trials", plan.kind == scheduler_kind::median, R"("median")"))
    plan.min_trials = count_in(*x, 1);
  const bool is_pbt = plan.kind == scheduler_kind::pbt;
  if (const auto* x = option("population", is_pbt, R"("pbt")"))
    plan.population = count_in(*x, 2);
  if (const auto* x = option("interval", is_pbt, R"("pbt")"))
    plan.interval = x->real();
  if (const auto* x = option("quantile", is_pbt, R"("pbt")"))
    plan.quantile = x->real();
  if (const auto* x = file.find("max_time"))
    plan.max_time = x->real();
  return plan;
}

study_options read_options(const toml_value& file) {
  study_options options;
  options.metric = file.require("metric", R"("loss")").text();
  const auto way = one_of(file.require("direction", R"("min")"),
                          {"min", "max", "minimize", "maximize", "minimise", "maximise"});
  options.direction = way % 2 == 0 ? direction::min : direction::max;
  if (const auto* x = file.find("time_attribute"))
    options.time_attribute = x->text();
  if (const auto* x = file.find("trials"))
    options.trials = static_cast<std::uint64_t>(x->integer(1, 1000 * count_max));
  if (const auto* x = file.find("total_time"))
    options.total_time = time_in(*x);
  if (const auto* x = file.find("concurrency"))
    options.concurrency = count_in(*x, 1);
  if (const auto* x = file.find("search"))
    options.search = static_cast<search_kind>(one_of(*x, {"random", "grid"}));
  if (const auto* x = file.find("seed"))
    options.seed = static_cast<std::uint64_t>(x->integer(0, INT64_MAX));
  if (const auto* x = file.find("error_score"))
    options.error_score = x->real();
  if (const auto* x = file.find("give_up_after"))
    options.give_up_after = count_in(*x, 0);
  if (const auto* x = file.find("keep_checkpoints"))
    options.keep_checkpoints = count_in(*x, 0);
  if (const auto* x = file.find("gang"))
    options.gang = count_in(*x, 1);
  if (const auto* x = file.find("starting_points"))
    for (const auto& point : x->list()) {
      auto& values = options.starting_points.emplace_back();
      for (const auto& each : point.table())
        values.items.emplace_back(each.key, each.single());
    }
  options.scheduler = read_scheduler(file);
  for (const auto& each :
       file.require("space", fmt::format("{{ rate = {} }}", range_example)).table())
    options.space.emplace_back(each.key, read_dimension(each));
  return options;
}

task_options read_limits(const toml_value& file) {
  task_options each;
  if (const auto* x = file.find("cpus"))
    each.cpus = count_in(*x, 1);
  if (const auto* x = file.find("gpus"))
    if (each.gpus = x->real(); each.gpus < 0.001 || each.gpus >= 1)
      each.gpus = count_in(*x, 0);
  if (const auto* x = file.find("gpu_memory"))
    each.gpu_memory = size_in(*x);
  if (const auto* x = file.find("stall_limit")) {
    if (file.find("gang") == nullptr)
      x->refuse("'stall_limit' has no effect without 'gang'");
    each.stall_limit = time_in(*x);
  }
  if (const auto* x = file.find("retries"))
    each.retries = count_in(*x, 0);
  if (const auto* x = file.find("time_limit"))
    each.time_limit = time_in(*x);
  if (const auto* x = file.find("memory"))
    each.memory = budget_in(*x);
  if (const auto* x = file.find("memory_max");
      x != nullptr && (each.memory_max = size_in(*x)) < each.memory && each.memory != auto_memory)
    x->refuse("'memory_max' is less than 'memory', the budget that it lets grow");
  return each;
}

const toml_value& place_of(const toml_value& file, std::string_view key) {
  constexpr std::string_view in_space = "space.";
  const auto* found = key.starts_with(in_space)
                          ? file.find("space")->find(key.substr(in_space.size()))
                          : file.find(key);
  return found != nullptr ? *found : file;
}

command read_command(const toml_value& file, const search_space& space) {
  constexpr const char* example = R"(["./train", "--rate", "{rate}"])";
  const auto& words = file.require("command", example);
  if (words.kind != toml_value::shape::list)
    words.refuse(
        fmt::format("no shell sees the command, so give its words as a list: {}", example));
  command what;
  for (const auto& each : words.items)
    what.arguments.push_back(study::to_text(each.single()));
  if (const auto fault = find_fault(what, space))
    (words.items.empty() ? words : words.items[fault->argument]).refuse(fault->reason);
  return what;
}

/// A parameter that never reaches the command would make the search one over noise.
void check_parameters_are_used(const toml_value& file, const command& what) {
  if (const auto* x = file.find("reads_roost_params"); x != nullptr && x->boolean())
    return;
  std::vector<std::string> used;
  for (const auto& each : what.arguments) {
    if (each.find("ROOST_PARAMS") != std::string::npos)
      return;
    std::ranges::move(study::braced_in(each), std::back_inserter(used));
  }
  for (const auto& each : file.find("space")->table())
    if (std::ranges::count(used, each.key) == 0)
      each.refuse(fmt::format("the command has no {{{}}}. Add that to it; or, if the program "
                              "reads ROOST_PARAMS, write reads_roost_params = true above [space]",
                              each.key));
}

study_file study_in(const toml_value& file, const std::string& path) {
  if (const auto* x = file.find("version"); x != nullptr && x->integer(1, count_max) != 1)
    x->refuse("this version of Roost reads study files of version 1");
  auto keys = top_keys;
  keys.insert(keys.end(), pbt_keys.begin(), pbt_keys.end());
  allow_only(file, keys);
  study_file study{.options = read_options(file), .each = read_limits(file)};
  if (const auto fault = study::find_fault(study.options))
    place_of(file, fault->key).refuse(fault->reason);
  study.what = read_command(file, study.options.space);
  check_parameters_are_used(file, study.what);

  std::filesystem::path beside = path;
  study.what.directory = std::filesystem::absolute(beside).parent_path();
  if (const auto* x = file.find("record"))
    study.options.file = beside.parent_path() / x->text();
  else if (std::filesystem::is_regular_file(beside) && beside.extension() != ".db")
    study.options.file = beside.replace_extension(".db");
  else
    file.refuse(R"(its record cannot be named after it; add a line such as record = "study.db")");
  return study;
}

} // namespace

study_file read_study_file(const std::string& path) {
  study_file study;
  read_toml(path, [&](const toml_value& file) { study = study_in(file, path); });
  return study;
}

} // namespace roost::cli
