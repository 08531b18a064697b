#include "actors/study/space.hpp"

#include "actors/study/search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace roost::study {
namespace {

using shape = dimension::shape;

constexpr std::int64_t points_max = 1'000'000;

bool is_range(const dimension& range) {
  return range.kind == shape::real || range.kind == shape::integer;
}

bool is_whole(const scalar& value) {
  return std::holds_alternative<std::int64_t>(value.held);
}

bool is_below(const scalar& left, const scalar& right) {
  return is_whole(left) && is_whole(right) ? left.held < right.held
                                           : left.number() < right.number();
}

std::string quoted(const scalar& value) {
  const auto text = to_text(value);
  if (std::holds_alternative<double>(value.held) &&
      text.find_first_not_of("-0123456789") == std::string::npos)
    return text + ".0";
  return std::holds_alternative<std::string>(value.held) ? '"' + text + '"' : text;
}

const dimension* find(const search_space& space, std::string_view name) {
  const auto found = std::ranges::find(space, name, &search_space::value_type::first);
  return found == space.end() ? nullptr : &found->second;
}

std::string fault_in_range(const dimension& range, bool in_grid) {
  if (range.values.size() != 2 || !range.values[0].number() || !range.values[1].number())
    return "needs two numbers, its low and its high bound";
  const auto& low = range.values[0];
  const auto& high = range.values[1];
  if (range.kind == shape::integer && !(is_whole(low) && is_whole(high)))
    return "is an integer, so its bounds must be whole numbers";
  if (is_below(high, low))
    return fmt::format("has its low bound, {}, above its high bound, {}", to_text(low),
                       to_text(high));
  if (range.spacing == scale::log && *low.number() <= 0)
    return fmt::format("is on a log scale, so its low bound must be above zero, not {}",
                       to_text(low));
  if (range.points < 0 || range.points > points_max)
    return fmt::format("has {} points, and can have up to {}", range.points, points_max);
  if (in_grid && range.points == 0 && range.kind == shape::real)
    return "is a real, so a grid needs its number of points, as in points = 5";
  if (in_grid && range.points == 0 && *high.number() - *low.number() >= points_max)
    return "has too many values for a grid; give its number of points, as in points = 5";
  return {};
}

std::string fault_in(const dimension& range, bool in_grid) {
  for (const auto& each : range.values)
    if (!std::isfinite(each.number().value_or(0)))
      return fmt::format("holds {}, which is not a finite number", to_text(each));
  if (is_range(range))
    return fault_in_range(range, in_grid);
  if (range.values.empty())
    return "has nothing to choose from";
  for (auto each = range.values.begin(); each != range.values.end(); ++each)
    if (std::find(range.values.begin(), each, *each) != each)
      return fmt::format("lists {} twice", quoted(*each));
  return {};
}

std::optional<fault> fault_in_space(const study_options& options) {
  if (options.space.empty())
    return fault{"space", "the search space has no parameter"};
  const bool in_grid = options.search == search_kind::grid && !options.searcher;
  for (const auto& [name, range] : options.space) {
    auto why = find(options.space, name) != &range ? "is given twice" : fault_in(range, in_grid);
    if (!why.empty())
      return fault{"space." + name, fmt::format("the parameter '{}' {}", name, why)};
  }
  return std::nullopt;
}

fault must_be(const char* key, double value, std::string_view rule) {
  return {key, fmt::format("{} is {}, and must be {}", key, value, rule)};
}

std::optional<fault> fault_in(const trial_scheduler& plan) {
  if (!(plan.min_time > 0) || !std::isfinite(plan.min_time))
    return must_be("min_time", plan.min_time, "above zero");
  if (!(plan.max_time >= 0))
    return must_be("max_time", plan.max_time, "above zero");
  if (plan.kind != scheduler_kind::fifo && plan.kind != scheduler_kind::pbt && plan.max_time != 0 &&
      plan.max_time <= plan.min_time)
    return must_be("max_time", plan.max_time, fmt::format("above min_time, {}", plan.min_time));
  if (!(plan.reduction_factor >= 1.1) || !std::isfinite(plan.reduction_factor))
    return must_be("reduction_factor", plan.reduction_factor, "at least 1.1; 2, 3 and 4 are usual");
  if (plan.min_trials < 1)
    return must_be("min_trials", plan.min_trials, "1 or more");
  return std::nullopt;
}

std::optional<fault> fault_in_pbt(const study_options& options) {
  const auto& plan = options.scheduler;
  if (plan.kind != scheduler_kind::pbt)
    return std::nullopt;
  if (plan.population < 2)
    return must_be("population", plan.population, "2 or more");
  if (!(plan.interval > 0) || !std::isfinite(plan.interval))
    return must_be("interval", plan.interval, "above zero");
  if (!(plan.max_time > plan.interval && plan.max_time / plan.interval <= points_max))
    return must_be("max_time", plan.max_time,
                   fmt::format("above PBT's interval, {}, and at most {} times that", plan.interval,
                               points_max));
  if (!(plan.quantile > 0 && plan.quantile <= 0.5))
    return must_be("quantile", plan.quantile, "above 0 and at most 0.5");
  if (options.time_attribute.empty())
    return fault{"scheduler",
                 "PBT needs a time_attribute, such as epoch, that goes on from the checkpoint"};
  if (options.trials > 0)
    return fault{"trials", "PBT runs a trial for each of its population in each interval; leave "
                           "trials out, and set population"};
  if (options.searcher || options.search != search_kind::random)
    return fault{"search", "PBT draws its first parameters at random and then changes them itself, "
                           "so it takes no other search"};
  if (std::ssize(options.starting_points) > plan.population)
    return fault{"starting_points", "there are more starting points than PBT's population"};
  return std::nullopt;
}

std::optional<fault> fault_in_starting_points(const study_options& options) try {
  if (!options.starting_points.empty() && options.search == search_kind::grid && !options.searcher)
    return fault{"starting_points", "a grid tries all of its points, and takes no starting points"};
  for (std::size_t number = 0; number < options.starting_points.size(); ++number)
    conform(options.space, completed_point(options, number),
            fmt::format("starting point {} has", number + 1));
  return std::nullopt;
} catch (const error& outside) {
  return fault{"starting_points", outside.message()};
}

std::optional<fault> fault_in_objectives(const study_options& options) {
  const auto& others = options.other_objectives;
  for (const auto& each : others)
    if (each.metric.empty() || each.metric == options.metric ||
        each.metric == options.time_attribute ||
        std::ranges::count(others, each.metric, &objective::metric) > 1)
      return fault{"metric", fmt::format("each metric needs a name of its own, which '{}' is not",
                                         each.metric)};
  if (!others.empty() && options.scheduler.kind != scheduler_kind::fifo)
    return fault{"scheduler",
                 "a scheduler compares trials by one metric, so a study with several has none"};
  if (!others.empty() && options.error_score)
    return fault{"error_score",
                 "an error_score is of one metric, so a study with several has none"};
  return std::nullopt;
}

std::optional<scalar> within(const dimension& range, const scalar& value) {
  if (!is_range(range))
    return std::ranges::count(range.values, value) > 0 ? std::optional{value} : std::nullopt;
  if (!value.number() || std::isnan(*value.number()) || is_below(value, range.values[0]) ||
      is_below(range.values[1], value) || (range.kind == shape::integer && !is_whole(value)))
    return std::nullopt;
  return range.kind == shape::real ? scalar{*value.number()} : value;
}

} // namespace

