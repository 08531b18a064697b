#include "actors/pool/backends/batch_system.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <sstream>

namespace roost::pool {

const batch_system& slurm();
const batch_system& lsf();
const batch_system& pbs();
const batch_system& grid_engine();
const batch_system& htcondor();
const batch_system& kubernetes();

const std::map<std::string, const batch_system*>& batch_systems() {
  static const std::map<std::string, const batch_system*> all{
      {"slurm", &slurm()},     {"lsf", &lsf()},           {"pbs", &pbs()},
      {"sge", &grid_engine()}, {"htcondor", &htcondor()}, {"kubernetes", &kubernetes()}};
  return all;
}

std::pair<const batch_system*, allocation> own_allocation() {
  const variable_reader variable = [](const char* name) -> std::string {
    const char* value = std::getenv(name); // NOLINT(concurrency-mt-unsafe)
    return value != nullptr ? value : "";
  };
  // Slurm first, since some sites have it set PBS's variables too.
  for (const auto* system : {&slurm(), &lsf(), &pbs(), &grid_engine()})
    if (auto found = system->read_allocation(variable)) {
      if (variable("ROOST_NODES") == "1")
        found->nodes.clear();
      return {system, std::move(*found)};
    }
  return {};
}

namespace {

std::string_view trimmed(std::string_view text, std::string_view of = " \t\r\n") {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(of)));
  return text.substr(0, text.find_last_not_of(of) + 1);
}

} // namespace

std::string command_result::complaint() const {
  constexpr std::size_t bytes_max = 1000;
  auto text = ending;
  for (const std::string_view printed : {trimmed(err), trimmed(out)})
    if (!printed.empty())
      text.append(": ").append(
          printed.substr(printed.size() - std::min(printed.size(), bytes_max)));
  std::ranges::replace(text, '\n', ' ');
  return text;
}

words split(std::string_view text, char separator) {
  words pieces;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    pieces.emplace_back(trimmed(text.substr(0, end)));
  }
  return pieces;
}

std::optional<std::uint32_t> whole_number(std::string_view text) {
  std::uint32_t number = 0;
  const auto [end, fault] = std::from_chars(text.begin(), text.end(), number);
  return fault == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

words values_of(const words& directives, const words& spellings) {
  words values;
  for (const auto& directive : directives) {
    std::istringstream text{directive};
    for (std::string word; text >> word;)
      for (const auto& name : spellings) {
        std::string value;
        if (word == name)
          text >> value;
        else if (word.starts_with(name + '='))
          value = word.substr(name.size() + 1);
        else if (name.size() == 2 && word.starts_with(name))
          value = word.substr(2);
        else
          continue;
        values.emplace_back(trimmed(value, "\"'"));
      }
  }
  return values;
}

std::uint64_t mebibytes_for(std::uint64_t bytes) {
  constexpr std::uint64_t mebibyte = 1 << 20;
  return bytes / mebibyte + (bytes % mebibyte != 0 ? 1 : 0);
}

std::optional<std::uint64_t> binary_size(std::string_view text, std::uint64_t unit) {
  double amount = 0;
  const auto [end, fault] = std::from_chars(text.begin(), text.end(), amount);
  if (fault != std::errc{})
    return std::nullopt;
  if (end != text.end()) {
    const auto power = std::string_view{"bkmgt"}.find(static_cast<char>(*end | ' '));
    if (power == std::string_view::npos)
      return std::nullopt;
    unit = std::uint64_t{1} << (10 * power);
  }
  const auto bytes = amount * static_cast<double>(unit);
  return bytes >= 0 && bytes < 1e18 ? std::optional{static_cast<std::uint64_t>(bytes)}
                                    : std::nullopt;
}

std::optional<std::chrono::seconds> clock_time(std::string_view text) {
  const auto parts = split(text, ':');
  std::chrono::seconds total{0};
  for (const auto& part : parts) {
    const auto count = whole_number(part);
    if (!count || parts.size() > 3)
      return std::nullopt;
    total = total * 60 + std::chrono::seconds{*count};
  }
  return total;
}

std::string clock_text(std::chrono::seconds time) {
  const auto s = time.count();
  return fmt::format("{:02}:{:02}:{:02}", s / 3600, s / 60 % 60, s % 60);
}

bool holds(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

receipt failed_receipt(const command_result& result, const words& passing, const words& unsure) {
  const auto is_printed = [&](const std::string& x) {
    return holds(result.err, x) || holds(result.out, x);
  };
  const auto outcome = result.exit_code.value_or(0) == 0 || std::ranges::any_of(unsure, is_printed)
                           ? receipt::verdict::doubtful
                       : std::ranges::any_of(passing, is_printed) ? receipt::verdict::deferred
                                                                  : receipt::verdict::refused;
  return {outcome, {}, result.complaint()};
}

bool directs_gpus(const request& wanted) {
  return std::ranges::any_of(wanted.extra_directives, [&](const auto& each) {
    return wanted.system->read_directive(each).gpus.has_value();
  });
}

std::string awaiting_launchers(const request& wanted) {
  return fmt::format("for _ in $(seq {}); do wait -n || exit; done", wanted.nodes);
}

} // namespace roost::pool
