#include "apps/roost/input/flag_values.hpp"

#include "actors/os/process.hpp"
#include "apps/roost/text/exit_status.hpp"
#include "apps/roost/text/spelling.hpp"
#include "apps/roost/text/text.hpp"
#include "messages/values/signal_names.hpp"

#include <roost/units.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <limits>

namespace roost::cli {
namespace {

constexpr int count_max = 1'000'000;

[[noreturn]] void refuse(std::string_view flag, std::string_view why) {
  throw usage_error{fmt::format("{}: {}", flag, printable(why, 600))};
}

int read_count_from(int least, int most, std::string_view flag, std::string_view text) {
  int count = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), count);
  if (failure != std::errc{} || end != text.end() || count < least || count > most)
    refuse(flag, fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
  return count;
}

/// The library reads zero as "the default", which is not what someone who types it means.
template <class T>
T above_zero(std::string_view flag, const result<T>& parsed) {
  if (!parsed)
    refuse(flag, parsed.error().message());
  if (parsed.value() == T{0})
    refuse(flag, "must be more than zero; leave it out for its default");
  return parsed.value();
}

} // namespace

int read_count(std::string_view flag, std::string_view text) {
  return read_count_from(0, count_max, flag, text);
}

int read_positive_count(std::string_view flag, std::string_view text) {
  return read_count_from(1, count_max, flag, text);
}

std::size_t read_line_number(std::string_view flag, std::string_view text) {
  return static_cast<std::size_t>(read_count_from(1, std::numeric_limits<int>::max(), flag, text));
}

std::uint64_t read_size(std::string_view flag, std::string_view text) {
  using namespace literals;
  const auto bytes = above_zero(flag, parse_size(text));
  // Slurm reads a bare number as megabytes, and no command lives in so few bytes.
  if (bytes < 1_MiB && text.find_first_not_of("0123456789") == std::string_view::npos)
    refuse(flag, fmt::format("'{0}' would be {0} bytes; give a unit, as in {0}MiB", text));
  return bytes;
}

std::uint64_t read_budget(std::string_view flag, std::string_view text) {
  return folded(text) == "auto" ? auto_memory : read_size(flag, text);
}

std::pair<int, int> read_size_range(std::string_view flag, std::string_view text) {
  const auto colon = text.find(':');
  const int least = read_positive_count(flag, text.substr(0, colon));
  return {least, colon == std::string_view::npos
                     ? 0
                     : read_count_from(least, count_max, flag, text.substr(colon + 1))};
}

double read_gpus(std::string_view flag, std::string_view text) {
  if (text.find('.') == std::string_view::npos)
    return read_count(flag, text);
  double share = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), share);
  if (failure != std::errc{} || end != text.end() || share < 0.001 || share > 1)
    refuse(flag,
           fmt::format("'{}' is neither a whole number nor a share of one GPU, such as 0.5", text));
  return share;
}

seconds read_time(std::string_view flag, std::string_view text) {
  return above_zero(flag, parse_time(text));
}

seconds read_grace(std::string_view flag, std::string_view text) {
  return text == "0" || text == "0s" ? seconds{0} : read_time(flag, text);
}

int read_priority(std::string_view flag, std::string_view text) {
  return read_count_from(-count_max, count_max, flag, text);
}

int read_signal(std::string_view flag, std::string_view text) {
  for (int signal = 1; signal < NSIG; ++signal) {
    const auto name = folded(signal_constant(signal));
    if (text == std::to_string(signal) ||
        (!name.empty() && (name == folded(text) || name == "sig" + folded(text))))
      return signal;
  }
  refuse(flag, fmt::format("'{}' is not a signal, such as TERM or USR1", text));
}

void add_own_variables(std::map<std::string, std::string>& variables) {
  constexpr std::array of_this_place{"_=",
                                     "PWD=",
                                     "OLDPWD=",
                                     "SHLVL=",
                                     "HOSTNAME=",
                                     "HOST=",
                                     "TMPDIR=",
                                     "DISPLAY=",
                                     "NSLOTS=",
                                     "NCPUS=",
                                     "JOB_ID=",
                                     "SSH_",
                                     "DBUS_",
                                     "ROOST_",
                                     "SLURM",
                                     "LSB_",
                                     "PBS_",
                                     "SGE_JOB",
                                     "_CONDOR_",
                                     "XDG_RUNTIME_DIR=",
                                     "XDG_SESSION_",
                                     "KRB5CCNAME=",
                                     "CUDA_VISIBLE_DEVICES="};
  for (const auto& each : os::current_environment())
    if (const auto name = each.substr(0, each.find('='));
        name != each && !name.empty() && name.find(',') == std::string::npos &&
        std::ranges::none_of(of_this_place, [&](const char* x) { return each.starts_with(x); }))
      variables.try_emplace(name, each.substr(name.size() + 1));
}

void add_variable(const std::string& text, std::map<std::string, std::string>& variables) {
  const auto name = text.substr(0, text.find('='));
  const char* own = std::getenv(name.c_str()); // NOLINT(concurrency-mt-unsafe)
  if (name == text && own == nullptr)
    throw usage_error{"--env: '" + printable(name) +
                      "' is not set here; write NAME=VALUE to give it a value"};
  variables[name] = name == text ? own : text.substr(name.size() + 1);
}

std::map<std::string, double> read_amounts(std::string_view flag, std::string_view text) {
  std::map<std::string, double> amounts;
  while (!text.empty()) {
    const auto item = text.substr(0, text.find_first_of(", "));
    text.remove_prefix(std::min(text.size(), item.size() + 1));
    if (item.empty())
      continue;
    const auto name = item.substr(0, item.find('='));
    const auto digits = item.substr(std::min(item.size(), name.size() + 1));
    double amount = 0;
    const auto [end, fault] = std::from_chars(digits.begin(), digits.end(), amount);
    if (name.empty() || fault != std::errc{} || end != digits.end())
      throw usage_error{std::string{flag} + ": '" + printable(item) +
                        "' is not NAME=AMOUNT, as in licence=2"};
    amounts[std::string{name}] = amount;
  }
  return amounts;
}

std::string read_text(std::string_view flag, const std::string& text) {
  if (text.empty())
    throw usage_error{std::string{flag} + " is empty"};
  return text;
}

} // namespace roost::cli