std::optional<fault> find_fault(const study_options& options) {
  if (auto found = fault_in_space(options))
    return found;
  if (options.metric.empty())
    return fault{"metric", "the study needs a metric: the name of the figure that trials report"};
  if (options.metric == options.time_attribute)
    return fault{"time_attribute", "the time attribute cannot be the metric"};
  if (!(options.total_time.count() >= 0))
    return must_be("total_time", options.total_time.count(), "above zero");
  if (options.trials == 0 && options.total_time.count() == 0 && !options.searcher &&
      options.search == search_kind::random && options.scheduler.kind != scheduler_kind::pbt)
    return fault{"trials", "a random search never ends by itself; give trials or total_time"};
  if (options.concurrency < 0)
    return must_be("concurrency", options.concurrency, "1 or more");
  if (options.give_up_after < 0)
    return must_be("give_up_after", options.give_up_after, "1 or more, or 0 for never");
  if (!std::isfinite(options.error_score.value_or(0)))
    return must_be("error_score", *options.error_score, "a finite number");
  if (options.keep_checkpoints < 0)
    return must_be("keep_checkpoints", options.keep_checkpoints, "0 or more");
  if (options.gang < 0)
    return must_be("gang", options.gang, "1 or more");
  for (const auto check : {fault_in_pbt, fault_in_starting_points, fault_in_objectives})
    if (auto found = check(options))
      return found;
  return fault_in(options.scheduler);
}

std::string to_text(const scalar& value) {
  return std::visit(
      []<class T>(const T& held) -> std::string {
        if constexpr (std::same_as<T, std::monostate>)
          return "null";
        else
          return fmt::format("{}", held);
      },
      value.held);
}

std::string to_text(const dimension& range) {
  constexpr std::array names{"real", "integer", "choice", "constant"};
  std::string list;
  for (const auto& each : range.values)
    list.append(list.empty() ? "" : ", ").append(is_range(range) ? to_text(each) : quoted(each));
  return fmt::format("{{ {} = {}{}{} }}", names.at(static_cast<std::size_t>(range.kind)),
                     range.kind == shape::constant ? list : '[' + list + ']',
                     range.spacing == scale::log ? ", log = true" : "",
                     range.points > 0 ? fmt::format(", points = {}", range.points) : "");
}

std::vector<std::string> changes(const search_space& before, const search_space& now) {
  std::vector<std::string> found;
  for (const auto& [name, was] : before)
    if (const auto* is = find(now, name); is == nullptr)
      found.push_back(fmt::format("the parameter '{}' is gone", name));
    else if (to_text(*is) != to_text(was))
      found.push_back(
          fmt::format("the parameter '{}' was {} and is {}", name, to_text(was), to_text(*is)));
  for (const auto& each : now)
    if (find(before, each.first) == nullptr)
      found.push_back(fmt::format("the parameter '{}' is new", each.first));
  return found;
}

named_values conform(const search_space& space, const named_values& proposed,
                     const std::string& source) {
  const auto refusal = [&](const std::string& why) {
    return error{invalid_request{{}, source + ' ' + why}};
  };
  for (const auto& each : proposed.items)
    if (find(space, each.first) == nullptr)
      throw refusal(fmt::format("'{}', which is not in the search space", each.first));
  named_values params;
  for (const auto& [name, range] : space) {
    const auto* given = proposed.find(name);
    if (given == nullptr && range.kind != shape::constant)
      throw refusal(fmt::format("no value for '{}'", name));
    const auto value = given != nullptr ? within(range, *given) : range.values.front();
    if (!value)
      throw refusal(
          fmt::format("{} for '{}', which is outside {}", quoted(*given), name, to_text(range)));
    params.items.emplace_back(name, *value);
  }
  return params;
}

} // namespace roost::study
