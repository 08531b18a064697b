#include "actors/study/views.hpp"

#include "actors/formats/unicode.hpp"
#include "actors/study/json.hpp"
#include "actors/study/space.hpp"

#include <roost/units.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace roost::study {
namespace {

using enum trial_outcome;
using row = std::vector<std::string>;

constexpr std::size_t best_shown_max = 10;

std::size_t width_of(std::string_view text) {
  return formats::characters_of(text).size();
}

std::string brief(const scalar& value) {
  const auto* real = std::get_if<double>(&value.held);
  return real != nullptr ? fmt::format("{:.5g}", *real) : plain(to_text(value));
}

row cells_of(const study_result& head, const trial_record& trial, std::string_view pending) {
  const auto last = std::find_if(trial.reports.rbegin(), trial.reports.rend(),
                                 [](const auto& each) { return each.value.has_value(); });
  const bool has_value = last != trial.reports.rend();
  row cells{std::to_string(trial.number),
            std::string{trial.outcome == unfinished ? pending : name_of(trial.outcome)},
            has_value && trial.outcome != failed ? brief(*last->value) : "",
            has_value ? fmt::format("{:g}", last->time) : ""};
  for (std::size_t i = 0; i < head.other_objectives.size(); ++i)
    cells.insert(cells.end() - 1,
                 i < trial.other_values.size() ? brief(trial.other_values[i]) : "");
  for (const auto& [name, range] : head.space)
    if (const auto* value = trial.params.find(name); range.kind != dimension::shape::constant)
      cells.push_back(value != nullptr ? brief(*value) : "");
  cells.emplace_back(trial.error ? trial.error.kind() : "");
  return cells;
}

std::string_view last_line_of(std::string_view text) {
  text = text.substr(0, text.find_last_not_of("\r\n ") + 1);
  return text.substr(text.find_last_of("\r\n") + 1);
}

std::string failures_in(const study_result& study) {
  std::map<std::string_view, std::vector<const trial_record*>> kinds;
  for (const auto& each : study.trials)
    if (each.error)
      kinds[each.error.kind()].push_back(&each);
  std::string text;
  for (const auto& [kind, trials] : kinds) {
    const auto& first = *trials.front();
    text += fmt::format("\n{} {}\n  trial {}: {}\n", trials.size(), kind, first.number,
                        plain(first.error.message()));
    if (const auto said = last_line_of(first.output); !said.empty())
      text += fmt::format("  its last line: {}\n", plain(said));
  }
  return text;
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
std::string csv_text(std::string_view text) {
  const auto first = text.find_first_not_of(' ');
  const bool is_formula =
      first != std::string_view::npos &&
      std::string_view{"=+-@\t\r\n"}.find(text[first]) != std::string_view::npos;
  std::string cell = is_formula ? "\"'" : "\"";
  for (const char each : text)
    cell.append(each == '"' ? 2 : 1, each);
  return cell + '"';
}

std::string csv_cell(const scalar* value) {
  if (value == nullptr || *value == scalar{})
    return "";
  const auto* text = std::get_if<std::string>(&value->held);
  return text != nullptr ? csv_text(*text) : to_text(*value);
}

} // namespace

std::uint64_t tally::ended() const {
  return of(completed) + of(pruned) + of(diverged) + of(failed);
}

std::string tally::text() const {
  auto text = fmt::format("{} completed", of(completed));
  for (const auto each : {pruned, diverged, failed, unfinished})
    if (of(each) > 0)
      text += fmt::format(", {} {}", of(each), name_of(each));
  return text;
}

std::string plain(std::string_view text) {
  std::string out;
  for (const auto& each : formats::characters_of(text))
    out += each.is_control() ? " " : each.bytes;
  return out;
}

std::vector<std::string> table(const study_result& head,
                               std::span<const trial_record* const> trials,
                               std::string_view unfinished) {
  std::vector<row> rows{{"trial", "outcome", plain(head.metric),
                         head.time_attribute.empty() ? "reports" : plain(head.time_attribute)}};
  for (const auto& each : head.other_objectives)
    rows[0].insert(rows[0].end() - 1, plain(each.metric));
  for (const auto& [name, range] : head.space)
    if (range.kind != dimension::shape::constant)
      rows[0].push_back(plain(name));
  rows[0].emplace_back();
  for (const auto* each : trials)
    rows.push_back(cells_of(head, *each, unfinished));

  std::vector<std::string> lines(rows.size());
  for (std::size_t column = 0; column < rows[0].size(); ++column) {
    std::size_t widest = 0;
    for (const auto& each : rows)
      widest = std::max(widest, width_of(each[column]));
    for (std::size_t index = 0; index < rows.size(); ++index)
      lines[index]
          .append(rows[index][column])
          .append(widest + 2 - width_of(rows[index][column]), ' ');
  }
  for (auto& each : lines)
    each.erase(each.find_last_not_of(' ') + 1);
  return lines;
}

std::string summary(const study_result& study) {
  tally counts;
  std::vector<const trial_record*> ranked;
  for (const auto& each : study.trials) {
    counts.add(each.outcome);
    if (each.outcome == completed)
      ranked.push_back(&each);
  }
  if (!study.other_objectives.empty())
    ranked = study.pareto_front();
  const auto front_size = ranked.size();
  std::ranges::stable_sort(ranked, {}, [&](const trial_record* x) {
    return study.direction == direction::min ? *x->value : -*x->value;
  });
  ranked.resize(std::min(ranked.size(), best_shown_max));

  auto text =
      fmt::format("{} trial{} in {}: {}\n", study.trials.size(),
                  study.trials.size() == 1 ? "" : "s", format_time(study.elapsed), counts.text());
  text += failures_in(study) + '\n';
  if (ranked.empty())
    return text + "No trial has completed, so none is best.\n";
  for (const auto& line : table(study, ranked, ""))
    text += line + '\n';
  if (!study.other_objectives.empty())
    return text + fmt::format("\nThe Pareto front has {} trial{}.\n", front_size,
                              front_size == 1 ? "" : "s");
  text += fmt::format("\nBest: trial {}, {} = {}\n", ranked[0]->number, plain(study.metric),
                      *ranked[0]->value);
  for (const auto& [name, value] : ranked[0]->params.items)
    text += fmt::format("  {} = {}\n", plain(name), plain(to_text(value)));
  return text;
}

std::string csv(const study_result& study) {
  std::string text = "trial,outcome,value";
  for (const auto& each : study.other_objectives)
    text.append(",").append(csv_text("values." + each.metric));
  for (const auto& each : study.space)
    text.append(",").append(csv_text("params." + each.first));
  text += ",reports,runs,seconds,peak_bytes,error,message\r\n";
  for (const auto& trial : study.trials) {
    text += fmt::format("{},{},{}", trial.number, name_of(trial.outcome),
                        trial.value ? to_text(*trial.value) : "");
    for (std::size_t i = 0; i < study.other_objectives.size(); ++i)
      text.append(",").append(i < trial.other_values.size() ? to_text(trial.other_values[i]) : "");
    for (const auto& each : study.space)
      text.append(",").append(csv_cell(trial.params.find(each.first)));
    text += fmt::format(",{},{},{},{},{},{}\r\n", trial.reports.size(), trial.runs,
                        trial.duration.count(), trial.peak_bytes,
                        trial.error ? csv_text(trial.error.kind()) : "",
                        trial.error ? csv_text(trial.error.message()) : "");
  }
  // Without the mark, Excel reads UTF-8 as the system's old code page.
  return width_of(text) == text.size() ? text : "\xEF\xBB\xBF" + text;
}

std::string json(const study_result& study) {
  const auto* best = study.best();
  auto text = to_json(named_values{{"metric", study.metric},
                                   {"direction", study.direction == direction::min ? "min" : "max"},
                                   {"time_attribute", study.time_attribute},
                                   {"seconds", study.elapsed.count()},
                                   {"best", best != nullptr ? scalar{best->number} : scalar{}}});
  text.pop_back();
  text += R"(,"space":)" + to_json(study.space) + R"(,"trials":[)";
  for (const auto& each : study.trials)
    text.append(&each == study.trials.data() ? "\n" : ",\n").append(to_json(each));
  return text + "\n]}\n";
}

} // namespace roost::study
